"""A call's results: by its rule, or else as far as its schema and the calls inside it show them."""

from collections.abc import Sequence

from msgspec.structs import replace

from profiler.kineto.lost_arguments import InnerCall
from profiler.replay.stand_ins import derive_results
from profiler.trace import LOST, TensorValue, Value, tensors_in
from profiler.trace.values import map_tensors, unknown_tensor
from symshape.base import SymshapeError
from symshape.ops import OpOverload, Schema

_CHANGE_METADATA = ("resize", "set_", "squeeze_", "unsqueeze_", "t_", "transpose_", "swap", "as_strided_")
# Each returns its argument unless it makes an inner call.
_MAY_RETURN_SELF = ("to", "contiguous", "type_as", "flatten", "pin_memory", "feature_dropout")
# Each returns what the last call inside it returns, or has just filled.
_RETURN_THE_LAST = (
    *("einsum", "concat", "stack", "to", "_to_copy", "contiguous", "clone", "_pin_memory", "pin_memory"),
    *("zeros", "ones", "full", "rand", "randn", "randint", "new_zeros", "new_ones", "new_full"),
    *("zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "log_softmax", "softmax"),
    *("where", "nonzero_numpy", "one_hot", "repeat_interleave", "index_put"),
    "binary_cross_entropy_with_logits",
)


def results_of(op: OpOverload, arguments: list[Value], inner: Sequence[InnerCall]) -> list[Value]:
    """A tensor has the ids of the argument that it is or views, and otherwise 0."""
    last = inner[-1] if inner else None
    if last and last.op is op and _was_cast(arguments, last):
        return as_new(last.results)
    # Which kernel attention uses depends on the card, and on settings that the trace does not have.
    is_attention = op.name == "aten::scaled_dot_product_attention"
    if last and is_attention and last.name.startswith("aten::_scaled_dot") and _are_known(last.results[:1]):
        return as_new(last.results[:1])
    try:
        results = derive_results(op, arguments).results
    except SymshapeError:
        results = _by_schema(op.schema, arguments, inner)
    if last and any(each.casts for each in inner):
        # Autocast acted on the parts of a composite, so the rule's dtypes do not hold.
        shapes = [[tensor.shape for tensor in tensors_in(each)] for each in (results, last.results)]
        if len(results) == len(last.results) == 1 and shapes[0] == shapes[1] and not op.schema.outs:
            return as_new(last.results)
        results = _by_schema(op.schema, arguments, inner)
    is_passed_on = op.base_name.removeprefix("aten::") in _RETURN_THE_LAST and len(results) == 1
    if last and is_passed_on and not _are_known(results) and _are_known(last.results[:1]):
        return as_new(last.results[:1])
    return results


def _by_schema(schema: Schema, arguments: list[Value], inner: Sequence[InnerCall]) -> list[Value]:
    name, count = schema.base_name.removeprefix("aten::"), len(schema.returns)
    if count and all(each.is_written for each in schema.returns) and not name.startswith(_CHANGE_METADATA):
        written = [value for declared, value in zip(schema.arguments, arguments) if declared.is_written]
        if not schema.outs:
            return written[:count]
        if all(tensor.numel for tensor in tensors_in(written)):  # An empty `out` tensor is resized.
            return written[-count:]
    if name in _MAY_RETURN_SELF and all(each.name == "aten::is_pinned" for each in inner):
        return arguments[:1]
    viewed = next(tensors_in(arguments), unknown_tensor()).storage_id
    results: list[Value] = []
    for declared in schema.returns:
        is_view = declared.may_alias or name == "_unsafe_view"
        tensor = replace(unknown_tensor(), storage_id=viewed if is_view else 0)
        if declared.element_type == "Tensor":
            results.append([tensor] if "[" in declared.type else tensor)
        else:
            results.append(LOST)
    return results


def _was_cast(arguments: list[Value], again: InnerCall) -> bool:
    """Autocast makes the call again, with other tensors or with a dtype for the result."""
    given = dtypes_in(arguments)
    return dtypes_in(again.arguments) != given or dtypes_in(again.results) != given[:1]


def dtypes_in(values: list[Value]) -> list[str | None]:
    return [tensor.dtype for tensor in tensors_in(values)]


def _are_known(values: list[Value]) -> bool:
    tensors = list(tensors_in(values))
    return bool(tensors) and all(tensor.shape is not None for tensor in tensors)


def as_new(values: list[Value]) -> list[Value]:
    return map_tensors(lambda tensor: replace(tensor, id=0, storage_id=0), values)


def is_convolution_result(name: str, arguments: list[Value], tensor: TensorValue) -> bool:
    """Whether the tensor has the rank, the batch and the channels of the convolution's result."""
    given, weight, *_ = (tensor.shape or () for tensor in (*tensors_in(arguments), tensor, tensor))
    channels = weight[1:2] if "transpose" in name else weight[:1]
    shape = tensor.shape or ()
    return len(shape) == len(given) == len(weight) and shape[:2] == (*given[:1], *channels)
