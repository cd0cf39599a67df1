"""Resizing and sampling of images."""

from __future__ import annotations

from collections.abc import Sequence

from symshape.api.arguments import choice
from symshape.api.functional.pooling import per_dim
from symshape.api.table import functional
from symshape.dims import Int, sym_all
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.checks import require, require_rank
from symshape.ops.rules.resampling import scaled_size

# By mode: the operator's name, less its count of dims, and the ranks of input that it takes.
_MODES = {
    "nearest": ("upsample_nearest", (3, 4, 5)),
    "nearest-exact": ("_upsample_nearest_exact", (3, 4, 5)),
    "area": ("adaptive_avg_pool", (3, 4, 5)),
    "linear": ("upsample_linear", (3,)),
    "bilinear": ("upsample_bilinear", (4,)),
    "bicubic": ("upsample_bicubic", (4,)),
    "lanczos": ("upsample_lanczos", (4,)),
    "trilinear": ("upsample_trilinear", (5,)),
}


@functional
def interpolate(
    input: Tensor,
    size: Int | Sequence[Int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    choice("mode", mode, list(_MODES))
    stem, ranks = _MODES[mode]
    require_rank(input, ranks, f"input for mode {mode}")
    rank, has_corners = input.dim() - 2, len(ranks) == 1
    require((size is None) != (scale_factor is None), "one of size and scale_factor must be given")
    require(size is None or not recompute_scale_factor, "recompute_scale_factor needs a scale_factor")
    require(has_corners or align_corners is None, "mode {} takes no align_corners", mode)
    require(ranks == (4,) or not antialias, "mode {} takes no antialias", mode)
    require(
        mode != "lanczos" or (antialias and not align_corners),
        "lanczos needs antialias, and no align_corners",
    )
    sizes = None if size is None else per_dim(size, rank, "size")
    scales = None if scale_factor is None else per_dim(scale_factor, rank, "scale_factor")
    if scales is not None and (recompute_scale_factor or mode == "area"):
        sizes, scales = [*map(scaled_size, input.shape[2:], scales)], None
    packet = getattr(aten, f"_{stem}{rank}d_aa" if antialias else f"{stem}{rank}d")
    if mode == "area":
        return packet(input, sizes)
    return (
        packet.vec(input, sizes, bool(align_corners), scales)
        if has_corners
        else packet.vec(input, sizes, scales)
    )


@functional
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    interpolation = choice("mode", mode, ("bilinear", "nearest", "bicubic"))
    padding = choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    return aten.grid_sampler.default(input, grid, interpolation, padding, bool(align_corners))


@functional
def affine_grid(theta: Tensor, size: Sequence[Int], align_corners: bool | None = None) -> Tensor:
    require(theta.dtype.is_floating_point, "theta must be floating, got {}", theta.dtype, code="dtype")
    require(sym_all(each > 0 for each in size), "every size must be positive, got {}", list(size))
    return aten.affine_grid_generator.default(theta, size, bool(align_corners))
