"""Find out whether PyTorch code runs at every size in some ranges.

`covering` records the code again and again, each time at the smallest sizes that no recording covers yet,
which `search` finds with the prover. `indices` adds what the shapes do not show: an index out of range.
"""
