"""Ask whether an operator's rule gives the results that a trace recorded."""
