"""The calls that `TensorIterator` makes on the CPU: to convert operands, and to allocate results."""

from collections.abc import Sequence

from symshape.dims import sym_equal
from symshape.ops.kernels.common import call, converted, copy, options, resized
from symshape.ops.mechanisms.broadcasting import broadcast_strides
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat, channels_last, contiguous_format


def iterate(
    result: Tensor, operands: Sequence[Tensor], dtype: DType, target: Tensor | None, casts: bool = True
) -> None:
    """Compute in `dtype`. A `target`, if the caller gave one, of another dtype is written through a copy."""
    temporary = None
    if target is not None and casts and target.dtype is not dtype:
        temporary = aten.empty_like.default(target, **options(target, dtype), memory_format=contiguous_format)
    operands = [converted(each, dtype) for each in operands]
    if target is not None:
        target = resize(target, result, operands)
        if temporary is not None:
            copy(target, resize(temporary, result, operands))


def _chosen_format(result: Tensor, operands: Sequence[Tensor]) -> tuple[bool, MemoryFormat | None]:
    """Whether it spells out the result's strides, and if not, which format it names."""
    if all(sym_equal(each.shape, result.shape) for each in operands):
        for memory_format in (contiguous_format, channels_last):
            if all(each.is_contiguous(memory_format) for each in operands):
                return False, memory_format
        if all(
            each.impl.is_non_overlapping_and_dense() and sym_equal(each.stride(), result.stride())
            for each in operands
        ):
            return True, None
    order = stride_order(
        result.shape, [broadcast_strides(each.shape, each.stride(), result.shape) for each in operands]
    )
    return order != sorted(order, reverse=True), None


def allocate(result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """Only an operator that is not a structured kernel gets its result by a call."""
    has_strides, memory_format = _chosen_format(result, operands)
    keywords = {"dtype": result.dtype, "device": result.device}
    if has_strides:
        return aten.empty_strided.default(result.shape, result.stride(), **keywords)
    return aten.empty.memory_format(result.shape, **keywords, memory_format=memory_format)


def resize(out: Tensor, result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """An `out=` tensor gets its sizes without a call, but not its strides."""
    if sym_equal(out.shape, result.shape):
        return out
    before, after = resized(out, fresh(result)), resized(out, fresh_like(result))
    if _chosen_format(result, operands)[0]:
        call(aten.as_strided_.default, before, result.shape, result.stride(), gives=after)
    return after
