"""Read torch.profiler's trace, which its Kineto library writes in Chrome's format.

It records no parents, overloads, results or devices. `events` decodes the file, `nesting` finds the tree,
`signatures` the overloads, `placement` the devices, `modules` the modules, and `lost_arguments` and
`results` the rest. `derivation` does that once for each distinct call, and `nodes` makes the nodes.
"""

from profiler.kineto.reader import parse_profiler_trace

__all__ = ["parse_profiler_trace"]
