"""What the calls inside a call show of the arguments that the profiler lost."""

import string
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from profiler.trace import LOST, TensorValue, Value, tensors_in
from profiler.trace.values import unknown_tensor
from symshape.ops import OpOverload, Schema


class InnerCall(Protocol):
    name: str
    op: OpOverload | None
    arguments: list[Value]
    results: list[Value]
    casts: bool


_Named: TypeAlias = dict[str, Any]
_Recovery: TypeAlias = Callable[[_Named, Sequence[InnerCall]], Any]
"""From a call's arguments and its inner calls, one argument. None if they do not show it."""

_LOST_LIST = [unknown_tensor()]
_PAD_MODES = {"constant": "constant", "reflection": "reflect", "replication": "replicate", "pad": "circular"}


def recovered(schema: Schema, arguments: list[Value], inner: Sequence[InnerCall]) -> list[Value]:
    if LOST not in arguments and _LOST_LIST not in arguments:
        return arguments
    name = schema.base_name.removeprefix("aten::")
    named: _Named = {declared.name: value for declared, value in zip(schema.arguments, arguments)}
    inner = [each for each in inner if each.op]
    for position, (key, value) in enumerate(named.items()):
        found: Value = None
        if value == _LOST_LIST and name.startswith("_foreach_"):
            # The fused kernel asks for each tensor's result type, and needs lists that are alike.
            one_by_one = _operands(inner, name.removeprefix("_foreach_"), position)
            found = one_by_one or _operands(inner, "result_type") or None
        elif value == _LOST_LIST and name.startswith("_fused_") and arguments[0] != _LOST_LIST:
            found = []  # It is no longer than the first list, which was short enough to be recorded.
        elif value == LOST and inner and inner[-1].op and inner[-1].op.schema is schema:
            found = inner[-1].arguments[position]  # Autocast repeats the call.
        elif value in (LOST, _LOST_LIST) and (recover := _RECOVERIES.get((name, key))):
            found = recover(named, inner)
        if found is not None:
            named[key] = found
    return list(named.values())


def _operands(inner: Sequence[InnerCall], name: str, position: int = 0) -> list[Any]:
    """One argument of each inner call of that name."""
    calls = [each for each in inner if each.name == f"aten::{name}"]
    return [each.arguments[position] for each in calls if position < len(each.arguments)]


def _shape(value: Value) -> list[Any]:
    return list(value.shape or ()) if isinstance(value, TensorValue) else []


def _pad_mode(named: _Named, inner: Sequence[InnerCall]) -> str | None:
    return (
        _PAD_MODES.get(inner[0].name.removeprefix("aten::").lstrip("_").partition("_")[0]) if inner else None
    )


def _padding(named: _Named, inner: Sequence[InnerCall]) -> str | None:
    for passed_on in _operands(inner, "_convolution_mode", 4):
        return passed_on if isinstance(passed_on, str) else None
    for padding in _operands(inner, "convolution", 4):
        if isinstance(padding, list):
            return "same" if any(padding) or _operands(inner, "constant_pad_nd") else "valid"
    return None


def _equation(named: _Named, inner: Sequence[InnerCall]) -> str | None:
    """`einsum` gives each operand every dim, and permutes it so that those of the result come first."""
    operands, orders = list(tensors_in(named["tensors"])), _operands(inner, "permute", 1)
    result = next(tensors_in(inner[-1].results), None) if inner else None
    if result is None or result.shape is None or len(orders) < len(operands) or _operands(inner, "diagonal"):
        return None
    terms = []
    for operand, order in zip(operands, orders):
        dims = range(len(_shape(operand)))
        if (
            not isinstance(order, list)
            or not set(dims) <= set(order)
            or len(order) > len(string.ascii_letters)
        ):
            return None
        terms.append("".join(string.ascii_letters[order.index(dim)] for dim in dims))
    return f"{','.join(terms)}->{string.ascii_letters[: len(result.shape)]}"


def _indices(named: _Named, inner: Sequence[InnerCall]) -> list[Value] | None:
    """The indices as the kernel gets them: broadcast, and with a mask turned into positions.

    PyTorch views the tensor with strides of 0 in the indexed dims' place, and then reshapes each index.
    """
    for passed_on in _operands(inner, "_index_put_impl_", 1):
        return list(passed_on)
    if masks := _operands(inner, "masked_fill_", 1):
        return masks
    names = [each.name for each in inner]
    at = names.index("aten::as_strided") if "aten::as_strided" in names else len(names)
    indices = _operands(inner[at:], "reshape")
    if not indices:
        return None
    # Indices that are apart have been moved to the front.
    order = next(iter(_operands(inner[:at], "permute", 1)), None)
    dims = order if isinstance(order, list) else _indexed_dims(named["self"], indices, inner[at].arguments)
    by_dim = dict(zip(dims, indices))
    count = max((dim + 1 for dim in range(len(_shape(named["self"]))) if dim in by_dim), default=0)
    return [by_dim.get(dim) for dim in range(count)] or None


def _indexed_dims(indexed: Value, indices: list[Value], view: list[Value]) -> Sequence[int]:
    shape, new, (sizes, strides) = _shape(indexed), _shape(indices[0]), view[1:3]
    for first in range(len(shape) - len(indices) + 1) if isinstance(strides, list) else ():
        is_expanded = isinstance(strides, list) and not any(strides[first : first + len(new)])
        if is_expanded and sizes == [*shape[:first], *new, *shape[first + len(indices) :]]:
            return range(first, first + len(indices))
    return ()


def _flattened_dim(dim: int) -> _Recovery:
    """There is one way to flatten a matrix, and it takes an inner call."""
    return lambda named, inner: dim if inner and len(_shape(named["self"])) == 2 else None


def _weight_shape(named: _Named, inner: Sequence[InnerCall]) -> list[Any] | None:
    return _shape(named["weight"]) or None


_INDEXING = ("index", "_unsafe_index", "index_put", "index_put_", "_index_put_impl_")
_RECOVERIES: dict[tuple[str, str], _Recovery] = {
    **{(name, "indices"): _indices for name in _INDEXING},
    **{(name, "padding"): _padding for name in ("conv1d", "conv2d", "conv3d", "_convolution_mode")},
    **{(name, "normalized_shape"): _weight_shape for name in ("layer_norm", "native_layer_norm")},
    ("native_layer_norm_backward", "normalized_shape"): _weight_shape,
    ("pad", "mode"): _pad_mode,
    ("einsum", "equation"): _equation,
    ("stack", "tensors"): lambda named, inner: _operands(inner, "unsqueeze") or None,
    ("dropout", "train"): lambda named, inner: bool(inner),
    ("flatten", "start_dim"): _flattened_dim(0),
    ("flatten", "end_dim"): _flattened_dim(-1),
}
