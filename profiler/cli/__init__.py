"""The `symprof` command."""
