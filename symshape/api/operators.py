"""Python's operators and protocols on a tensor: `x @ w`, `-x`, `len(x)`, `bool(x)`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from symshape.api.literals import NUMBERS
from symshape.api.table import HAND_WRITTEN, spelled
from symshape.base import RejectedError, UndecidableError
from symshape.dims import SymBool, SymFloat, SymInt, expect, is_sympy
from symshape.ops import OpPacket, Tensor, aten
from symshape.ops.foreign import WrongLibraryError, refuse_foreign

_OPERANDS = (Tensor, *NUMBERS)
# The operator that each special method calls, with the tensor first.
_BINARY = {
    **{name: name for name in ("add", "sub", "mul", "pow", "matmul", "lt", "le", "gt", "ge", "eq", "ne")},
    **{f"i{name}": f"{name}_" for name in ("add", "sub", "mul", "pow")},
    "radd": "add",
    "rsub": "rsub",
    "rmul": "mul",
    "truediv": "div",
    "itruediv": "div_",
    "floordiv": "floor_divide",
    "ifloordiv": "floor_divide_",
    "mod": "remainder",
    "imod": "remainder_",
    **{f"{form}{name}": f"__{form}{name}__" for name in ("and", "or", "xor") for form in ("", "i")},
    **{f"r{name}": f"bitwise_{name}" for name in ("and", "or", "xor")},
    "lshift": "__lshift__",
    "ilshift": "bitwise_left_shift_",
    "rshift": "__rshift__",
    "irshift": "bitwise_right_shift_",
}
# Likewise, with the tensor second.
_REFLECTED = {"rfloordiv": "floor_divide", "rmod": "remainder", "rpow": "pow", "rmatmul": "matmul"}
_UNARY = {"neg": "neg", "pos": "positive", "abs": "abs", "invert": "bitwise_not"}


class _NotSizedError(RejectedError, TypeError):
    """Also a `TypeError`, which is how Python code asks whether an object has a length."""


def _binary(operation: Callable[[Any, Any], Any]) -> Callable[..., Tensor]:
    def method(self: Tensor, other: Tensor | complex | SymInt | SymFloat | SymBool) -> Tensor:
        if isinstance(other, _OPERANDS) or is_sympy(other):
            return operation(self, other)
        refuse_foreign(other)
        return NotImplemented

    return method


def _reflected(packet: OpPacket) -> Callable[..., Tensor]:
    return _binary(lambda self, other: packet(other, self))


def _unary(packet: OpPacket) -> Callable[..., Tensor]:
    def method(self: Tensor) -> Tensor:
        return packet(self)

    return method


for _make, _operators in ((_binary, _BINARY), (_reflected, _REFLECTED), (_unary, _UNARY)):
    for _name, _operator in _operators.items():
        HAND_WRITTEN[f"Tensor.__{_name}__"] = _make(OpPacket(f"aten::{_operator}"))
HAND_WRITTEN["Tensor.__rtruediv__"] = _binary(lambda self, other: self.reciprocal() * other)
HAND_WRITTEN["Tensor.__rlshift__"] = _binary(lambda self, other: aten.bitwise_left_shift.Tensor(other, self))
HAND_WRITTEN["Tensor.__rrshift__"] = _binary(lambda self, other: aten.bitwise_right_shift.Tensor(other, self))


@spelled("Tensor.__len__")
def length(self: Tensor) -> int:
    """Python wants a plain integer, so a symbolic size is pinned by a guard. `x.size(0)` needs none."""
    _require_a_dim(self, "has no len()")
    return int(self.shape[0])


@spelled("Tensor.__iter__")
def rows(self: Tensor) -> Iterator[Tensor]:
    _require_a_dim(self, "cannot be iterated")
    return iter(aten.unbind.int(self))


@spelled("Tensor.__reversed__")
def reversed_rows(self: Tensor) -> Tensor:
    return self.flip(0) if self.dim() else self


def _require_a_dim(self: Tensor, problem: str) -> None:
    if not self.dim():
        raise _NotSizedError("rank", f"a 0-d tensor {problem}")


@spelled("Tensor.__bool__", "Tensor.__int__", "Tensor.__float__", "Tensor.__contains__")
def unknown_value(self: Tensor, *others: object) -> Any:
    if not expect(self.numel() == 1):
        message = f"only a tensor of one element has a value, got shape {list(self.shape)}"
        raise RejectedError("size-mismatch", message)
    raise UndecidableError("undecidable", "a tensor's value is unknown; item() gives a symbol for it")


def _refuse_torch_function(cls: type, function: Any, *details: Any, **options: Any) -> Any:
    """PyTorch calls this when one of its functions is given a symshape tensor."""
    problem = f"PyTorch's {getattr(function, '__name__', 'function')} got a symshape tensor"
    advice = "call symshape's function instead, or convert with symshape.pytorch.to_torch"
    raise WrongLibraryError("bad-argument", f"{problem}; {advice}")


HAND_WRITTEN["Tensor.__torch_function__"] = classmethod(_refuse_torch_function)
