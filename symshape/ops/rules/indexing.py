"""Advanced indexing: `x[i, :, j]` and `x[mask]`, where the indices are tensors."""

from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

from symshape.devices import CPU
from symshape.dims import Int, known, product, sym_all, sym_any, sym_equal, sym_max
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import require, require_dtype, require_same_dtype
from symshape.ops.mechanisms.elementwise import elementwise
from symshape.ops.mechanisms.outputs import fresh, fresh_like, view
from symshape.ops.mechanisms.shapes import replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import MASK_DTYPES, DType, Shape, has_contiguous_strides

Indices: TypeAlias = Sequence[Tensor | None]


class _Selection(NamedTuple):
    """A result has the dims of self in `before`, then the indices' common shape, then those in `after`."""

    before: list[int]
    index_shape: Shape
    after: list[int]

    def arranged(self, own: Shape, middle: Shape) -> Shape:
        return (*(own[dim] for dim in self.before), *middle, *(own[dim] for dim in self.after))


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in MASK_DTYPES


def _by_dim(self: Tensor, indices: Indices) -> dict[int, Tensor]:
    """The index of each indexed dim. A mask stands at every dim that it covers."""
    found, dim = {}, 0
    for index in indices:
        width = index.dim() if index is not None and _is_mask(index) else 1
        if index is not None:
            _check_index(self, dim, index)
            found.update(dict.fromkeys(range(dim, dim + width), index))
        dim += width
    message = "shape {} is too short for {} indices"
    require(max(dim, len(indices)) <= self.dim(), message, self.shape, max(dim, len(indices)), code="rank")
    require(len(found) > 0 or self.numel() == 0, "at least one index must be a tensor that covers a dim")
    return found


def _check_index(self: Tensor, dim: int, index: Tensor) -> None:
    require_dtype(index, (DType.int64, DType.int32, *MASK_DTYPES), "an index")
    message = "an index must be on the CPU or on {}, got {}"
    require(index.device in (self.device, CPU), message, self.device, index.device, code="device")
    if _is_mask(index):
        fits = sym_equal(index.shape, self.shape[dim : dim + index.dim()])
        message = "a mask of shape {} must match shape {} from dim {}"
        require(fits, message, index.shape, self.shape, dim, code="size-mismatch")


def _select(self: Tensor, by_dim: dict[int, Tensor]) -> _Selection:
    """Indexed dims that are not neighbours move to the front. A mask counts as one position."""
    shape = broadcast_shapes((), *[(1,) if _is_mask(index) else index.shape for index in by_dim.values()])
    sizes = [self.shape[dim] for dim, index in by_dim.items() if not _is_mask(index)]
    in_range = sym_all(size > 0 for size in sizes) | sym_any(size == 0 for size in shape)
    message = "a dim of size 0 takes no index, got indices of shape {} for shape {}"
    require(in_range, message, shape, self.shape, code="index-range")
    others = [dim for dim in range(self.dim()) if dim not in by_dim]
    place = min(by_dim) if by_dim and max(by_dim) - min(by_dim) < len(by_dim) else 0
    return _Selection(others[:place], shape, others[place:])


@rule("_unsafe_index.Tensor", mixes_devices=True, tags=Tag.GATHER)
def index_without_masks(self: Tensor, indices: Indices) -> Tensor:
    require(not any(map(_is_mask, indices)), "the indices must be int64 or int32, not masks", code="dtype")
    return index_with_tensors(self, indices)


@rule("index.Tensor", mixes_devices=True, tags=Tag.GATHER)
def index_with_tensors(self: Tensor, indices: Indices) -> Tensor:
    require(len(indices) > 0, "the list of indices must not be empty")
    by_dim = _by_dim(self, indices)
    if any(map(_is_mask, indices)):
        return aten.index.Tensor(self, [part for index in indices for part in _positions(index)])
    if not by_dim:
        return fresh(self)
    selection = _select(self, by_dim)
    shape = selection.arranged(self.shape, selection.index_shape)
    if _are_plainly_contiguous(self, by_dim.values(), selection.index_shape):
        contiguous = fresh(self, shape)  # made before the branch, so that its strides hold at 0 too
        if product(shape) != 0:
            return contiguous
    # PyTorch runs this as an elementwise operator on self and the indices, all read at the result's rank.
    source = view(self, shape, selection.arranged(self.stride(), (0,) * len(selection.index_shape)))
    return elementwise([source, *(_aligned(self, index, selection) for index in by_dim.values())], self.dtype)


