"""The program IR: parse, print, run and plan devices."""
