"""Pooling whose arguments Python completes. Each function is written once, for 1, 2 and 3 spatial dims."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from symshape.api.table import HAND_WRITTEN
from symshape.dims import Int, product
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms.checks import require, require_min_rank
from symshape.ops.rules.resampling import scaled_size


def per_dim(value: Any, rank: int, name: str) -> list[Any]:
    """One value for each spatial dim, from a list of them or from one for all."""
    values = list(value) if isinstance(value, Sequence) else [value] * rank
    require(len(values) == rank, "{} must have {} items, got {}", name, rank, values, code="rank")
    require(not any(isinstance(each, Sequence) for each in values), "{} must hold numbers", name)
    return values


def _adaptive_sizes(input: Tensor, output_size: Any, rank: int) -> Any:
    """`None` keeps a size as it is."""
    if not isinstance(output_size, Sequence):
        return output_size
    require_min_rank(input, rank + 1, "input")
    pairs = zip(per_dim(output_size, rank, "output_size"), input.shape[-rank:])
    return [size if wanted is None else wanted for wanted, size in pairs]


def _adaptive_avg_pool(rank: int) -> Callable[..., Tensor]:
    def function(input: Tensor, output_size: Int | Sequence[Int | None]) -> Tensor:
        return getattr(aten, f"adaptive_avg_pool{rank}d")(input, _adaptive_sizes(input, output_size, rank))

    return function


def _adaptive_max_pool(rank: int) -> Callable[..., Any]:
    def function(input: Tensor, output_size: Int | Sequence[Int | None], return_indices: bool = False) -> Any:
        results = getattr(aten, f"adaptive_max_pool{rank}d")(input, _adaptive_sizes(input, output_size, rank))
        return results if return_indices else results[0]

    return function


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    def function(
        input: Tensor,
        kernel_size: int | Sequence[int],
        output_size: Int | Sequence[Int] | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        require_min_rank(input, rank + 1, "input")
        if output_size is None:
            require(output_ratio is not None, "output_size or output_ratio must be given")
            ratios = per_dim(output_ratio, rank, "output_ratio")
            output_size = [*map(scaled_size, input.shape[-rank:], ratios)]
        if _random_samples is None:
            sizes = [input.size(0) if input.dim() > rank + 1 else 1, input.size(-rank - 1), rank]
            _random_samples = aten.rand.default(sizes, dtype=input.dtype, device=input.device)
        results = getattr(aten, f"fractional_max_pool{rank}d")(
            input, kernel_size, output_size, _random_samples
        )
        return results if return_indices else results[0]

    return function


def _lp_pool(rank: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        norm_type: float,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        require(norm_type != 0, "norm_type must not be 0")
        window = per_dim(kernel_size, rank, "kernel_size"), () if stride is None else stride
        if math.isinf(norm_type):
            largest = getattr(aten, f"max_pool{rank}d")
            if norm_type > 0:
                return largest(input.abs(), *window, ceil_mode=ceil_mode)
            return -largest(-input.abs(), *window, ceil_mode=ceil_mode)
        means = getattr(aten, f"avg_pool{rank}d")(input**norm_type, *window, ceil_mode=ceil_mode)
        return (means.sign() * means.abs().relu() * product(window[0])) ** (1 / norm_type)

    return function


def _max_unpool(rank: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        indices: Tensor,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] | None = None,
        padding: int | Sequence[int] = 0,
        output_size: Sequence[Int] | None = None,
    ) -> Tensor:
        require_min_rank(input, rank + 1, "input")
        kernel, pads = per_dim(kernel_size, rank, "kernel_size"), per_dim(padding, rank, "padding")
        steps = kernel if stride is None else per_dim(stride, rank, "stride")
        sizes = [
            (n - 1) * step + k - 2 * pad for n, step, k, pad in zip(input.shape[-rank:], steps, kernel, pads)
        ]
        if output_size is not None:
            wanted = per_dim(
                output_size[2:] if len(output_size) == rank + 2 else output_size, rank, "output_size"
            )
            for size, given, step in zip(sizes, wanted, steps):
                is_near = (given > size - step) & (given < size + step)
                message = "output_size {} must be within a stride of {}"
                require(is_near, message, wanted, sizes, code="size-mismatch")
            sizes = wanted
        if rank == 1:
            columns = input.unsqueeze(-1), indices.unsqueeze(-1)
            return aten.max_unpool2d.default(*columns, [*sizes, 1]).squeeze(-1)
        if rank == 2:
            return aten.max_unpool2d.default(input, indices, sizes)
        return aten.max_unpool3d.default(input, indices, sizes, steps, pads)

    return function


for _make in (_adaptive_avg_pool, _adaptive_max_pool, _fractional_max_pool, _lp_pool, _max_unpool):
    for _rank in (2, 3) if _make is _fractional_max_pool else (1, 2, 3):
        HAND_WRITTEN[f"torch.nn.functional.{_make.__name__.lstrip('_')}{_rank}d"] = _make(_rank)
