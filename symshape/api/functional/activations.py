"""Activations and channel dropout."""

from __future__ import annotations

from symshape.api.table import functional
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.checks import require, require_rank
from symshape.tensor import DType, contiguous_format


def _softmax_dim(input: Tensor) -> int:
    """Without a dim, PyTorch picks one by the rank."""
    return int(input.dim() not in (0, 1, 3))


@functional
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    return aten.softmax.int(input, dim if dim is not None else _softmax_dim(input), dtype)


@functional
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    return aten.log_softmax.int(input, dim if dim is not None else _softmax_dim(input), dtype)


@functional
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    return softmax(-input, dim, dtype=dtype)


@functional
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    noise = -aten.empty_like.default(logits, memory_format=contiguous_format).exponential_().log()
    soft = ((logits + noise) / tau).softmax(dim)
    if not hard:
        return soft
    winners = soft.max(dim, keepdim=True).indices
    one_hot = aten.zeros_like.default(logits, memory_format=contiguous_format).scatter_(dim, winners, 1.0)
    return one_hot - soft.detach() + soft


@functional
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    require(min_val <= max_val, "min_val {} must not be above max_val {}", min_val, max_val)
    return (aten.hardtanh_ if inplace else aten.hardtanh).default(input, min_val, max_val)


@functional
def softsign(input: Tensor) -> Tensor:
    return input / (input.abs() + 1)


@functional
def tanhshrink(input: Tensor) -> Tensor:
    return input - input.tanh()


@functional
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    require_rank(input, (2, 3), "input")
    return _drop_channels(input, p, training, inplace, is_batched=input.dim() == 3)


@functional
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(input, p, training, inplace, is_batched=input.dim() == 5)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, is_batched: bool) -> Tensor:
    add_batch, drop, remove_batch = (
        getattr(aten, name + "_" * bool(inplace)) for name in ("unsqueeze", "feature_dropout", "squeeze")
    )
    return drop(input, p, training) if is_batched else remove_batch(drop(add_batch(input, 0), p, training), 0)
