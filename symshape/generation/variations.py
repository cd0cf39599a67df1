"""Changes that take a drawn call somewhere rare: to odd layouts, mixed dtypes, or the edges of int64.

The changed call need not be valid. Each raises `RejectedError` if it makes a tensor that cannot exist.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from symshape.generation.arguments.draft import Operand
from symshape.generation.arguments.mutations import mutated
from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.generation.geometry import draw_strides, draw_tensor
from symshape.ops import Tensor, leaves
from symshape.ops.results import map_values
from symshape.tensor import CHANNELS_LAST_ORDER, INT64_MAX, DType, packed_strides

Variation: TypeAlias = Callable[[Chooser, Call], Call]

MEDIUM_SIZES = (9, 12, 16, 17, 33, 64, 100, 257, 1025)
# Beyond these, in turn: a product of two in 32 bits, float, int32, uint32 and double go wrong.
LARGE_SIZES = (2**16 + 1, 2**24 + 1, 2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**32 + 3, 2**53 + 1)
_EDGES = (2**31 - 1, 2**31, -(2**31) - 1, 2**32, INT64_MAX, -INT64_MAX - 1)
_NUMBERS_AS_TENSORS = ("aten::add", "aten::sub", "aten::mul", "aten::div", "aten::floor_divide")


def with_arguments(call: Call, changed: dict[str, Any]) -> Call:
    values = call.arguments | changed
    return Call(call.op, tuple(values.values())[: len(call.args)], {key: values[key] for key in call.kwargs})


def _with_tensors(call: Call, change: Callable[[Tensor], Tensor], written_too: bool = False) -> Call:
    """PyTorch is erratic about writing to a tensor that overlaps itself, so a target seldom changes."""

    def convert(item: Any) -> Any:
        return change(item) if isinstance(item, Tensor) else item

    kept = [each.name for each in call.op.schema.arguments if each.is_written and not written_too]
    changed = {name: map_values(convert, value) for name, value in call.arguments.items() if name not in kept}
    return with_arguments(call, changed)


def _sizes(tensor: Tensor) -> list[int]:
    return [int(size) for size in tensor.shape]


def _restrided(tensor: Tensor, strides: Sequence[Any]) -> Tensor:
    return Tensor(tensor.shape, strides, tensor.storage_offset(), dtype=tensor.dtype)


def one_change(choose: Chooser, call: Call) -> Call:
    """One argument is slightly off, which most often makes the call invalid."""
    values = call.arguments
    names = [name for name, value in values.items() if value is not None and name != "pin_memory"]
    # A flag seldom makes a call invalid, and is drawn both ways anyhow.
    names = [name for name in names if not all(type(leaf) is bool for leaf in leaves([values[name]]))]
    if not names:
        return call

    def loosen(item: Any) -> Any:
        return Operand(_sizes(item), item.dtype) if isinstance(item, Tensor) else item

    def lay_out(item: Any) -> Any:
        if not isinstance(item, Operand):
            return item
        return draw_tensor(choose, item.sizes, item.dtype or DType.float32, ("permuted", "sliced"))

    name, rank = choose.pick(names), next((each.dim() for each in call.tensors), 0)
    changed = mutated(choose, map_values(loosen, values[name]), rank)
    return with_arguments(call, {name: map_values(lay_out, changed)})


def without_defaults(choose: Chooser, call: Call) -> Call:
    """The keyword arguments and some last positional ones are left out, where they have defaults."""
    required = [each.name for each in call.op.schema.arguments if not each.has_default]
    needed = sum(name in required for name in list(call.arguments)[: len(call.args)])
    kwargs = {name: value for name, value in call.kwargs.items() if name in required}
    return Call(call.op, call.args[: choose.pick((needed, choose.integer(needed, len(call.args))))], kwargs)


def with_dtypes(first: DType, second: DType) -> Variation:
    """One of the float32 tensors gets `second` and the others `first`."""

    def vary(choose: Chooser, call: Call) -> Call:
        alike = [each for each in call.tensors if each.dtype is DType.float32]
        dtypes = {id(each): first for each in alike} | ({id(choose.pick(alike)): second} if alike else {})

        def retype(tensor: Tensor) -> Tensor:
            dtype = dtypes.get(id(tensor), tensor.dtype)
            return Tensor(tensor.shape, tensor.stride(), tensor.storage_offset(), dtype=dtype)

        return _with_tensors(call, retype, written_too=True)

    return vary


def half_precision_input(choose: Chooser, call: Call) -> Call:
    """As in mixed precision: the tensors of the first one's shape are narrow, and the rest stay float32."""
    narrow, shapes = choose.pick((DType.float16, DType.bfloat16)), [each.shape for each in call.tensors]

    def retype(tensor: Tensor) -> Tensor:
        is_input = tensor.shape == shapes[0] and tensor.dtype is DType.float32
        return Tensor(tensor.shape, tensor.stride(), dtype=narrow) if is_input else tensor

    return _with_tensors(call, retype, written_too=True)


