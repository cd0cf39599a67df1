"""`x.view(B, -1)` is `aten.view(x, [B, -1])`. Here are the methods that say more than their name."""

from symshape.devices import Device
from symshape.program.ir import Operand
from symshape.program.names import DTYPES

_CONVERSIONS = ("float", "double", "half", "bfloat16", "long", "int", "short", "bool")

ACCESSORS = {
    **{(name, 0): name for name in ("dim", "numel", "storage_offset")},
    **{(name, 1): name for name in ("size", "stride")},
    ("size", 0): "shape",
    ("stride", 0): "strides",
}
"""The operation that a method is, by its name and how many arguments it has."""


def as_operator(
    method: str, receiver: Operand, args: list[Operand]
) -> tuple[str, list[Operand], dict[str, Operand]]:
    """The operator, its positional arguments, and any keywords beyond those that were written."""
    match method, args:
        case "cpu" | "cuda", []:
            return "aten::to", [receiver], {"device": method}
        case "to", [str() | Device() as device]:
            return "aten::to", [receiver], {"device": device}
        case _, [] if method in _CONVERSIONS:
            return "aten::to", [receiver, DTYPES[method]], {}
        case "where", [condition, other]:
            return "aten::where", [condition, receiver, other], {}
    return f"aten::{method}", [receiver, *args], {}
