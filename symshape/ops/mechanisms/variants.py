"""Register an elementwise rule for an operator's functional, in-place and `out=` overloads at once."""

from collections.abc import Callable

from symshape.ops.registry import Function, rule
from symshape.ops.schema import pytorch_schemas


def elementwise_rule(*names: str, casts_out: bool = True) -> Callable[[Function], Function]:
    """As `rule`, but naming `add.Tensor` also names `add_.Tensor`, where PyTorch has it.

    casts_out: false if `out=` must have the result's very dtype.
    """

    def register(function: Function) -> Function:
        rule(*names, casts=casts_out)(function)
        return rule(*filter(None, map(_in_place_twin, names)), casts=True)(function)

    return register


def with_out(*base_names: str) -> list[str]:
    """The default and the `out` overload of each operator."""
    return [name for base_name in base_names for name in (base_name, f"{base_name}.out")]


def _in_place_twin(name: str) -> str | None:
    base_name, dot, overload = name.partition(".")
    exists = overload in pytorch_schemas().get(f"aten::{base_name}_", ())
    return f"{base_name}_{dot}{overload}" if exists else None
