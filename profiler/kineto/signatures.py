"""A call's arguments, from the four lists that record them, and the overload that takes such arguments."""

import math
import re
from collections.abc import Hashable
from functools import lru_cache
from itertools import chain, repeat
from typing import Annotated, Any, NamedTuple

import msgspec

from profiler.trace import LOST, TensorValue, Value, tensors_in
from profiler.trace.values import UNKNOWN, dtype_of_cpp_type, unknown_tensor
from symshape.ops import Argument, OpOverload, find_op, overload_names
from symshape.tensor import INT64_MAX, MAX_RANK, DType

_NUMBER_TYPES = ("Scalar", "Int", "Double", "Bool", "ComplexDouble", "SymInt")
_LIST_TYPES = ("ScalarList", "TensorList", "GenericList")
_INTEGERS = ("int", "SymInt", "ScalarType", "Layout", "MemoryFormat", "DeviceIndex", "QScheme")
_LITERALS: dict[str, tuple[type, ...]] = dict.fromkeys(_INTEGERS, (int,)) | {
    "bool": (bool,),
    "SymBool": (bool,),
    "float": (float,),
    "Scalar": (bool, int, float),
}
_NUMBERS = frozenset({bool, int, float})
_ITEMSIZES = {dtype.name: dtype.itemsize for dtype in DType}
_LIST = msgspec.json.Decoder(list[Any])
_OTHER_DTYPE = re.compile(r"c10::\w+")
_INTEGER = re.compile(r"-?\d{1,20}")


class _Sizes(msgspec.Struct, array_like=True):
    """A class, since msgspec works out any other type anew for each conversion."""

    sizes: Annotated[
        tuple[Annotated[int, msgspec.Meta(ge=0, le=INT64_MAX)], ...], msgspec.Meta(max_length=MAX_RANK)
    ]


class _Entry(NamedTuple):
    """One argument. Its type is empty for None, and for all that the profiler does not record."""

    type: str
    value: Value


class _Form(NamedTuple):
    """What decides the overload: an argument's type, and the Python types of the numbers in it."""

    type: str
    literals: frozenset[object]


class Signature(msgspec.Struct, eq=False):
    """What all calls of one name with the same recorded arguments have in common."""

    name: str
    op: OpOverload | None
    arguments: list[Value]
    """Tensors have no ids or devices yet, and those in lists no dtypes."""
    has_shapes: bool = True
    list_layouts: list[Hashable] = msgspec.field(default_factory=list)
    """Of the tensors that lack a dtype."""

    def __post_init__(self) -> None:
        self.list_layouts = [layout_of(each) for each in tensors_in(self.arguments) if lacks_dtype(each)]


def layout_of(tensor: TensorValue) -> Hashable:
    return tensor.shape, tensor.strides


def lacks_dtype(tensor: TensorValue) -> bool:
    return tensor.dtype == UNKNOWN and tensor.shape is not None


def signature_of(
    name: str, overload: str, dims: bytes, types: bytes, strides: bytes, concrete: bytes
) -> Signature:
    columns = [_column(each) for each in (types, dims, strides, concrete)]
    if not columns[0] or len(columns[0]) != len(columns[1]):
        return Signature(name, None, [], has_shapes=bool(dims))
    padded = (chain(column, repeat(None)) for column in columns[2:])
    entries = list(map(_entry, *columns[:2], *padded))
    op = _overload(name, overload, tuple(map(_form, entries)), has_lists=bool(concrete))
    if op is None:
        return Signature(name, None, [entry.value for entry in entries])
    declared = op.schema.arguments
    given = [_as_argument(*pair, has_lists=bool(concrete)) for pair in zip(declared, entries)]
    # An earlier PyTorch lacked the arguments that were added at the end since.
    defaults = [list(each.default) if type(each.default) is tuple else each.default for each in declared]
    return Signature(name, op, given + defaults[len(given) :])


def _column(text: bytes) -> list[Any]:
    try:
        return _LIST.decode(text)
    except ValueError:
        return []


