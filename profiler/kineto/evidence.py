"""What the calls inside a call show of the arguments that the profiler lost, and of its results."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from profiler.trace import LOST, TensorValue, Value, tensors_in
from profiler.trace.values import unknown_tensor
from symshape.ops import OpOverload, Schema


class InnerCall(Protocol):
    name: str
    op: OpOverload | None
    arguments: list[Value]
    results: list[Value]
    copies: bool


_PAD_MODES = {"constant": "constant", "reflection": "reflect", "replication": "replicate", "new": "circular"}
_CHANGE_METADATA = ("resize", "set_", "squeeze_", "unsqueeze_", "t_", "transpose_", "swap", "as_strided_")
_MAY_RETURN_SELF = (
    *("to", "contiguous", "type_as", "dropout", "feature_dropout", "alpha_dropout", "flatten"),
    *("pin_memory", "lift_fresh", "conj", "resolve_conj", "resolve_neg"),
)
# Each returns what the last call inside it returns, or has just filled.
_RETURN_THE_LAST = (
    *("einsum", "concat", "to", "_to_copy", "contiguous", "clone", "_pin_memory", "pin_memory"),
    *("zeros", "ones", "full", "rand", "randn", "randint", "new_zeros", "new_ones", "new_full"),
    *("zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "log_softmax", "softmax"),
)


def with_recovered_arguments(
    schema: Schema, arguments: list[Value], inner: Sequence[InnerCall]
) -> list[Value]:
    name = schema.base_name.removeprefix("aten::")
    named = {declared.name: value for declared, value in zip(schema.arguments, arguments)}
    lost_lists = [key for key, value in named.items() if value == [unknown_tensor()]]
    if name == "pad" and inner:
        named["mode"] = _PAD_MODES.get(inner[0].name.removeprefix("aten::").partition("_")[0], LOST)
    elif named.get("padding") == LOST and schema.overload == "padding":
        named["padding"] = _padding_mode(inner)
    elif named.get("normalized_shape") == LOST and isinstance(weight := named.get("weight"), TensorValue):
        named["normalized_shape"] = LOST if weight.shape is None else list(weight.shape)
    elif name == "stack" and lost_lists:
        named["tensors"] = _operands(inner, "aten::unsqueeze", 0) or named["tensors"]
    elif name.startswith("_foreach_"):
        for key in lost_lists:
            one_by_one = _operands(inner, f"aten::{name.removeprefix('_foreach_')}", list(named).index(key))
            # The fused kernel asks for each tensor's result type, and needs lists that are alike.
            named[key] = one_by_one or _operands(inner, "aten::result_type", 0) or named[key]
    elif name in ("index", "_unsafe_index", "index_put", "index_put_", "_index_put_impl_") and lost_lists:
        named["indices"] = _indices(arguments[0], inner) or named["indices"]
    return list(named.values())


def _operands(inner: Sequence[InnerCall], name: str, position: int) -> list[Value]:
    found = [each.arguments[position : position + 1] for each in inner if each.name == name]
    tensors: list[Value] = [tensor for each in found for tensor in tensors_in(each)]
    return tensors if len(tensors) == len(found) else []


def _padding_mode(inner: Sequence[InnerCall]) -> Value:
    for each in inner:
        if each.name == "aten::_convolution_mode":
            return each.arguments[4] if each.op else LOST
        if each.name == "aten::convolution" and each.op and isinstance(padding := each.arguments[4], list):
            return "same" if any(padding) or inner[0].name == "aten::constant_pad_nd" else "valid"
    return LOST


def _indices(indexed: Value, inner: Sequence[InnerCall]) -> list[Value]:
    """The indices as the kernel gets them: broadcast, and with a mask turned into positions.

    PyTorch views the tensor with strides of 0 in the indexed dims' place, and then reshapes each index.
    """
    names = [each.name.removeprefix("aten::") for each in inner]
    if names[-1:] == ["_index_put_impl_"] and inner[-1].op and isinstance(inner[-1].arguments[1], list):
        return inner[-1].arguments[1]
    if "as_strided" not in names or not isinstance(indexed, TensorValue) or not indexed.shape:
        return []
    at = names.index("as_strided")
    indices = list(tensors_in(_operands(inner[at:], "aten::reshape", 0)))
    if not indices or indices[0].shape is None or not inner[at].op:
        return []
    rank, count = len(indexed.shape), len(indices)
    if "permute" in names[:at]:  # Indices that are apart have been moved to the front.
        order = inner[names.index("permute")].arguments[-1]
        places = order[:count] if isinstance(order, list) else []
    else:
        steps = indexed.strides or ()
        view = [
            ([*indexed.shape[:first], *indices[0].shape, *indexed.shape[first + count :]], [*steps[:first]])
            for first in range(rank - count + 1)
        ]
        sizes, strides = inner[at].arguments[1:3]
        zeros = [0] * len(indices[0].shape)
        firsts = [
            first
            for first, (shape, leading) in enumerate(view)
            if shape == sizes and isinstance(strides, list) and strides[first : first + len(zeros)] == zeros
            if leading in ([], strides[:first])
        ]
        places = list(range(firsts[0], firsts[0] + count)) if firsts else []
    by_place = dict(zip(places, indices))
    return [
        by_place.get(dim)
        for dim in range(rank)
        if any(dim <= last for last in range(rank) if last in by_place)
    ]


def overriding_results(
    op: OpOverload, arguments: list[Value], inner: Sequence[InnerCall]
) -> list[Value] | None:
    """Where the inner call knows better than the rule: it shows autocast's dtype, or attention's kernel."""
    if inner and inner[-1].op is op and _dtypes(inner[-1].arguments) != _dtypes(arguments):
        return _as_new(inner[-1].results)
    if inner and inner[-1].op is op and "dtype" in (each.name for each in op.schema.arguments):
        return _as_new(inner[-1].results)
    if op.name == "aten::scaled_dot_product_attention" and inner[-1:]:
        last = inner[-1]
        if last.name.startswith("aten::_scaled_dot_product_") and _are_known(last.results[:1]):
            return _as_new(last.results[:1])
    return None


def results_without_rule(schema: Schema, arguments: list[Value], inner: Sequence[InnerCall]) -> list[Value]:
    """All that the schema and the inner calls say. The rest is unknown."""
    name = schema.base_name.removeprefix("aten::")
    written = [value for declared, value in zip(schema.arguments, arguments) if declared.is_written]
    if (
        schema.returns
        and all(each.is_written for each in schema.returns)
        and not name.startswith(_CHANGE_METADATA)
    ):
        targets = written[-len(schema.returns) :] if schema.outs else written[: len(schema.returns)]
        # An empty `out` tensor is resized.
        if not schema.outs or all(tensor.numel for tensor in tensors_in(targets)):
            return targets
    if name in _MAY_RETURN_SELF and not any(each.name != "aten::is_pinned" for each in inner):
        return arguments[:1]
    if name in _RETURN_THE_LAST and inner and len(schema.returns) == 1 and _are_known(inner[-1].results[:1]):
        return _as_new(inner[-1].results[:1])
    source = next(tensors_in(arguments), unknown_tensor())
    results: list[Value] = []
    for declared in schema.returns:
        tensor = unknown_tensor()
        if declared.may_alias or name == "_unsafe_view":
            tensor = replace(tensor, storage_id=source.storage_id)
        results.append(
            LOST if declared.element_type != "Tensor" else [tensor] if "[" in declared.type else tensor
        )
    return results


def _dtypes(values: list[Value]) -> list[str | None]:
    return [tensor.dtype for tensor in tensors_in(values)]


def _are_known(values: list[Value]) -> bool:
    return bool(values) and all(isinstance(each, TensorValue) and each.shape is not None for each in values)


def _as_new(values: list[Value]) -> list[Value]:
    """An inner call numbers its tensors on its own."""
    return [
        _as_new(each)
        if isinstance(each, list)
        else replace(each, id=0, storage_id=0)
        if isinstance(each, TensorValue)
        else each
        for each in values
    ]
