"""Sequences of different lengths, stored step by step without padding."""

from symshape.devices import CPU
from symshape.dims import Int, sym_min
from symshape.ops.mechanisms.checks import (
    require,
    require_dtype,
    require_min_rank,
    require_rank,
    require_shape,
)
from symshape.ops.mechanisms.data import read_from
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import Scalar, require_fits
from symshape.ops.namespace import aten
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, checked_sizes


def require_counts(counts: Tensor, total: Int, name: str) -> None:
    """Each count is at least 1, and together they are at most `total`."""
    require_rank(counts, 1, name)
    require_dtype(counts, DType.int64, name)
    require(counts.device == CPU, "{} must be on the CPU, got {}", name, counts.device, code="device")
    count = counts.shape[0]
    require((count > 0) & (count <= total), "{} must have 1 to {} values, got {}", name, total, count)


@rule("_pack_padded_sequence", pure=False, mixes_devices=True, tags=Tag.COPY)
def pack(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    require_min_rank(input, 2, "input")
    require(input.numel() > 0, "input must not be empty, got shape {}", input.shape)
    batch, steps = input.shape[:2] if batch_first else input.shape[1::-1]
    require_counts(lengths, batch * steps, "lengths")
    require_shape(lengths, (batch,), "lengths")
    rows, longest = read_from(lengths, batch, batch * steps), read_from(lengths, 1, steps)
    return fresh(input, (rows, *input.shape[2:])), fresh(lengths, (longest,))


@rule("_pack_padded_sequence_backward", mixes_devices=True, tags=Tag.COPY)
def pack_backward(grad: Tensor, input_size: Shape, batch_sizes: Tensor, batch_first: bool) -> Tensor:
    require(len(input_size) >= 2, "input_size must have at least 2 values, got {}", input_size, code="rank")
    require_min_rank(grad, 1, "grad")
    require_shape(grad, (grad.shape[0], *input_size[2:]), "grad")
    batch, steps = checked_sizes(input_size[:2] if batch_first else input_size[1::-1])
    require_counts(batch_sizes, sym_min(grad.shape[0], steps), "batch_sizes")
    return _padded(grad, steps, batch, batch_first)


@rule("_pad_packed_sequence", pure=False, mixes_devices=True, tags=Tag.COPY)
def unpack(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, value: Scalar, total_length: Int
) -> tuple[Tensor, Tensor]:
    require_min_rank(data, 1, "data")
    require_fits(value, data.dtype, "padding_value")
    require_counts(batch_sizes, data.shape[0], "batch_sizes")
    steps = total_length if total_length > 0 else batch_sizes.shape[0]
    require(
        steps >= batch_sizes.shape[0],
        "total_length must cover the {} steps, got {}",
        batch_sizes.shape[0],
        steps,
    )
    batch = read_from(batch_sizes, 1, data.shape[0])
    return _padded(data, steps, batch, batch_first), fresh(batch_sizes, (batch,))


def _padded(data: Tensor, steps: Int, batch: Int, batch_first: bool) -> Tensor:
    result = fresh(data, (steps, batch, *data.shape[1:]))
    return aten.transpose.int(result, 0, 1) if batch_first else result
