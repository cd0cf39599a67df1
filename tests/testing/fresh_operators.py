"""A second set of custom operators, written after `check_custom_op` and in other styles."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tests.testing.custom_operators import Fault, hint, new_size

SAMPLES, RIGHT, FAULTS = {}, {}, {}


def operator(*sample, mutates=(), **keywords):
    def define(kernel):
        op = torch.library.custom_op(f"fresh::{kernel.__name__}", kernel, mutates_args=mutates)
        SAMPLES[op] = sample, keywords
        return op

    return define


def fakes(op, right, **faults):
    RIGHT[op] = right
    FAULTS.update({f"{op._name}-{name}": Fault(op, fake, "") for name, fake in faults.items()})


def require(*conditions):
    for each in conditions:
        torch._check(each)


@operator(torch.randn(2, 3, 16), torch.randn(3, 4), None, 2)
def causal_conv(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int = 1) -> Tensor:
    return F.conv1d(
        F.pad(x, (weight.shape[1] - 1, 0)), weight[:, None], bias, stride, groups=len(weight)
    ).contiguous()


def conv_fake(length=lambda n, s: (n + s - 1) // s, checks_channels=True):
    def fake(x, weight, bias, stride=1):
        require(not checks_channels or x.shape[-2] == weight.shape[0])
        return x.new_empty(*x.shape[:-1], length(x.shape[-1], stride))

    return fake


fakes(
    causal_conv,
    conv_fake(),
    floors=conv_fake(lambda n, s: n // s),
    halves=conv_fake(lambda n, s: (n + 1) // 2),
    unchecked=conv_fake(checks_channels=False),
)


def check_attention(q, k, v):
    require(q.dim() == k.dim() == v.dim() == 4, q.dtype == k.dtype == v.dtype, q.is_floating_point())
    require(k.shape[:3] == v.shape[:3], q.shape[0] == k.shape[0], q.shape[3] == k.shape[3], k.shape[1] > 0)
    require(q.shape[1] % k.shape[1] == 0)


@operator(*(torch.randn(2, heads, 8, 16, dtype=torch.bfloat16) for heads in (4, 2, 2)), causal=True)
def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> tuple[Tensor, Tensor]:
    check_attention(q, k, v)
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1).float() for each in (k, v))
    scores = q.float() @ k.transpose(2, 3)
    out = (scores.softmax(-1) @ v).to(q.dtype).transpose(1, 2).contiguous().transpose(1, 2)
    return out, F.pad(scores.logsumexp(-1), (0, -q.shape[2] % 32)).contiguous()


def attention_fake(
    length=lambda q, k: q.shape[2], width=lambda q, v: v.shape[3], rounded=lambda n: (n + 31) // 32 * 32
):
    def fake(q, k, v, causal=False):
        check_attention(q, k, v)
        out = q.new_empty(q.shape[0], q.shape[2], q.shape[1], width(q, v)).transpose(1, 2)
        return out, q.new_empty(*q.shape[:2], rounded(length(q, k)), dtype=torch.float32)

    return fake


fakes(
    attention,
    attention_fake(),
    key_length=attention_fake(length=lambda q, k: k.shape[2]),
    query_width=attention_fake(width=lambda q, v: q.shape[3]),
    one_tile_too_many=attention_fake(rounded=lambda n: (n // 32 + 1) * 32),
    pins=attention_fake(rounded=lambda n: len(range(0, n, 32)) * 32),
)


@operator(torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]), torch.tensor([0.9, 0.8, 0.7]), 0.5)
def nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    require(boxes.dim() == 2, boxes.shape[1] == 4, scores.shape == boxes.shape[:1])
    order, kept = scores.float().argsort(descending=True), []
    while len(order):
        kept.append(int(order[0]))
        order = order[1:][(boxes[order[1:]].float() - boxes[order[0]].float()).abs().sum(1) > threshold]
    return torch.tensor(kept, dtype=torch.int64)


def nms_fake(count):
    def fake(boxes, scores, threshold):
        require(boxes.dim() == 2, boxes.shape[1] == 4, scores.shape == boxes.shape[:1])
        return boxes.new_empty(count(boxes.shape[0]), dtype=torch.int64)

    return fake


fakes(
    nms,
    nms_fake(lambda n: new_size()),
    static=nms_fake(lambda n: n - 1),
    at_least_two=nms_fake(lambda n: new_size(min=2)),
    at_most_300=nms_fake(lambda n: new_size(max=300)),
    hint_as_bound=nms_fake(lambda n: new_size(max=max(hint(n), 3))),
)


@operator(torch.tensor([3, 1, 3, 2, 1]))
def unique_counts(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)
    return values, inverse.contiguous(), counts


def unique_fake(inverse=lambda x, n: x.shape, counts=lambda x: torch.int64):
    def fake(x):
        n = new_size()
        return x.new_empty(n), x.new_empty(inverse(x, n), dtype=torch.int64), x.new_empty(n, dtype=counts(x))

    return fake


fakes(
    unique_counts,
    unique_fake(),
    flat_inverse=unique_fake(inverse=lambda x, n: x.numel()),
    short_inverse=unique_fake(inverse=lambda x, n: (n,) if x.dim() == 1 else x.shape),
    counts_like_x=unique_fake(counts=lambda x: x.dtype),
)


@operator([torch.randn(2, 3), torch.randn(4, 3)], 0.0)
def pad_stack(xs: list[Tensor], value: float) -> Tensor:
    require(len(xs) > 0, *(x.dim() > 0 and x.shape[1:] == xs[0].shape[1:] for x in xs))
    return torch.nn.utils.rnn.pad_sequence(xs, batch_first=True, padding_value=value)


def stack_fake(longest, count=len):
    def fake(xs, value):
        require(len(xs) > 0, *(x.dim() > 0 and x.shape[1:] == xs[0].shape[1:] for x in xs))
        return xs[0].new_empty(count(xs), longest([x.shape[0] for x in xs]), *xs[0].shape[1:])

    return fake


fakes(
    pad_stack,
    stack_fake(max),
    last=stack_fake(lambda sizes: sizes[-1]),
    always_two=stack_fake(max, count=lambda xs: 2),
    longest_at_the_hints=stack_fake(lambda sizes: max(sizes, key=hint)),
)


@operator(torch.randn(4, 8), torch.randn(4, 8))
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    require(gate.shape == up.shape, gate.is_floating_point(), up.is_floating_point())
    return F.silu(gate) * up


def swiglu_fake(result):
    def fake(gate, up):
        require(gate.shape == up.shape, gate.is_floating_point(), up.is_floating_point())
        return result(gate, up, torch.promote_types(gate.dtype, up.dtype))

    return fake


fakes(
    swiglu,
    swiglu_fake(lambda gate, up, dtype: torch.empty_like(gate, dtype=dtype)),
    contiguous=swiglu_fake(lambda gate, up, dtype: gate.new_empty(gate.shape, dtype=dtype)),
    like_up=swiglu_fake(lambda gate, up, dtype: torch.empty_like(up, dtype=dtype)),
    no_promotion=swiglu_fake(lambda gate, up, dtype: torch.empty_like(gate)),
    same_strides=swiglu_fake(
        lambda gate, up, dtype: gate.new_empty_strided(gate.shape, gate.stride(), dtype=dtype)
    ),
)


@operator(torch.randn(1, 3, 8, 8), [2, 2])
def pool(x: Tensor, kernel: list[int], ceil: bool = False) -> Tensor:
    require(x.dim() == 4, len(kernel) == 2)
    return F.avg_pool2d(x, kernel, ceil_mode=ceil)


def pool_fake(order=(0, 1), heeds_ceil=True, keeps_format=True):
    def fake(x, kernel, ceil=False):
        require(x.dim() == 4, len(kernel) == 2)
        up = ceil and heeds_ceil
        sizes = [(n + (kernel[i] - 1) * up) // kernel[i] for n, i in zip(x.shape[2:], order)]
        require(*(size > 0 for size in sizes))
        layout = torch._prims_common.suggest_memory_format(x) if keeps_format else torch.contiguous_format
        return torch.empty(*x.shape[:2], *sizes, dtype=x.dtype, memory_format=layout)

    return fake


fakes(
    pool,
    pool_fake(),
    swaps=pool_fake(order=(1, 0)),
    ignores_ceil=pool_fake(heeds_ceil=False),
    loses_channels_last=pool_fake(keeps_format=False),
)


@operator(torch.randn(6, 4), torch.tensor([1, 3, 2]), torch.randn(3, 4, 5))
def grouped_mm(x: Tensor, counts: Tensor, weights: Tensor) -> Tensor:
    check_groups(x, counts, weights)
    return torch.cat([part @ weight for part, weight in zip(x.split(counts.tolist()), weights)])


def check_groups(x, counts, weights):
    require(
        x.dim() == 2, weights.dim() == 3, counts.shape == weights.shape[:1], x.shape[1] == weights.shape[1]
    )


def grouped_fake(shape):
    def fake(x, counts, weights):
        check_groups(x, counts, weights)
        return x.new_empty(shape(x, weights))

    return fake


fakes(
    grouped_mm,
    grouped_fake(lambda x, w: (x.shape[0], w.shape[2])),
    two_per_group=grouped_fake(lambda x, w: (2 * w.shape[0], w.shape[2])),
    capacity=grouped_fake(lambda x, w: (torch.sym_min(x.shape[0], 512 * w.shape[0]), w.shape[2])),
)


@operator(torch.rand(3, 64) > 0.5)
def pack_bits(mask: Tensor) -> Tensor:
    require(mask.dtype is torch.bool, mask.dim() > 0)
    padded = F.pad(mask, (0, -mask.shape[-1] % 8))
    bits = padded.reshape(*mask.shape[:-1], padded.shape[-1] // 8, 8)
    return (bits * 2 ** torch.arange(8)).sum(-1).to(torch.uint8).contiguous()


def bits_fake(shape):
    def fake(mask):
        require(mask.dtype is torch.bool, mask.dim() > 0)
        return mask.new_empty(shape(mask.shape[:-1], mask.shape[-1]), dtype=torch.uint8)

    return fake


fakes(
    pack_bits,
    bits_fake(lambda rest, n: (*rest, (n + 7) // 8)),
    floors=bits_fake(lambda rest, n: (*rest, n // 8)),
    flattens=bits_fake(lambda rest, n: (rest.numel(), (n + 7) // 8)),
    other_when_symbolic=bits_fake(lambda rest, n: (*rest, (n + 7) // 8 if isinstance(n, int) else n // 8)),
)
