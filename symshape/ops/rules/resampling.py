"""Images at other sizes and positions: upsampling, grid sampling, and folding into and out of columns."""

from typing import Any

from symshape.dims import Int, SymInt, product
from symshape.ops.mechanisms.checks import (
    require,
    require_equal,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
)
from symshape.ops.mechanisms.outputs import fresh, suggest_memory_format
from symshape.ops.mechanisms.scalars import NUMBERS, require_kind
from symshape.ops.mechanisms.windows import (
    require_at_least,
    require_length,
    rule_per_rank,
    window_count,
    window_span,
)
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import INT64_MAX, Shape, contiguous_format

_UPSAMPLINGS = {
    1: ("upsample_nearest1d", "_upsample_nearest_exact1d", "upsample_linear1d"),
    2: (
        "upsample_nearest2d",
        "_upsample_nearest_exact2d",
        "upsample_bilinear2d",
        "upsample_bicubic2d",
        "_upsample_bilinear2d_aa",
        "_upsample_bicubic2d_aa",
    ),
    3: ("upsample_nearest3d", "_upsample_nearest_exact3d", "upsample_trilinear3d"),
}
_BICUBIC = 2
_MAX_DENOMINATOR = 1024


def _upsampled_shape(rank: int, input_size: Shape, output_size: Shape) -> Shape:
    require(
        len(input_size) == rank + 2,
        "the input must have {} dims, got shape {}",
        rank + 2,
        input_size,
        code="rank",
    )
    require_length(output_size, rank, "output_size")
    require_at_least(output_size, 1, "output_size")
    require_at_least(input_size[2:], 1, "the input's spatial sizes")
    return (*input_size[:2], *output_size)


def scaled_size(size: Int, factor: float) -> Int:
    """`int(size * factor)` as floats compute it. A fraction serves where rounding cannot matter."""
    require(0 < factor < INT64_MAX, "scale factors must be positive and finite, got {}", factor)
    if isinstance(size, SymInt):
        from fractions import Fraction  # on first use, which keeps the package's import short

        exact, half_ulp = Fraction(float(factor)), Fraction(1, 2**54)
        ratio = exact.limit_denominator(_MAX_DENOMINATOR)
        # A factor just below its fraction can leave a whole product just below its integer.
        is_close = abs(exact - ratio) <= 4 * half_ulp * ratio
        if is_close and (exact >= ratio * (1 - half_ulp) or size % ratio.denominator != 0):
            return size * ratio.numerator // ratio.denominator
    return int(int(size) * factor)


def _register_upsampling(name: str, rank: int) -> None:
    @rule(name, tags=Tag.OTHER)
    def upsample(self: Tensor, output_size: Shape, *settings: object) -> Tensor:
        shape = _upsampled_shape(rank, self.shape, output_size)
        require_at_least(shape[1:2], 1, "the input's channels")
        return fresh(self, shape, None, suggest_memory_format(self))

    @composite(f"{name}.vec")
    def upsample_by_size_or_factors(input: Tensor, output_size: Shape | None, *rest: Any) -> Any:
        *align_corners, factors = rest
        require((output_size is None) != (factors is None), "give either output_size or scale_factors")
        require_rank(input, rank + 2, "input")
        if factors is not None:
            require_length(factors, rank, "scale_factors")
            output_size = tuple(map(scaled_size, input.shape[2:], factors))
        return getattr(aten, name).default(input, output_size, *align_corners, *(factors or ()))

    @rule(f"{name}_backward", tags=Tag.OTHER)
    def upsample_backward(
        grad_output: Tensor, output_size: Shape, input_size: Shape, *settings: object
    ) -> Tensor:
        require_shape(grad_output, _upsampled_shape(rank, input_size, output_size), "grad_output")
        keeps_format = "linear" in name or ("nearest" in name and rank == 2)
        return fresh(
            grad_output,
            input_size,
            None,
            suggest_memory_format(grad_output) if keeps_format else contiguous_format,
        )


for _rank, _names in _UPSAMPLINGS.items():
    for _name in _names:
        _register_upsampling(_name, _rank)


