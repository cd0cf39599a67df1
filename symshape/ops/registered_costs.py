"""The FLOPs and bytes that a user states for an operator."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from symshape.base import InputError, shorten
from symshape.dims import Int, SymInt, known

CostFormula: TypeAlias = Callable[..., Int]


class Cost(NamedTuple):
    """Of one call. None means that it is not stated."""

    flops: Int | None = None
    bytes: Int | None = None

    @classmethod
    def checked(cls, overload: str, **figures: Any) -> "Cost":
        for what, figure in figures.items():
            if type(figure) not in (int, SymInt) or known(figure < 0):
                problem = f"the {what} stated for {overload} must be an integer of at least 0"
                raise InputError("bad-cost", f"{problem}, got {shorten(repr(figure))}")
        return cls(**figures)


_formulas: dict[str, dict[str, CostFormula]] = {}


def register_cost(
    operator: object, *, flops: CostFormula | None = None, bytes: CostFormula | None = None
) -> None:
    """State what an operator costs, in place of what a report would count or leave unknown.

    Name one overload, as in `"mylib::rope.out"`, or all, as in `"mylib::rope"`, or pass the operator
    itself, from `torch.ops` or `symshape.ops`. Each function gets all of the schema's arguments by
    position, with symshape tensors for tensors, and returns an integer, which may be symbolic.
    A later registration replaces an earlier one, and one with neither function removes it.
    """
    text = str(operator)
    name = text if "::" in text else text.replace(".", "::", 1)
    if not all(part.isidentifier() for part in name.replace("::", ".").split(".")) or "::" not in name:
        raise InputError("bad-argument", f"expected an operator such as mylib::rope, got {shorten(text)!r}")
    given = {what: each for what, each in (("flops", flops), ("bytes", bytes)) if each is not None}
    for what, formula in given.items():
        if not callable(formula):
            raise InputError("bad-argument", f"{what} must be a function of the operator's arguments")
    _formulas[name] = given


def _formulas_of(overload: str) -> dict[str, CostFormula]:
    base_name, _, suffix = overload.partition(".")
    return _formulas.get(f"{base_name}.{suffix or 'default'}") or _formulas.get(base_name, {})


def has_registered_cost(overload: str) -> bool:
    return bool(_formulas and _formulas_of(overload))


def registered_cost(overload: str, arguments: Sequence[Any]) -> Cost:
    """Of a call of an overload such as `mylib::rope`, given all of its arguments in the schema's order."""
    formulas = _formulas_of(overload)
    return Cost.checked(overload, **{what: formula(*arguments) for what, formula in formulas.items()})