def _entry(kind: Any, dims: Any, strides: Any, concrete: Any) -> _Entry:
    if type(kind) is not str or kind in ("", "None"):
        return _Entry("", LOST)
    if kind in _NUMBER_TYPES:
        return _Entry("Scalar", _number(concrete))
    if kind == "TensorList":
        if not dims or type(dims) is not list:
            return _Entry(kind, [unknown_tensor()])
        steps = strides if type(strides) is list and len(strides) == len(dims) else repeat(None)
        return _Entry(kind, [_tensor(UNKNOWN, *pair) for pair in zip(dims, steps)])
    if kind in _LIST_TYPES:
        if type(concrete) is not str or not concrete.startswith("["):
            return _Entry(kind, LOST)
        items = [_number(item) for item in concrete[1:-1].replace(",", " ").split()]
        return _Entry(kind, LOST if LOST in items else items)
    dtype = dtype_of_cpp_type(kind)
    if dtype is None or dtype in _ITEMSIZES or _OTHER_DTYPE.fullmatch(dtype):
        return _Entry("Tensor", _tensor(dtype, dims, strides))
    return _Entry("", LOST)


def _number(text: Any) -> Value:
    if type(text) is not str:
        return LOST
    if text in ("True", "False"):
        return text == "True"
    try:
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    except ValueError:
        return LOST


def _sizes(dims: Any) -> tuple[int, ...] | None:
    try:
        return msgspec.convert([dims], _Sizes, strict=False).sizes
    except msgspec.ValidationError:
        return None


def _tensor(dtype: str | None, dims: Any, strides: Any) -> TensorValue:
    shape, steps = _sizes(dims), _sizes(strides)
    if dtype is None:
        return TensorValue(0)
    if shape is None:
        return unknown_tensor()
    if shape and steps == ():  # It is sparse, which an execution trace shows by an empty device.
        return TensorValue(0, dtype=dtype, shape=shape, strides=None)
    steps = steps if steps is not None and len(steps) == len(shape) else None
    return TensorValue(0, 0, 0, math.prod(shape), _ITEMSIZES.get(dtype, 0), UNKNOWN, dtype, shape, steps)


def with_dtype(tensor: TensorValue, dtype: str) -> TensorValue:
    return msgspec.structs.replace(tensor, dtype=dtype, itemsize=_ITEMSIZES.get(dtype, 0))


def _form(entry: _Entry) -> _Form:
    items = entry.value if isinstance(entry.value, list) else [entry.value]
    return _Form(entry.type, _NUMBERS.intersection(map(type, items)))


@lru_cache(maxsize=4096)
def _overload(name: str, recorded: str, entries: tuple[_Form, ...], *, has_lists: bool) -> OpOverload | None:
    """Of those that fit, the one that needs the fewest arguments to have been lost or left out."""
    ranked = []
    for position, op in enumerate(map(find_op, overload_names(name))):
        declared = op.schema.arguments
        if len(declared) < len(entries) or not all(each.has_default for each in declared[len(entries) :]):
            continue
        if recorded and op.schema.overload != recorded:
            continue
        misfits = [_misfit(*pair, has_lists=has_lists) for pair in zip(declared, entries)]
        if None not in misfits:
            rank = len(declared), sum(filter(None, misfits)), bool(op.schema.outs), op.rule is None
            ranked.append((rank, bool(op.schema.overload), position, op))
    return min(ranked)[-1] if ranked else None


def _misfit(declared: Argument, entry: _Form, *, has_lists: bool) -> int | None:
    """None if the argument cannot have been recorded so, 0 if it usually is, and 1 if it seldom is."""
    element, is_list = declared.element_type, "[" in declared.type
    if entry.type == "Tensor":
        return 0 if element == "Tensor" and not is_list else None
    if entry.type == "TensorList":
        return 0 if element == "Tensor" and is_list else None
    if entry.type == "GenericList":
        return 0 if is_list else None
    if entry.type:
        if element not in _LITERALS or is_list != (entry.type == "ScalarList"):
            return None
        return 0 if entry.literals.issubset(_LITERALS[element]) else None
    if declared.type.endswith("?") or declared.type == "Tensor?[]":
        return 0
    if element == "Tensor":
        return None if is_list else 1  # Autograd may pass an undefined tensor for any.
    if element in _LITERALS:
        return int(has_lists) if is_list else None  # A long list of numbers is left out.
    return 0


def _as_argument(declared: Argument, entry: _Entry, *, has_lists: bool) -> Value:
    if declared.element_type == "Tensor" and "[" in declared.type and entry.value is LOST:
        return [unknown_tensor()]
    if entry.type:
        return entry.value
    if declared.type == "Tensor":
        return TensorValue(0)
    is_recorded = declared.element_type in (*_LITERALS, "Tensor") and (has_lists or "[" not in declared.type)
    return None if declared.type.endswith("?") and (is_recorded or declared.type == "Generator?") else LOST
