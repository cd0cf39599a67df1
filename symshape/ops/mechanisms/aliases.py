"""Second names. Each takes the arguments of the operator that it calls."""

from typing import Any

from symshape.ops.namespace import aten
from symshape.ops.registry import composite, find_op, overload_names


def register_aliases(module: str, **targets: str) -> None:
    """Name every overload but the `out=` ones, in place too. They join the family that `module` holds."""
    for alias, target in targets.items():
        for suffix in ("", "_"):
            for name in overload_names(f"aten::{alias}{suffix}"):
                if "out" not in name.partition(".")[2]:
                    _register(module, name, target + suffix)


def _register(module: str, name: str, target: str) -> None:
    def alias(*bound: Any) -> Any:
        args, kwargs = find_op(name).split_arguments(bound)
        return getattr(aten, target)(*args, **kwargs)

    alias.__module__ = module
    composite(name)(alias)
