"""Second names. Each takes the arguments of the operator that it calls."""

from typing import Any

from symshape.ops.namespace import aten
from symshape.ops.registry import composite, find_op, overload_names, work_of


def register_aliases(**targets: str) -> None:
    """Name every overload but the `out=` ones, in place too. Each has the tags of its target."""
    for alias, target in targets.items():
        for suffix in ("", "_"):
            for name in overload_names(f"aten::{alias}{suffix}"):
                if "out" not in name.partition(".")[2]:
                    _register(name, target + suffix)


def _register(name: str, target: str) -> None:
    def alias(*bound: Any) -> Any:
        args, kwargs = find_op(name).split_arguments(bound)
        return getattr(aten, target)(*args, **kwargs)

    work = work_of(target)
    assert work is not None, f"{target} needs a rule before its alias"
    composite(name, tags=work.tags, flops=work.flops)(alias)