@rule_per_rank("grid_sampler_{}d", ranks=(2, 3), tags=Tag.OTHER)
def grid_sampler_kernel(
    rank: int, input: Tensor, grid: Tensor, interpolation_mode: Int, *settings: object
) -> Tensor:
    require_rank(input, rank + 2, "input")
    require_rank(grid, rank + 2, "grid")
    require_equal(input.shape[0], grid.shape[0], "the batch sizes of input and grid")
    require_equal(grid.shape[-1], rank, "grid's last size and the number of spatial dims")
    require_at_least(input.shape[2:], 1, "input's spatial sizes")
    require(rank == 2 or interpolation_mode != _BICUBIC, "bicubic interpolation needs 2 spatial dims, got 3")
    result = fresh(input, (*input.shape[:2], *grid.shape[1:-1]))
    if input.dtype is not grid.dtype and result.numel() != 0:
        require_same_dtype(input=input, grid=grid)
    return result


@rule_per_rank("grid_sampler_{}d_backward", ranks=(2, 3), tags=Tag.OTHER)
def grid_sampler_backward(
    rank: int, grad_output: Tensor, input: Tensor, grid: Tensor, *rest: Any
) -> tuple[Tensor | None, Tensor]:
    output_mask = rest[-1]
    require_length(output_mask, 2, "output_mask")
    require_rank(grad_output, grid_sampler_kernel(rank, input, grid, *rest).dim(), "grad_output")
    require_same_dtype(grad_output=grad_output, input=input)
    return fresh(input) if output_mask[0] else None, fresh(grid)


@composite("grid_sampler")
def grid_sampler(input: Tensor, *rest: Any) -> Tensor:
    return (aten.grid_sampler_2d if input.dim() == 4 else aten.grid_sampler_3d).default(input, *rest)


def _grid_shape(size: Shape) -> Shape:
    require(len(size) in (4, 5), "size must have 4 or 5 values, got {}", size, code="rank")
    with trusted():
        require_at_least(size[2:], 1, "the spatial sizes")
    return (size[0], *size[2:], len(size) - 2)


@rule("affine_grid_generator", tags=Tag.OTHER)
def affine_grid(theta: Tensor, size: Shape, align_corners: bool) -> Tensor:
    shape = _grid_shape(size)
    require_kind(theta.dtype, NUMBERS, "theta")
    require_shape(theta, (size[0], shape[-1], shape[-1] + 1), "theta")
    return fresh(theta, shape)


@rule("affine_grid_generator_backward", tags=Tag.OTHER)
def affine_grid_backward(grad: Tensor, size: Shape, align_corners: bool) -> Tensor:
    require_kind(grad.dtype, NUMBERS, "grad")
    require_shape(grad, _grid_shape(size), "grad")
    return aten.transpose.int(fresh(grad, (size[0], grad.shape[-1] + 1, grad.shape[-1])), 1, 2)


def _block_count(image: Shape, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Int:
    for name, values in (
        ("kernel_size", kernel_size),
        ("dilation", dilation),
        ("padding", padding),
        ("stride", stride),
    ):
        require_length(values, 2, name)
        require_at_least(values, 0 if name == "padding" else 1, name)
    settings = zip(image, map(window_span, kernel_size, dilation), padding, stride)
    return product(window_count(size, 2 * pad - span, step) for size, span, pad, step in settings)


@rule("im2col", tags=Tag.OTHER)
def im2col(self: Tensor, kernel_size: Shape, *window: Shape) -> Tensor:
    require_rank(self, (3, 4), "self")
    require_at_least(self.shape[-3:], 1, "self's last three sizes")
    blocks = _block_count(self.shape[-2:], kernel_size, *window)
    return fresh(self, (*self.shape[:-3], self.shape[-3] * product(kernel_size), blocks))


@rule("col2im", tags=Tag.OTHER)
def col2im(self: Tensor, output_size: Shape, kernel_size: Shape, *window: Shape) -> Tensor:
    require_rank(self, (2, 3), "self")
    require_at_least(self.shape[-2:], 1, "self's last two sizes")
    require_length(output_size, 2, "output_size")
    require_at_least(output_size, 1, "output_size")
    *batch, values, blocks = self.shape
    require_equal(
        blocks, _block_count(output_size, kernel_size, *window), "self's last size and the number of blocks"
    )
    area = product(kernel_size)
    require(
        values % area == 0,
        "self's rows must be a multiple of the kernel's area {}, got {}",
        area,
        values,
        code="size-mismatch",
    )
    return fresh(self, (*batch, values // area, *output_size))