def _are_plainly_contiguous(self: Tensor, indices: Collection[Tensor], index_shape: Shape) -> bool:
    if not all(known(sym_equal(index.shape, index_shape)) for index in indices):
        return False
    return all(has_contiguous_strides(each.shape, each.stride()) for each in (self, *indices))


def _positions(index: Tensor | None) -> Indices:
    return aten.nonzero_numpy.default(index) if _is_mask(index) else [index]


def _aligned(self: Tensor, index: Tensor, selection: _Selection) -> Tensor:
    expanded = aten.expand.default(index, selection.index_shape)
    if index.dtype is not DType.int64:
        expanded = fresh_like(expanded)
    return aten.view.default(expanded, selection.arranged((1,) * self.dim(), selection.index_shape))


@rule("index_put", "index_put_", "_index_put_impl_", "_unsafe_index_put", mixes_devices=True, tags=Tag.COPY)
def index_put(
    self: Tensor, indices: Indices, values: Tensor, accumulate: bool, unsafe: bool = False
) -> Tensor:
    by_dim = _by_dim(self, indices)
    require(len(by_dim) > 0 or accumulate, "at least one index must be a tensor")
    selection = _select(self, by_dim)
    shape = selection.arranged(self.shape, selection.index_shape)
    masks = [index for index in indices if index is not None and _is_mask(index)]
    last = len(selection.after) + 1
    if masks and values.dim() >= last and known(shape[-last] == 1):
        shape = replaced(shape, len(shape) - last, _selected_count(masks, values.shape[-last]))
    require_broadcasts_to(values.shape, shape, "values")
    # One value under one mask is a masked_fill, which casts it.
    is_fill = not accumulate and len(masks) == sum(index is not None for index in indices) == 1
    if values.dtype is not self.dtype and not (is_fill and values.numel() == 1):
        require_same_dtype(self=self, values=values)
    on_hand = values.device == self.device or not values.dim()
    require(on_hand, "values must be on {}, got {}", self.device, values.device, code="device")
    return fresh_like(self)


def _selected_count(masks: Sequence[Tensor], given: Int) -> Int:
    """As indices are taken to be in range, masks are taken to select as many as there are values."""
    possible = (given == 1) | sym_any(given <= mask.numel() for mask in masks)
    require(possible, "{} values are more than a mask can select", given, code="size-mismatch")
    return given


def _clamped(self: Tensor, indices: Indices) -> Indices:
    require(
        len(indices) <= self.dim(),
        "shape {} is too short for {} indices",
        self.shape,
        len(indices),
        code="rank",
    )
    require(not any(map(_is_mask, indices)), "the indices must be int64 or int32, not masks", code="dtype")
    return [
        None if each is None else aten.clamp.default(each, -size, size - 1)
        for each, size in zip(indices, self.shape)
    ]


@composite("_unsafe_masked_index", mixes_devices=True)
def masked_index(self: Tensor, mask: Tensor, indices: Indices, fill: object) -> Any:
    """Where the mask is false, an index may be out of range."""
    clamped = _clamped(self, indices)
    if self.numel() == 0:
        sizes = [
            size if index is None else sym_max(size, 1) for size, index in zip_longest(self.shape, indices)
        ]
        return aten._unsafe_index.Tensor(aten.new_full.default(self, sizes, fill), clamped)
    return aten.masked_fill.Scalar(
        aten._unsafe_index.Tensor(self, clamped), aten.logical_not.default(mask), fill
    )


@composite("_unsafe_masked_index_put_accumulate", mixes_devices=True)
def masked_accumulate(self: Tensor, mask: Tensor, indices: Indices, values: Tensor) -> Any:
    if self.numel() == 0:
        return aten.clone.default(self)
    clamped, kept = (
        _clamped(self, indices),
        aten.masked_fill.Scalar(values, aten.logical_not.default(mask), 0),
    )
    return aten._unsafe_index_put.default(self, clamped, kept, True)


@rule("masked_scatter", "masked_scatter_", casts=True, tags=Tag.COPY)
def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require_dtype(mask, DType.bool, "mask")
    require_same_dtype(self=self, source=source)
    return fresh(self, broadcast_shapes(mask.shape, self.shape))