def with_scalar(name: str, value: float) -> Variation:
    return lambda choose, call: with_arguments(call, {name: value})


def weak_operand(choose: Chooser, call: Call) -> Call:
    """One operand loses its dims, or becomes a number where PyTorch allows one, and so promotes weakly."""
    operands = {name: value for name, value in call.arguments.items() if isinstance(value, Tensor)}
    if not operands:
        return call
    name = choose.pick(list(operands))
    if name == "other" and call.op.base_name.rstrip("_") in _NUMBERS_AS_TENSORS and choose.one_in(2):
        return with_arguments(call, {name: choose.pick((2, 2.5, True))})
    return with_arguments(call, {name: Tensor([], dtype=operands[name].dtype)})


def broadcast_apart(choose: Chooser, call: Call) -> Call:
    """Each operand is broadcast along dims of its own, so that perhaps none has the result's shape."""
    shape = max(map(_sizes, call.tensors), key=len, default=[])

    def narrow(tensor: Tensor) -> Tensor:
        kept = shape[choose.pick((0, 0, 1, 0, 2, len(shape))) :]
        return Tensor([1 if choose.one_in(3) else size for size in kept], dtype=tensor.dtype)

    return _with_tensors(call, narrow)


def all_alike(choose: Chooser, call: Call) -> Call:
    """Every operand has the sizes and strides of the largest, as fast paths ask."""
    if not call.tensors:
        return call
    model = max(call.tensors, key=Tensor.dim)
    return _with_tensors(call, lambda each: Tensor(model.shape, model.stride(), dtype=each.dtype))


def without_padding(choose: Chooser, call: Call) -> Call:
    """An operator that has nothing to do often takes a path of its own."""
    names = [name for name, value in call.arguments.items() if name.startswith("pad") and type(value) is list]
    return with_arguments(call, {name: [0] * len(call.arguments[name]) for name in names})


def to_its_own_shape(choose: Chooser, call: Call) -> Call:
    """The sizes asked for are those that the first tensor has already."""
    shape = _sizes(call.tensors[0]) if call.tensors else []
    given = {name: value for name, value in call.arguments.items() if value is not None}
    wanted: dict[str, Any] = {name: shape for name in ("size", "shape") if name in given}
    if isinstance(output_size := given.get("output_size"), list):
        wanted["output_size"] = shape[-len(output_size) :]
    return with_arguments(call, wanted)


def fractional(choose: Chooser, call: Call) -> Call:
    """The first number is no integer, so that an integer tensor beside it must be cast."""
    names = [each.name for each in call.op.schema.arguments if each.element_type == "Scalar"]
    return with_arguments(call, dict.fromkeys(names[:1], 0.5))


def any_strides(choose: Chooser, call: Call) -> Call:
    """Small strides that follow no pattern, and so often tie."""
    return _with_tensors(
        call, lambda each: _restrided(each, [choose.pick((1, 2, 0, 1, 2, 3, 4, 6)) for _ in each.shape])
    )


