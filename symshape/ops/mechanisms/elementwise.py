"""The result of an elementwise operator, as PyTorch's `TensorIterator` lays it out on the CPU."""

from collections.abc import Sequence
from itertools import combinations, pairwise

from symshape.devices import CPU, Device
from symshape.dims import known, sym_any, sym_equal
from symshape.ops.binding import wrap_number
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, broadcast_strides
from symshape.ops.mechanisms.outputs import allocate, fresh_like
from symshape.ops.mechanisms.promotion import result_type, to_floating
from symshape.ops.mechanisms.scalars import ANY, Scalar, require_kind
from symshape.ops.mechanisms.stride_order import stride_order
from symshape.ops.tensor import Tensor
from symshape.tensor import (
    CONCRETE,
    Category,
    DType,
    Shape,
    TensorMeta,
    channels_last,
    contiguous_strides,
    has_contiguous_strides,
    packed_strides,
    strides_for,
)


def elementwise(operands: Sequence[Tensor], dtype: DType, computed_in: DType | None = None) -> Tensor:
    """A new tensor of the operands' broadcast shape, with strides in their order.

    Operands that are not of the dtype `computed_in` are first copied to it, which closes their gaps.
    """
    shape = broadcast_shapes(*[operand.shape for operand in operands])
    device = common_device(operands)
    if _stays_contiguous(operands, shape):
        # An operand's own strides are already built, and were not simplified under a passing assumption.
        first = operands[0]
        strides = first.stride() if known(sym_equal(first.shape, shape)) else contiguous_strides(shape)
        return allocate(shape, strides, dtype, device)
    if computed_in is not None and backends.copies_to_common_dtype(device):
        operands = [each if each.dtype is computed_in else fresh_like(each) for each in operands]
    return allocate(shape, _shared_layout(operands, shape) or _sorted_layout(operands, shape), dtype, device)


def promoted(
    *operands: Tensor | Scalar,
    kinds: frozenset[Category] = ANY,
    floating: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """The result for tensors and numbers that are brought to a common dtype, which must be of `kinds`.

    floating: integers are computed as floats, as in `sin`.
    dtype: the result's, if it is not the common one.
    """
    meta = _sole_layout(operands)
    common = result_type(*operands) if meta is None else meta.dtype
    if floating:
        common = to_floating(common)
    require_kind(common, kinds, "the operands")
    if meta is not None:
        return allocate(meta.sizes, meta.strides, dtype or common, meta.device)
    tensors = [each if isinstance(each, Tensor) else wrap_number(each) for each in operands]
    return elementwise(tensors, dtype or common, common)


def _sole_layout(operands: Sequence[Tensor | Scalar]) -> TensorMeta | None:
    """The usual case: plain tensors of one dtype and device, all contiguous, that broadcast to the first.

    Only trailing sizes that match exactly are recognised, as those of a bias do.
    """
    first = None
    for operand in operands:
        if type(operand) is not Tensor or operand.impl.policy is not CONCRETE:
            return None
        meta = operand.impl.meta
        if meta is first:
            continue
        first = first or meta
        sizes = meta.sizes
        if not sizes or meta.dtype is not first.dtype or meta.device != first.device or 0 in first.sizes:
            return None
        if sizes != first.sizes[-len(sizes) :] or meta.strides != contiguous_strides(sizes):
            return None
    return first


def common_device(operands: Sequence[Tensor]) -> Device:
    """A 0-d CPU tensor goes along with any device."""
    for operand in operands:
        if operand.device != CPU:
            return operand.device
    return CPU


def _stays_contiguous(operands: Sequence[Tensor], shape: Shape) -> bool:
    """The common case, recognised without sorting any strides.

    Contiguous operands give a contiguous result, with one exception. When they broadcast, a dim of
    size 0 ties with a later one of size 1, and is sorted past it.
    """
    shaped = [each for each in operands if each.shape]
    if not all(has_contiguous_strides(each.shape, each.stride()) for each in shaped):
        return False
    if all(known(sym_equal(each.shape, shape)) for each in operands):
        return True
    if all(known(size > 0) for size in shape[:-1]):
        return True
    # A first operand that is not broadcast stops the sort at its next larger dim, so only neighbours tie.
    if known(sym_equal(shaped[0].shape, shape)):
        return not sym_any((outer == 0) & (inner == 1) for outer, inner in pairwise(shape))
    return all(known((outer > 0) | (inner != 1)) for outer, inner in combinations(shape, 2))


def _shared_layout(operands: Sequence[Tensor], shape: Shape) -> Shape | None:
    """Operands of one shape and one dense layout pass it on."""
    if not all(sym_equal(each.shape, shape) for each in operands):
        return None
    if all(each.is_contiguous() for each in operands):
        return contiguous_strides(shape)
    if all(each.is_contiguous(channels_last) for each in operands):
        return strides_for(shape, channels_last)
    strides = operands[0].stride()
    if all(
        each.impl.is_non_overlapping_and_dense() and sym_equal(each.stride(), strides) for each in operands
    ):
        return strides
    return None


def _sorted_layout(operands: Sequence[Tensor], shape: Shape) -> Shape:
    order = stride_order(shape, [broadcast_strides(each.shape, each.stride(), shape) for each in operands])
    return contiguous_strides(shape) if order == sorted(order, reverse=True) else packed_strides(shape, order)
