"""Ask whether an operator's rule gives the results that a trace recorded.

`values` turns what a node records into a call, `rules` runs it, and `comparison` compares the results.
`calls` does that for a whole trace.
"""
