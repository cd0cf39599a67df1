"""The Python that a program may use between its operator calls: how each form prints and what it does."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from inspect import Signature, signature
from typing import Any, Literal, NamedTuple, TypeAlias

from symshape.api import HAND_WRITTEN, finfo, iinfo
from symshape.base import LimitError
from symshape.dims import SymBool, SymFloat, SymInt, sym_equal, sym_max, sym_min, sym_not

Kind: TypeAlias = Literal["int", "ints", "number", "tensor", "other"] | tuple[str, ...]
"""What the parser knows of a value. Arithmetic on `int`s is kept as one expression.

A named tuple is known by its fields.
"""

MAX_INTEGER_BITS = 12_000
MAX_SEQUENCE_LENGTH = 100_000


class Operation(NamedTuple):
    template: str
    apply: Callable[..., Any]
    kind: Kind = "other"
    on_tensors: str | None = None
    """The operator that it means when its first operand is a tensor."""
    reflected: str | None = None
    """The operator that it means, with the operands swapped, when only the second is a tensor."""
    function: str | None = None
    """The hand-written function of `symshape.api` that it calls."""
    writes: tuple[int, ...] = ()
    """The operands that it may write to."""
    device: int | None = None
    """The operand that says where its result goes."""


def _power(base: Any, exponent: Any) -> Any:
    if (
        type(base) is int
        and type(exponent) is int
        and (abs(base).bit_length() - 1) * exponent > MAX_INTEGER_BITS
    ):
        raise LimitError(f"an integer has more than {MAX_INTEGER_BITS:,} bits")
    return base**exponent


def _add(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise TypeError("strings cannot be added")
    return a + b


def _multiply(a: Any, b: Any) -> Any:
    for sequence, count in ((a, b), (b, a)):
        if isinstance(sequence, tuple | str) and len(sequence) * int(count) > MAX_SEQUENCE_LENGTH:
            raise LimitError(f"a list has more than {MAX_SEQUENCE_LENGTH:,} items")
    return a * b


def _remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise TypeError("strings cannot be formatted")
    return a % b


def _equal(a: Any, b: Any) -> Any:
    return sym_equal(a, b) if type(a) is tuple and type(b) is tuple else a == b


def _square_root(value: Any) -> Any:
    return value**0.5 if isinstance(value, SymInt | SymFloat) else math.sqrt(value)


def _both(a: Any, b: Any) -> Any:
    return a & b if isinstance(a, bool | SymBool) and isinstance(b, bool | SymBool) else a and b


def _either(a: Any, b: Any) -> Any:
    return a | b if isinstance(a, bool | SymBool) and isinstance(b, bool | SymBool) else a or b


def function_operation(full_name: str, positional: int, keywords: Iterable[str]) -> str:
    """The name of the operation that calls a hand-written function of `symshape.api` in this way.

    It is the call's own template, such as `torch.norm({}, dim={})` or `{}.norm(dim={})`.
    """
    is_method = full_name.startswith("Tensor.")
    slots = ["{}"] * (positional - is_method) + [f"{keyword}={{}}" for keyword in keywords]
    return f"{full_name.replace('Tensor.', '{}.')}({', '.join(slots)})"


@cache
def parameters_of(full_name: str) -> Signature:
    return signature(HAND_WRITTEN[full_name])


# Where a function is given the first parameter, it may write to the second.
_WRITTEN = {
    "out": "out",
    "inplace": "input",
    "max_norm": "weight",
    "running_mean": "running_mean",
    "running_var": "running_var",
}
_KIND_OF_RESULT: dict[str, Kind] = {
    "int": "int",
    "Int": "int",
    "Shape": "ints",
    "bool": "other",
    "DType": "other",
}


@lru_cache(1024)
def _function_operation(template: str) -> Operation:
    full_name, keywords = template.partition("(")[0].replace("{}", "Tensor"), re.findall(r"(\w+)=", template)
    function, parameters = HAND_WRITTEN[full_name], parameters_of(full_name)
    count = template.count("{}") - len(keywords)
    positional = [
        name for name, each in parameters.parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    places = dict(zip(positional, range(count))) | {
        name: count + index for index, name in enumerate(keywords)
    }
    return Operation(
        template,
        lambda *values: function(*values[:count], **dict(zip(keywords, values[count:]))),
        _KIND_OF_RESULT.get(parameters.return_annotation, "tensor"),
        function=full_name,
        writes=tuple(places[target] for sign, target in _WRITTEN.items() if sign in places),
        device=places.get("device"),
    )


class _Operations(dict[str, Operation]):
    def __missing__(self, template: str) -> Operation:
        return _function_operation(template)


def _limit(info: type[finfo | iinfo], field: str) -> Operation:
    kind: Kind = "int" if info is iinfo else "number"
    return Operation(f"torch.{info.__name__}({{}}).{field}", lambda dtype: getattr(info(dtype), field), kind)


_BUILT_IN = {
    "+": Operation("{} + {}", _add, on_tensors="add", reflected="add"),
    "-": Operation("{} - {}", operator.sub, on_tensors="sub", reflected="rsub"),
    "*": Operation("{} * {}", _multiply, on_tensors="mul", reflected="mul"),
    "/": Operation("{} / {}", operator.truediv, on_tensors="div"),
    "//": Operation("{} // {}", operator.floordiv, on_tensors="floor_divide"),
    "%": Operation("{} % {}", _remainder, on_tensors="remainder"),
    "**": Operation("{} ** {}", _power, on_tensors="pow"),
    "@": Operation("{} @ {}", operator.matmul, on_tensors="matmul"),
    "&": Operation("{} & {}", operator.and_, on_tensors="__and__", reflected="__and__"),
    "|": Operation("{} | {}", operator.or_, on_tensors="__or__", reflected="__or__"),
    "^": Operation("{} ^ {}", operator.xor, on_tensors="__xor__", reflected="__xor__"),
    "==": Operation("{} == {}", _equal, on_tensors="eq", reflected="eq"),
    "!=": Operation("{} != {}", lambda a, b: sym_not(_equal(a, b)), on_tensors="ne", reflected="ne"),
    "<": Operation("{} < {}", operator.lt, on_tensors="lt", reflected="gt"),
    "<=": Operation("{} <= {}", operator.le, on_tensors="le", reflected="ge"),
    ">": Operation("{} > {}", operator.gt, on_tensors="gt", reflected="lt"),
    ">=": Operation("{} >= {}", operator.ge, on_tensors="ge", reflected="le"),
    "and": Operation("{} and {}", _both),
    "or": Operation("{} or {}", _either),
    "not": Operation("not {}", sym_not),
    "neg": Operation("-{}", operator.neg, on_tensors="neg"),
    "~": Operation("~{}", operator.invert, on_tensors="bitwise_not"),
    "min": Operation("min({}, {})", sym_min),
    "max": Operation("max({}, {})", sym_max),
    "sqrt": Operation("math.sqrt({})", _square_root, "number"),
    "item": Operation("{}[{}]", operator.getitem),
    "set_item": Operation("{}[{}] = {}", operator.setitem, writes=(0,)),
    "len": Operation("len({})", lambda value: len(value) if type(value) is tuple else value.size(0), "int"),
    "shape": Operation("{}.shape", lambda tensor: tensor.shape, "ints"),
    "strides": Operation("{}.stride()", lambda tensor: tensor.stride(), "ints"),
    "size": Operation("{}.size({})", lambda tensor, dim: tensor.size(dim), "int"),
    "stride": Operation("{}.stride({})", lambda tensor, dim: tensor.stride(dim), "int"),
    "dim": Operation("{}.dim()", lambda tensor: tensor.dim(), "int"),
    "numel": Operation("{}.numel()", lambda tensor: tensor.numel(), "int"),
    "storage_offset": Operation("{}.storage_offset()", lambda tensor: tensor.storage_offset(), "int"),
    "dtype": Operation("{}.dtype", lambda tensor: tensor.dtype),
    "device": Operation("{}.device", lambda tensor: tensor.device),
    **{f"finfo.{field}": _limit(finfo, field) for field in ("min", "max", "eps", "tiny")},
    **{f"iinfo.{field}": _limit(iinfo, field) for field in ("min", "max")},
}
OPERATIONS = _Operations(_BUILT_IN)
"""By name: those above, and whatever `function_operation` names."""
