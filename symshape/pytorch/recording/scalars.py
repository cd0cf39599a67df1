"""The formula of an integer that code computes from sizes inside a tensor, as in `torch.div(S, 2)`."""

import operator
from collections.abc import Callable
from typing import Any

from symshape.dims import Int, SymInt, known, sym_max, sym_min
from symshape.pytorch.recording.values import Call, Value
from symshape.tensor import DType


def _quotient(a: Int, b: Int, rounding_mode: str | None = "floor") -> Int | None:
    return a // b if known(b > 0) and (rounding_mode == "floor" or known(a >= 0)) else None


FORMULAS: dict[str, Callable[..., Int | None]] = {
    "add": lambda a, b, alpha=1: a + alpha * b,
    "sub": lambda a, b, alpha=1: a - alpha * b,
    "rsub": lambda a, b, alpha=1: b - alpha * a,
    "mul": operator.mul,
    "neg": operator.neg,
    "div": _quotient,
    "floor_divide": _quotient,
    "remainder": lambda a, b: a % b if known(b > 0) else None,
    "maximum": sym_max,
    "minimum": sym_min,
}


def note_formula(call: Call) -> None:
    """After a call of one of `FORMULAS` that wrote nothing."""
    if (
        type(call.result) is Value
        and not call.result.tensor.shape
        and call.result.tensor.dtype is DType.int64
    ):
        operands: list[Any] = [
            each.buffer.contents.formula if type(each) is Value else each for each in call.args
        ]
        if all(type(each) in (int, SymInt) for each in (*operands, call.kwargs.get("alpha", 1))):
            call.result.buffer.contents.formula = FORMULAS[call.operator.stem](*operands, **call.kwargs)
