"""The dotted names of PyTorch's modules."""

from collections.abc import Collection, Iterator

NO_MODULE = "(no module)"


def enclosing_modules(module: str) -> Iterator[str]:
    """Itself and those around it: `a.b.c`, `a.b`, `a`."""
    while module:
        yield module
        module = module.rpartition(".")[0]


def layer_patterns(modules: Collection[str]) -> dict[str, str]:
    """For each of them and those around it, its name with `*` for the number of a layer.

    A layer has modules inside it, so the unlike members of a flat `Sequential` stay apart.
    """
    names = {name for module in modules for name in enclosing_modules(module)}
    parents = {name.rpartition(".")[0] for name in names}
    patterns = {"": ""}
    for name in sorted(names):
        parent, dot, last = name.rpartition(".")
        patterns[name] = patterns[parent] + dot + ("*" if last.isdecimal() and name in parents else last)
    return patterns


def merged_names(pattern: str) -> Iterator[str]:
    """Itself and those around it, but for lists of layers, which would repeat the figures of their `*`."""
    return (name for name in enclosing_modules(pattern) if not pattern.startswith(f"{name}.*"))
