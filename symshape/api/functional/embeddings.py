"""Look-ups in a table of vectors, or of experts' matrices."""

from __future__ import annotations

from symshape.api.arguments import choice
from symshape.api.table import functional
from symshape.dims import Int
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.checks import require, require_rank, require_shape
from symshape.tensor import DType


@functional
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    padding_row: Int = -1
    if padding_idx is not None:
        rows = weight.size(0)
        is_a_row = padding_idx == 0 or (padding_idx >= -rows) & (padding_idx < rows)
        require(is_a_row, "padding_idx {} must be within {} rows", padding_idx, rows, code="index-range")
        padding_row = padding_idx + rows if padding_idx < 0 else padding_idx
    if max_norm is not None:
        input = input.contiguous()
        aten.embedding_renorm_.default(weight.detach(), input, max_norm, norm_type)
    return aten.embedding.default(weight, input, padding_row, scale_grad_by_freq, sparse)


@functional
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    mode_code = choice("mode", mode, ("sum", "mean", "max"))
    require(mode != "max" or not (scale_grad_by_freq or sparse), "mode max has no sparse or scaled gradient")
    require_rank(input, 2 if offsets is None else 1, "input with offsets" if offsets is not None else "input")
    if per_sample_weights is not None:
        require(mode == "sum", "per_sample_weights needs mode sum, got {}", mode)
        require_shape(per_sample_weights, input.shape, "per_sample_weights")
    if offsets is None:  # each row is a bag
        offsets = aten.arange(0, input.numel(), input.size(1), dtype=input.dtype, device=input.device)
        input, include_last_offset = input.reshape(-1), False
        per_sample_weights = None if per_sample_weights is None else per_sample_weights.reshape(-1)
    if max_norm is not None:
        aten.embedding_renorm_.default(weight.detach(), input, max_norm, norm_type)
    options = scale_grad_by_freq, mode_code, sparse, per_sample_weights, include_last_offset, padding_idx
    return aten.embedding_bag.padding_idx(weight, input, offsets, *options)[0]


@functional
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    return aten._grouped_mm.default(mat_a, mat_b, offs, bias, out_dtype)