def packed(order_of: Callable[[Chooser, int], Sequence[int]]) -> Variation:
    """Tensors of one rank are dense in one order of dims. The strides that no element uses may be odd."""

    def vary(choose: Chooser, call: Call) -> Call:
        orders = {rank: order_of(choose, rank) for rank in dict.fromkeys(each.dim() for each in call.tensors)}
        are_odd = choose.one_in(2)

        def pack(tensor: Tensor) -> Tensor:
            sizes = _sizes(tensor)
            counted = sizes if 0 in sizes and choose.one_in(3) else [size or 1 for size in sizes]
            strides = packed_strides(counted, orders[len(sizes)])
            odd = [choose.integer(0, 9) if are_odd and size < 2 else None for size in sizes]
            return _restrided(tensor, [old if new is None else new for old, new in zip(strides, odd)])

        return _with_tensors(call, pack, written_too=True)

    return vary


def row_major(choose: Chooser, rank: int) -> Sequence[int]:
    return range(rank - 1, -1, -1)


def channels_last_order(choose: Chooser, rank: int) -> Sequence[int]:
    orders = (order for order in CHANNELS_LAST_ORDER.values() if len(order) == rank)
    return next(orders, None) or any_order(choose, rank)


def any_order(choose: Chooser, rank: int) -> Sequence[int]:
    return choose.shuffled(row_major(choose, rank))


def one_layout_differs(choose: Chooser, call: Call) -> Call:
    chosen = choose.pick(call.tensors or [None])
    return _with_tensors(
        call, lambda each: _restrided(each, draw_strides(choose, _sizes(each))) if each is chosen else each
    )


def enlarged(candidates: Sequence[int]) -> Variation:
    """A size becomes a larger one wherever it stands, so the sizes that must agree still do."""

    def vary(choose: Chooser, call: Call) -> Call:
        listed = {
            each.name: call.arguments[each.name]
            for each in call.op.schema.arguments
            if each.element_type == "SymInt" and each.name in call.arguments
        }
        sizes = [size for each in call.tensors for size in _sizes(each)]
        sizes = [size for size in sizes or leaves(listed.values()) if size and size > 0]
        if not sizes:
            return call
        old, new = choose.pick(sizes), choose.pick(candidates)

        def enlarge(item: Any) -> Any:
            if isinstance(item, Tensor) and old in item.shape:
                grown = [new if size == old else size for size in _sizes(item)]
                return draw_tensor(choose, grown, item.dtype, ("permuted", "channels_last", "offset"))
            return new if type(item) is int and item == old else item

        # An equal integer may be that size again, or may be a stride or a padding.
        named = {name: value for name, value in listed.items() if not call.tensors or not choose.one_in(3)}
        return _with_tensors(with_arguments(call, map_values(enlarge, named)), enlarge, written_too=True)

    return vary


def far_strides(choose: Chooser, call: Call) -> Call:
    """Small tensors in a vast storage. Cut to 32 bits, their strides and offsets look ordinary, or are 0."""
    change = choose.pick(("add", "scale", "offset"))

    def spread(tensor: Tensor) -> Tensor:
        strides, offset = list(tensor.stride()), tensor.storage_offset()
        if change == "offset" or not strides:
            offset += choose.pick((2**31 - 1, 2**32, 2**33 + 1))
        elif change == "scale":
            strides = [stride * 2**29 for stride in strides]
        else:
            strides[choose.integer(0, len(strides) - 1)] += 2**32
        return Tensor(tensor.shape, strides, offset, dtype=tensor.dtype)

    return _with_tensors(call, spread)


def _with_one_integer(change: Callable[[Chooser, int], int]) -> Variation:
    def vary(choose: Chooser, call: Call) -> Call:
        values = call.arguments
        names = [
            each.name
            for each in call.op.schema.arguments
            if each.element_type in ("int", "SymInt") and values.get(each.name) not in (None, [], ())
        ]
        if not names:
            return call
        name = choose.pick(names)
        if isinstance(values[name], int):
            return with_arguments(call, {name: change(choose, values[name])})
        items = list(values[name])
        index = choose.integer(0, len(items) - 1)
        items[index] = change(choose, items[index])
        return with_arguments(call, {name: items})

    return vary


integer_at_an_edge = _with_one_integer(lambda choose, old: choose.pick((old + 2**32, old + 2**32, *_EDGES)))
another_integer = _with_one_integer(lambda choose, old: old + choose.pick((1, -1, 2, -2, 3, 4, 7, -5)))
