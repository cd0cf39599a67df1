"""Copies in which elements are moved, repeated or zeroed."""

from symshape.dims import Int, sym_equal
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    require,
    require_min_rank,
    require_rank,
    require_shape,
    unmodelled,
    wrap_dim,
    wrap_dims,
)
from symshape.ops.mechanisms.outputs import (
    common_memory_format,
    fresh,
    fresh_like,
    suggest_memory_format,
    view,
)
from symshape.ops.mechanisms.scalars import Scalar, require_fits
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import (
    MemoryFormat,
    Shape,
    channels_last_3d,
    checked_sizes,
    contiguous_format,
    contiguous_strides,
    has_contiguous_strides,
)


@rule("flip", tags=Tag.COPY)
def flip(self: Tensor, dims: tuple[int, ...]) -> Tensor:
    wrap_dims(dims, self.dim())
    return fresh_like(self)


@composite("flipud")
def flip_rows(self: Tensor) -> Tensor:
    require_min_rank(self, 1, "self")
    return aten.flip.default(self, (0,))


@composite("fliplr")
def flip_columns(self: Tensor) -> Tensor:
    return aten.flip.default(self, (1,))


@composite("rot90")
def rot90(self: Tensor, k: Int, dims: tuple[int, ...]) -> Tensor:
    require_length(dims, 2, "dims")
    first, second = wrap_dims(dims, self.dim())
    if k % 4 == 0:
        return aten.clone.default(self, memory_format=contiguous_format)
    if k % 4 == 2:
        return aten.flip.default(self, dims)
    return aten.transpose_.default(aten.flip.default(self, (second if k % 4 == 1 else first,)), first, second)


@rule("roll", tags=Tag.COPY)
def roll(self: Tensor, shifts: Shape, dims: tuple[int, ...]) -> Tensor:
    message = "there must be one shift for each dim, or one and no dims, got {} and {}"
    require(len(shifts) == (len(dims) or 1), message, shifts, dims)
    if not dims and self.dim() != 1:
        return fresh(self)
    for shift, dim in zip(shifts, dims or (0,)):
        self = _rolled(self, shift, dim)
    return self


def _rolled(self: Tensor, shift: Int, dim: int) -> Tensor:
    """PyTorch joins the two parts with `cat`, whose format depends on both. One may be empty."""
    if -self.dim() <= dim < self.dim() and has_contiguous_strides(self.shape, self.stride()):
        return fresh(self)
    if self.numel() == 0:
        return fresh_like(self) if backends.rearranges_into_channels_last(self) else fresh(self)
    require_min_rank(self, 1, "self")
    size = self.shape[wrap_dim(dim, self.dim())]
    if self.dim() not in (4, 5) or not backends.rearranges_into_channels_last(self):
        return fresh(self)
    cut = (size - shift) % size
    parts = [aten.slice.Tensor(self, dim, cut, size), aten.slice.Tensor(self, dim, 0, cut)]
    return fresh(self, memory_format=common_memory_format(parts))


@rule("repeat", tags=Tag.COPY)
def repeat(self: Tensor, repeats: Shape) -> Tensor:
    added = len(repeats) - self.dim()
    require(added >= 0, "each dim of shape {} needs a count, got {}", self.shape, repeats, code="rank")
    return fresh(self, checked_sizes(size * count for size, count in zip((1,) * added + self.shape, repeats)))


@composite("tile")
def tile(self: Tensor, dims: Shape) -> Tensor:
    return aten.repeat.default(self, (1,) * (self.dim() - len(dims)) + dims)


@rule("tril", "tril_", "tril.out", "triu", "triu_", "triu.out", tags=Tag.COPY)
def triangle(self: Tensor, diagonal: Int) -> Tensor:
    require_min_rank(self, 2, "self")
    return fresh(self)


@rule("diag_embed", tags=Tag.COPY)
def diag_embed(self: Tensor, offset: Int, dim1: int, dim2: int) -> Tensor:
    require_min_rank(self, 1, "self")
    *sizes, length = self.shape
    for dim in sorted(wrap_dims((dim1, dim2), self.dim() + 1)):
        sizes.insert(dim, length + abs(offset))
    return fresh(self, sizes)


@composite("diag")
def diag(self: Tensor, diagonal: Int) -> Tensor:
    require_rank(self, (1, 2), "self")
    return (aten.diag_embed if self.dim() == 1 else aten.diagonal_copy).default(self, diagonal)


@composite("diagflat")
def diagflat(self: Tensor, offset: Int) -> Tensor:
    return aten.diag.default(aten.view.default(aten.contiguous.default(self), (-1,)), offset)


@rule("fill_diagonal_", tags=Tag.COPY)
def fill_diagonal(self: Tensor, fill_value: Scalar, wrap: bool) -> Tensor:
    require_min_rank(self, 2, "self")
    if self.dim() > 2:
        require_shape(self, self.shape[:1] * self.dim(), "self")
    elif wrap and self.shape[0] > self.shape[1] + 1 and not sym_equal(self.stride(), (self.shape[1], 1)):
        unmodelled("wrapping round a matrix that is not contiguous")
    require_fits(fill_value, self.dtype, "fill_value")
    return self


@rule("channel_shuffle", tags=Tag.COPY)
def channel_shuffle(self: Tensor, groups: Int) -> Tensor:
    require_min_rank(self, 3, "self")
    require(groups > 0, "groups must be positive, got {}", groups)
    require(self.shape[1] % groups == 0, "groups must divide the {} channels, got {}", self.shape[1], groups)
    if self.numel() == 0:
        return aten.alias.default(self)
    if (
        backends.skips_idle_shuffle(self)
        and ((groups == 1) | (groups == self.shape[1])) & self.is_contiguous()
    ):
        return view(self, self.shape, contiguous_strides(self.shape))
    return fresh(self, memory_format=_shuffled_format(self))


@rule("pixel_shuffle", tags=Tag.COPY)
def pixel_shuffle(self: Tensor, factor: int) -> Tensor:
    *batch, channels, height, width = _image_shape(self, factor)
    message = "the channels must be a multiple of the factor's square, got {} and {}"
    require(channels % factor**2 == 0, message, channels, factor**2, code="size-mismatch")
    shape = (*batch, channels // factor**2, height * factor, width * factor)
    return fresh(self, shape, memory_format=_image_format(self))


@rule("pixel_unshuffle", tags=Tag.COPY)
def pixel_unshuffle(self: Tensor, factor: int) -> Tensor:
    *batch, channels, height, width = _image_shape(self, factor)
    message = "height and width must be multiples of {}, got {} and {}"
    require(
        (height % factor == 0) & (width % factor == 0), message, factor, height, width, code="size-mismatch"
    )
    if backends.rearranges_into_channels_last(self) and self.numel() == 0:
        return fresh_like(self)
    shape = (*batch, channels * factor**2, height // factor, width // factor)
    return fresh(self, shape, memory_format=_image_format(self))


def _shuffled_format(self: Tensor) -> MemoryFormat:
    return suggest_memory_format(self) if backends.rearranges_into_channels_last(self) else contiguous_format


def _image_format(self: Tensor) -> MemoryFormat:
    suggested = _shuffled_format(self)
    message = "strides must not be in {} order, got {}"
    require(suggested is not channels_last_3d, message, suggested, self.stride(), code="memory-format")
    return suggested


def _image_shape(self: Tensor, factor: int) -> Shape:
    require_min_rank(self, 3, "self")
    require(factor > 0, "the factor must be positive, got {}", factor)
    return self.shape
