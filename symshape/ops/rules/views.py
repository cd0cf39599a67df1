"""Views that reorder, add, drop or repeat dims."""

from collections.abc import Iterable

from symshape.dims import Int, expect, guard_if_true, known, sym_equal, sym_max, sym_min
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import (
    require,
    require_min_rank,
    require_rank,
    require_same_dtype,
    wrap_dim,
    wrap_dims,
)
from symshape.ops.mechanisms.outputs import view
from symshape.ops.mechanisms.shapes import inserted, replaced
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape


def _with_dims(self: Tensor, dims: Iterable[int]) -> Tensor:
    sizes, strides, dims = self.shape, self.stride(), list(dims)
    return view(self, [sizes[dim] for dim in dims], [strides[dim] for dim in dims])


@rule("alias", "detach", tags=Tag.METADATA_ONLY)
def alias(self: Tensor) -> Tensor:
    return view(self, self.shape, self.stride())


@rule("detach_", "resolve_conj", "resolve_neg", any_layout=True, tags=Tag.METADATA_ONLY)
def unchanged(self: Tensor) -> Tensor:
    return self


@composite("positive")
def positive(self: Tensor) -> Tensor:
    require(self.dtype is not DType.bool, "self must not be bool", code="dtype")
    return self


@rule("permute", tags=Tag.METADATA_ONLY)
def permute(self: Tensor, dims: tuple[int, ...]) -> Tensor:
    message = "dims must name each dim of shape {} once, got {}"
    require(len(dims) == self.dim(), message, self.shape, dims, code="rank")
    return _with_dims(self, wrap_dims(dims, len(dims)))


@rule("transpose.int", "transpose_", tags=Tag.METADATA_ONLY)
def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    rank = self.dim()
    first, second = wrap_dim(dim0, rank), wrap_dim(dim1, rank)
    swapped = {first: second, second: first}
    return _with_dims(self, [swapped.get(dim, dim) for dim in range(rank)])


@rule("t", "t_", tags=Tag.METADATA_ONLY)
def t(self: Tensor) -> Tensor:
    require_rank(self, (0, 1, 2), "self")
    return transpose(self, 0, -1)


