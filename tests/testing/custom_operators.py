"""Custom operators as people write them, each with a right fake kernel and some planted faults."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

SAMPLES, RIGHT, FAULTS = {}, {}, {}


class Fault(NamedTuple):
    op: object
    fake: object
    verdict: str


def operator(*sample, mutates=(), **keywords):
    def define(kernel):
        op = torch.library.custom_op(f"planted::{kernel.__name__}", kernel, mutates_args=mutates)
        SAMPLES[op] = sample, keywords
        return op

    return define


def right(op):
    return lambda fake: RIGHT.setdefault(op, fake)


def fault(op, verdict):
    return lambda fake: FAULTS.setdefault(f"{op._name}-{fake.__name__}", Fault(op, fake, verdict))


def new_size(**bounds):
    return torch.library.get_ctx().new_dynamic_size(**bounds)


def hint(size):
    return size.node.hint if isinstance(size, torch.SymInt) else size


def check_rope(q, cos, sin):
    torch._check(q.dim() == 4 and cos.dim() == 2)
    torch._check(cos.shape == sin.shape)
    torch._check(cos.shape[0] == q.shape[1])
    torch._check(2 * cos.shape[1] == q.shape[3])


@operator(torch.randn(2, 5, 3, 8), torch.randn(5, 4), torch.randn(5, 4))
def rope(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    check_rope(q, cos, sin)
    a, b, cos, sin = q[..., : cos.shape[1]], q[..., cos.shape[1] :], cos[:, None], sin[:, None]
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).to(q.dtype).contiguous()


@right(rope)
def rope_fake(q, cos, sin):
    check_rope(q, cos, sin)
    return q.new_empty(q.shape)


@fault(rope, "strides")
def keeps_the_layout(q, cos, sin):
    check_rope(q, cos, sin)
    return torch.empty_like(q)


@fault(rope, "dtype")
def promotes(q, cos, sin):
    return rope_fake(q, cos, sin).to(torch.result_type(q, cos))


@fault(rope, "accepts a call")
def forgets_the_length(q, cos, sin):
    return rope_fake(
        q, *[each.new_empty(q.shape[1], each.shape[1]) for each in (cos, sin) if each.dim() == 2]
    )


@fault(rope, "specialization")
def fixes_the_length(q, cos, sin):
    check_rope(q, cos, sin)
    return q.new_empty(q.shape[0], int(q.shape[1]), *q.shape[2:])


@operator(torch.randn(4, 6), torch.randn(6))
def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> tuple[Tensor, Tensor]:
    torch._check(x.is_floating_point() and x.dim() > 0 and weight.shape == x.shape[-1:])
    rstd = (x.float().pow(2).mean(-1) + eps).rsqrt()
    return (x * rstd[..., None] * weight).to(x.dtype).contiguous(), rstd.contiguous()


@right(rms_norm)
def rms_norm_fake(x, weight, eps=1e-6):
    torch._check(x.is_floating_point() and x.dim() > 0 and weight.shape == x.shape[-1:])
    return x.new_empty(x.shape), x.new_empty(x.shape[:-1], dtype=torch.float32)


@fault(rms_norm, "dtype")
def statistics_in_the_inputs_dtype(x, weight, eps=1e-6):
    return rms_norm_fake(x, weight)[0], x.new_empty(x.shape[:-1])


@fault(rms_norm, "sizes")
def assumes_two_dims(x, weight, eps=1e-6):
    return rms_norm_fake(x, weight)[0], x.new_empty(x.shape[0], dtype=torch.float32)


@fault(rms_norm, "aliasing")
def returns_a_contiguous_input(x, weight, eps=1e-6):
    out, rstd = rms_norm_fake(x, weight)
    return (x.view(x.shape) if x.is_contiguous() and x.dtype is torch.float16 else out), rstd


@operator(torch.randn(4, 256), block=64)
def quantize(x: Tensor, *, block: int) -> tuple[Tensor, Tensor]:
    torch._check(x.dim() == 2 and block > 0)
    count = -(-x.shape[1] // block)
    padded = torch.nn.functional.pad(x.float(), (0, count * block - x.shape[1]))
    scales = padded.reshape(x.shape[0], count, block).abs().amax(-1)
    return x.new_zeros(x.shape, dtype=torch.int8), scales.contiguous()


def quantized(x, block, count):
    torch._check(x.dim() == 2 and block > 0)
    scales = x.new_empty(x.shape[0], count(x.shape[1]), dtype=torch.float32)
    return x.new_empty(x.shape, dtype=torch.int8), scales


@right(quantize)
def quantize_fake(x, *, block):
    return quantized(x, block, lambda n: math.ceil(n / block))


@fault(quantize, "sizes")
def rounds_down(x, *, block):
    return quantized(x, block, lambda n: n // block)


@fault(quantize, "sizes")
def has_a_block_for_no_elements(x, *, block):
    return quantized(x, block, lambda n: (n - 1) // block + 1 if n else 1)


@fault(quantize, "sizes on symbolic sizes")
def reads_the_hint(x, *, block):
    return quantized(x, block, lambda n: -(-hint(n) // block))


@operator(torch.randn(3, 16), torch.zeros(5, 8, dtype=torch.uint8), torch.randn(5))
def int4_linear(x: Tensor, packed: Tensor, scales: Tensor, bias: Tensor | None = None) -> Tensor:
    check_linear(x, packed, scales, bias)
    weight = torch.cat([packed & 15, packed >> 4], 1) * scales.float()[:, None]
    out = (x.float() @ weight.t() + (0 if bias is None else bias)).to(x.dtype)
    return out.contiguous() if len(x) <= 128 else out.t().contiguous().t()


def check_linear(x, packed, scales, bias):
    torch._check(x.dim() == packed.dim() == 2 and packed.dtype is torch.uint8)
    torch._check(x.shape[1] == 2 * packed.shape[1])
    torch._check(scales.shape == packed.shape[:1] and (bias is None or bias.shape == scales.shape))


@right(int4_linear)
def int4_linear_fake(x, packed, scales, bias=None):
    check_linear(x, packed, scales, bias)
    rows, columns = x.shape[0], packed.shape[0]
    return x.new_empty(rows, columns) if rows <= 128 else x.new_empty(columns, rows).t()


@fault(int4_linear, "strides")
def misses_the_path_for_many_rows(x, packed, scales, bias=None):
    return int4_linear_fake(x, packed, scales, bias).contiguous()


@fault(int4_linear, "dtype")
def takes_the_dtype_of_the_bias(x, packed, scales, bias=None):
    return int4_linear_fake(x, packed, scales, bias).to((x if bias is None else bias).dtype)


@fault(int4_linear, "rejection")
def refuses_an_empty_batch(x, packed, scales, bias=None):
    torch._check(x.shape[0] > 0)
    return int4_linear_fake(x, packed, scales, bias)


@operator(torch.randn(6, 3), torch.tensor([True, False, True, True, False, False]))
def keep_rows(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    torch._check(mask.dtype is torch.bool and x.dim() > 0 and mask.shape == x.shape[:1])
    return x[mask].contiguous(), mask.nonzero().flatten().clone(memory_format=torch.contiguous_format)


def kept(x, mask, count):
    torch._check(mask.dtype is torch.bool and x.dim() > 0 and mask.shape == x.shape[:1])
    return x.new_empty(count, *x.shape[1:]), x.new_empty(count, dtype=torch.int64)


@right(keep_rows)
def keep_rows_fake(x, mask):
    count = new_size()
    torch._check(count <= x.shape[0])
    return kept(x, mask, count)


@fault(keep_rows, "sizes")
def is_static(x, mask):
    return kept(x, mask, x.shape[0] // 2)


@fault(keep_rows, "bounds")
def keeps_at_least_one(x, mask):
    return kept(x, mask, new_size(min=1))


@fault(keep_rows, "bounds")
def keeps_at_most_200(x, mask):
    return kept(x, mask, new_size(max=200))


@fault(keep_rows, "bounds")
def never_keeps_all(x, mask):
    count = new_size()
    torch._check(count < torch.sym_max(x.shape[0], 1))
    return kept(x, mask, count)


@operator(torch.randn(7, 4), torch.tensor([0, 2, 3, 7]), "sum")
def segment_pool(x: Tensor, offsets: Tensor, mode: str) -> Tensor:
    check_segments(x, offsets, mode)
    if offsets[0] != 0 or offsets[-1] != len(x):
        raise ValueError("the offsets must run from 0 to the number of rows")
    sums = torch.cat([x.new_zeros(1, x.shape[1]), x.cumsum(0).to(x.dtype)])[offsets].diff(dim=0)
    return (sums if mode == "sum" else sums.float() / offsets.diff()[:, None]).contiguous()


def check_segments(x, offsets, mode):
    assert x.dim() == 2 and offsets.dim() == 1 and offsets.dtype is torch.int64
    assert offsets.shape[0] > 0 and mode in ("sum", "mean")


@right(segment_pool)
def segment_pool_fake(x, offsets, mode):
    check_segments(x, offsets, mode)
    return x.new_empty(offsets.shape[0] - 1, x.shape[1], dtype=x.dtype if mode == "sum" else torch.float32)


@fault(segment_pool, "dtype")
def ignores_the_mode(x, offsets, mode):
    return segment_pool_fake(x, offsets, mode).to(x.dtype)


@fault(segment_pool, "sizes")
def has_no_more_segments_than_rows(x, offsets, mode):
    return segment_pool_fake(x, offsets, mode)[: x.shape[0]]


@operator(torch.randn(10, 4), torch.tensor([[1, 9, 3], [0, 0, 7]]))
def lookup(table: Tensor, ids: Tensor) -> Tensor:
    return torch.nn.functional.embedding(ids, table)


@right(lookup)
def lookup_fake(table, ids):
    return table.new_empty(*ids.shape, table.shape[1])


@fault(lookup, "sizes")
def squeezes(table, ids):
    return lookup_fake(table, ids).squeeze(0)


@fault(lookup, "rejection")
def refuses_int32(table, ids):
    torch._check(ids.dtype is torch.int64)
    return lookup_fake(table, ids)


@operator(torch.randn(3, 8), 2)
def top(x: Tensor, k: int, dim: int = -1) -> tuple[Tensor, Tensor]:
    values, indices = x.topk(k, dim)
    return values.contiguous(), indices.contiguous()


@right(top)
def top_fake(x, k, dim=-1):
    shape = list(x.shape)
    if shape:
        torch._check(0 <= k <= shape[dim])
        shape[dim] = k
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


@fault(top, "sizes")
def ignores_the_dim(x, k, dim=-1):
    return tuple(each.transpose(dim, -1).contiguous() for each in top_fake(x, k, dim))


@fault(top, "accepts a call")
def takes_more_than_there_are(x, k, dim=-1):
    shape = list(x.shape)
    if shape:
        shape[dim] = k
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


@operator(torch.randn(2, 5, 24), 4)
def split_heads(qkv: Tensor, heads: int) -> list[Tensor]:
    torch._check(qkv.dim() == 3 and heads > 0 and qkv.shape[2] % (3 * heads) == 0)
    parts = qkv.unflatten(2, (3, heads, qkv.shape[2] // (3 * heads))).permute(2, 0, 3, 1, 4)
    return [part.clone(memory_format=torch.contiguous_format) for part in parts]


@right(split_heads)
def split_heads_fake(qkv, heads):
    torch._check(qkv.dim() == 3 and heads > 0 and qkv.shape[2] % (3 * heads) == 0)
    return [qkv.new_empty(qkv.shape[0], heads, qkv.shape[1], qkv.shape[2] // (3 * heads)) for _ in range(3)]


@fault(split_heads, "aliasing")
def returns_one_tensor_three_times(qkv, heads):
    return split_heads_fake(qkv, heads)[:1] * 3


@fault(split_heads, "sizes")
def assumes_a_width_of_2(qkv, heads):
    return [each.new_empty(*each.shape[:3], 2) for each in split_heads_fake(qkv, heads)]


@fault(split_heads, "rejection on symbolic sizes")
def looks_a_size_up(qkv, heads):
    _tile = {64: 4}.get(qkv.shape[1], 1)
    return split_heads_fake(qkv, heads)


@operator(torch.zeros(9, 4), torch.tensor([1, 8]), torch.randn(2, 4), mutates=["cache"])
def write_cache(cache: Tensor, positions: Tensor, rows: Tensor) -> None:
    write_cache_fake(cache, positions, rows)
    cache[positions] = rows


@right(write_cache)
def write_cache_fake(cache, positions, rows):
    torch._check(positions.dim() == 1 and positions.dtype is torch.int64 and cache.dtype is rows.dtype)
    torch._check(cache.dim() > 0 and rows.shape == (positions.shape[0], *cache.shape[1:]))


@fault(write_cache, "accepts a call")
def forgets_the_dtype(cache, positions, rows):
    write_cache_fake(cache, positions, rows.to(cache.dtype))
