"""Several tensors joined into one."""

from collections.abc import Sequence

from symshape.dims import Int, sym_equal, sym_min
from symshape.ops.mechanisms.checks import require, require_min_rank, require_rank, require_shape, wrap_dim
from symshape.ops.mechanisms.outputs import common_memory_format, fresh
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape


def _require_some(tensors: Sequence[Tensor]) -> None:
    require(len(tensors) > 0, "the list of tensors must not be empty")


@rule("cat", "cat.out", casts=True)
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_some(tensors)
    for each in tensors:
        require_min_rank(each, 1, "each tensor")
    return fresh(
        tensors[0], _joined_shape(tensors, dim), result_type(*tensors), common_memory_format(tensors)
    )


def _joined_shape(tensors: Sequence[Tensor], dim: int) -> Shape:
    """A tensor of shape [0] is passed over, whatever the others' rank and whatever the dim."""
    first = max((each.shape for each in tensors), key=len)
    if len(first) == 1 and dim not in (0, -1) and all(each.shape[0] == 0 for each in tensors):
        return (0,)
    dim = wrap_dim(dim, len(first))
    lengths = []
    for shape in (each.shape for each in tensors):
        if len(shape) == len(first):
            message = "shapes must be equal except in dim {}, got {} and {}"
            agree = sym_equal(replaced(first, dim), replaced(shape, dim))
            require(agree, message, dim, first, shape, code="size-mismatch")
            lengths.append(shape[dim])
        else:
            message = "all tensors must have one rank, got shapes {} and {}"
            require(sym_equal(shape, (0,)), message, first, shape, code="rank")
    return replaced(first, dim, sum(lengths))


@composite("concat", "concatenate")
def concat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return aten.cat.default(tensors, dim)


@rule("stack")
def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    _require_some(tensors)
    shape = tensors[0].shape
    for each in tensors:
        require_shape(each, shape, "each tensor")
    dim = wrap_dim(dim, len(shape) + 1)
    if dim < len(shape):
        return aten.view.default(cat(tensors, dim), (*shape[:dim], len(tensors), *shape[dim:]))
    return cat([aten.unsqueeze.default(each, dim) for each in tensors], dim)


def _with_leading_ones(tensor: Tensor, rank: int) -> Tensor:
    if tensor.dim() >= rank:
        return tensor
    return aten.unsqueeze.default(tensor, 0) if tensor.dim() else aten.reshape.default(tensor, (1,) * rank)


@composite("hstack")
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    _require_some(tensors)
    return aten.cat.default([_with_leading_ones(each, 1) for each in tensors], int(tensors[0].dim() > 1))


@composite("vstack")
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat.default([_with_leading_ones(each, 2) for each in tensors])


@composite("flatten_dense_tensors")
def flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    flat = [aten.view.default(aten.contiguous.default(each), (-1,)) for each in tensors]
    return flat[0] if len(flat) == 1 else aten.cat.default(flat)


@composite("unflatten_dense_tensors", mixes_devices=True)
def unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    pieces = []
    start: Int = 0
    for each in tensors:
        count = each.numel()
        if count == 0:
            pieces.append(aten.empty.memory_format(each.shape, dtype=flat.dtype, device=flat.device))
        else:
            pieces.append(aten.view.default(aten.narrow.default(flat, 0, start, count), each.shape))
            start += count
    return pieces


@composite("diff")
def diff(self: Tensor, n: Int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    require_min_rank(self, 1, "self")
    require(n >= 0, "n must not be negative, got {}", n)
    parts = [part for part in (prepend, self, append) if part is not None]
    for part in parts if n != 0 or len(parts) > 1 else ():
        dim = wrap_dim(dim, self.dim())
        require_rank(part, self.dim(), "prepend and append")
        require_shape(part, replaced(self.shape, dim, part.shape[dim]), "prepend and append")
    if n == 0:
        return aten.copy_.default(aten.zeros_like.default(self), self)
    result = aten.cat.default(parts, dim) if len(parts) > 1 else self
    subtract = aten.logical_xor.default if result.dtype is DType.bool else aten.sub.Tensor
    for _ in range(sym_min(n, result.shape[dim])):
        length = result.shape[dim] - 1
        result = subtract(
            aten.narrow.default(result, dim, 1, length), aten.narrow.default(result, dim, 0, length)
        )
    return result