@composite("swapaxes", "swapdims", tags=Tag.METADATA_ONLY)
def swapaxes(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return aten.transpose.int(self, dim0, dim1)


@composite("numpy_T")
def reversed_dims(self: Tensor) -> Tensor:
    return aten.permute.default(self, list(reversed(range(self.dim()))))


@composite("mT", "mH", "adjoint")
def matrix_transpose(self: Tensor) -> Tensor:
    return aten.transpose.int(self, -2, -1) if self.dim() else self


@composite("matrix_H")
def hermitian_transpose(self: Tensor) -> Tensor:
    require_rank(self, (0, 2), "self")
    return matrix_transpose(self)


@composite("movedim.intlist", "moveaxis.intlist")
def movedim(self: Tensor, source: tuple[int, ...], destination: tuple[int, ...]) -> Tensor:
    message = "source and destination must name as many dims, got {} and {}"
    require(len(source) == len(destination), message, source, destination)
    rank = self.dim()
    moved = dict(zip(wrap_dims(destination, rank), wrap_dims(source, rank)))
    if not rank:
        return aten.alias.default(self)
    others = (dim for dim in range(rank) if dim not in moved.values())
    return aten.permute.default(self, [moved[dim] if dim in moved else next(others) for dim in range(rank)])


@composite("movedim.int", "moveaxis.int")
def move_one_dim(self: Tensor, source: int, destination: int) -> Tensor:
    return movedim(self, (source,), (destination,))


@rule("unsqueeze", "unsqueeze_", tags=Tag.METADATA_ONLY)
def unsqueeze(self: Tensor, dim: int) -> Tensor:
    sizes, strides = self.shape, self.stride()
    dim = wrap_dim(dim, len(sizes) + 1)
    stride = sizes[dim] * strides[dim] if dim < len(sizes) else 1
    return view(self, inserted(sizes, dim, 1), inserted(strides, dim, stride))


@rule("squeeze.dims", "squeeze_.dims", tags=Tag.METADATA_ONLY)
def squeeze_dims(self: Tensor, dims: Iterable[int]) -> Tensor:
    named = wrap_dims(dims, self.dim())
    return _with_dims(self, [dim for dim, size in enumerate(self.shape) if dim not in named or size != 1])


@rule("squeeze.dim", "squeeze_.dim", tags=Tag.METADATA_ONLY)
def squeeze_dim(self: Tensor, dim: int) -> Tensor:
    return squeeze_dims(self, [dim])


@rule("squeeze", "squeeze_", tags=Tag.METADATA_ONLY)
def squeeze(self: Tensor) -> Tensor:
    return squeeze_dims(self, range(self.dim()))


@rule("expand", tags=Tag.METADATA_ONLY)
def expand(self: Tensor, size: Shape, implicit: bool) -> Tensor:
    added = len(size) - self.dim()
    require(added >= 0, "shape {} cannot expand to fewer dims, got {}", self.shape, size, code="rank")
    sizes, strides = [1] * added + list(self.shape), [0] * added + list(self.stride())
    for dim in reversed(range(len(size))):
        if dim < added and self.dim():
            strides[dim] = sizes[dim + 1] * strides[dim + 1]
        if not expect(size[dim] >= 0):
            message = "only an existing dim may be -1, and none may be less, got {} for shape {}"
            require(dim >= added and size[dim] == -1, message, size, self.shape, code="negative-size")
        elif _is_repeated(sizes[dim], size[dim], strides[dim]):
            sizes[dim], strides[dim] = size[dim], 0
    return view(self, sizes, strides)


def _is_repeated(size: Int, wanted: Int, stride: Int) -> bool:
    """A size without a hint is required to be the wanted one, as in broadcasting."""
    if type(size) is int and size == 1:
        return (type(stride) is int and stride == 0) or bool(wanted != 1)
    if size is wanted or guard_if_true(size == wanted):
        return False
    if not guard_if_true(size == 1):
        if expect(size == wanted):
            return False
        require(size == 1, "only a size of 1 can expand, got {} and {}", size, wanted, code="size-mismatch")
    return bool(wanted != 1)


@composite("broadcast_to")
def broadcast_to(self: Tensor, size: Shape) -> Tensor:
    return aten.expand.default(self, size)


@composite("expand_as", mixes_devices=True)
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    return aten.expand.default(self, other.shape)


@composite("broadcast_tensors", mixes_devices=True)
def broadcast_tensors(tensors: tuple[Tensor, ...]) -> list[Tensor]:
    shape = broadcast_shapes((), *[each.shape for each in tensors])
    # Where the shapes turn out to be equal, expanding changes nothing, so no guard is needed.
    return [
        each if known(sym_equal(each.shape, shape)) else aten.expand.default(each, shape) for each in tensors
    ]


@composite("meshgrid", "meshgrid.indexing")
def meshgrid(tensors: tuple[Tensor, ...], indexing: str = "ij") -> list[Tensor]:
    require(len(tensors) > 0, "the list of tensors must not be empty")
    require(indexing in ("ij", "xy"), "indexing must be ij or xy, got {!r}", indexing)
    for each in tensors:
        require_rank(each, (0, 1), "each tensor")
        require_same_dtype(first=tensors[0], other=each)
    dims = list(range(len(tensors)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shape, ones = [tensors[dim].numel() for dim in dims], (1,) * len(dims)
    grids = [
        aten.expand.default(aten.view.default(tensors[source], replaced(ones, dim, -1)), shape)
        for dim, source in enumerate(dims)
    ]
    return [grids[dim] for dim in dims]


@rule("diagonal", tags=Tag.METADATA_ONLY)
def diagonal(self: Tensor, offset: Int, dim1: int, dim2: int) -> Tensor:
    require_min_rank(self, 2, "self")
    sizes, strides = self.shape, self.stride()
    rows, columns = wrap_dims((dim1, dim2), len(sizes))
    down, right = sym_max(-offset, 0), sym_max(offset, 0)
    length = sym_max(sym_min(sizes[rows] - down, sizes[columns] - right), 0)
    # An empty diagonal stays at self's offset.
    start = self.storage_offset() + sym_min(length, 1) * (down * strides[rows] + right * strides[columns])
    others = [dim for dim in range(len(sizes)) if dim not in (rows, columns)]
    step = strides[rows] + strides[columns]
    return view(
        self, [*(sizes[dim] for dim in others), length], [*(strides[dim] for dim in others), step], start
    )


@rule("unfold", tags=Tag.METADATA_ONLY)
def unfold(self: Tensor, dimension: int, size: Int, step: Int) -> Tensor:
    sizes, strides = self.shape, self.stride()
    dim = wrap_dim(dimension, len(sizes))
    length = sizes[dim] if sizes else 1
    message = "the window must be in [0, {}], got {}"
    require((size >= 0) & (size <= length), message, length, size, code="size-mismatch")
    require(step > 0, "step must be positive, got {}", step)
    if not sizes:
        return view(self, [size], [1])
    windows = replaced(sizes, dim, (length - size) // step + 1)
    return view(self, (*windows, size), (*replaced(strides, dim, step * strides[dim]), strides[dim]))


@rule("_conj", tags=Tag.METADATA_ONLY)
def lazy_conjugate(self: Tensor) -> Tensor:
    require(self.dtype.is_complex, "self must be complex, got {}", self.dtype, code="dtype")
    return view(self, self.shape, self.stride())


@composite("conj")
def conj(self: Tensor) -> Tensor:
    return aten._conj.default(self) if self.dtype.is_complex else self


@composite("linalg_diagonal")
def linalg_diagonal(self: Tensor, offset: Int, dim1: int, dim2: int) -> Tensor:
    return aten.diagonal.default(self, offset, dim1, dim2)
