"""Each spelling is run on symshape and on PyTorch, and must give the same metadata by the same calls."""

import random
import warnings

import pytest

import symshape as ss
from symshape.ops import Observer, observing

pytestmark = pytest.mark.torch

SETUP = """
x = lib.ones(4, 5, 6)
p = lib.ones(6, 5, 4).permute(2, 1, 0)
w = lib.ones(6, 3)
n = lib.ones(4, 6, dtype=lib.int32)
i = lib.zeros(2, 3, dtype=lib.long)
image = lib.ones(2, 3, 4, 5)
mask = lib.ones(5, 6, dtype=lib.bool)
"""

OPERATORS = """
x + p; x + 2; 2 + n; x - p; 2 - x; 2.5 * n; p * x; n / 2; 2 / p; n // 2; 7 // n; n % 2; 7 % n
p ** 2; 2 ** p; x ** p; x @ w; -p; +p; abs(p); ~n; n & n; n | 1; 1 ^ n; 1 & n; 1 | n; n << 1; n >> n
x < p; x <= 2; 2 > p; x >= p; x == p; n != 1; x == None
x.__iadd__(p); x.__isub__(1); p.__imul__(2); p.__itruediv__(x); n.__ifloordiv__(2); n.__imod__(2)
x.__ipow__(2); n.__iand__(n); n.__ior__(1); n.__ixor__(1); n.__itruediv__(2); x + w
"""
VIEWS = """
x.view(20, -1); x.view((20, 6)); x.view([-1]); x.view(size=(120,)); x.view(lib.int32); p.view(-1)
p.reshape(4, 30); x.reshape(shape=[-1]); x.permute(2, 0, 1); x.permute(dims=(1, 0, 2)); w.T; x.mT; w.H; x.mH
w.t(); w.t_(); x.transpose(0, -1); x.transpose(dim0=1, dim1=2); x.swapaxes(0, 1); x.movedim(0, 2)
w.expand(2, -1, -1); w.expand((1, 6, 3)); mask.expand_as(x); w.broadcast_to(2, 6, 3); x.view_as(p)
x.flatten(); p.flatten(1); x.flatten(start_dim=0, end_dim=1); x.unflatten(2, (2, -1)); p.ravel()
x.unsqueeze(-1); x[:1, :1].squeeze(); x[:1, :1].squeeze(1); x[:1, :1].squeeze(0, 1); x[:1].squeeze(dim=0)
x.narrow(1, 1, 2); x.select(1, -1); x.diagonal(); x.unfold(2, 3, 2); x.detach(); x.data; x.real
x.split(3); x.split([1, 5], dim=-1); x.chunk(2, 1); x.unbind(); x.tensor_split(4, 2); list(x); len(x)
x.as_strided((2, 2), (1, 3)); x.as_strided((121,), (1,)); w.resize_(5, 5); x.is_floating_point(); x.is_cuda
"""
COPIES = """
x.contiguous(); p.contiguous(); image.contiguous(memory_format=lib.channels_last); p.clone()
x.float(); p.half(); x.long(); x.bool(); x.int(); x.double(); x.bfloat16(); x.cpu(); x.type_as(n)
x.to(); x.to(lib.float64); x.to("cpu"); p.to("meta"); x.to("meta", lib.int8); x.to(n); x.to(copy=True)
x.to(dtype=lib.half, copy=True); x.to(device="meta", dtype=lib.half)
image.to(memory_format=lib.channels_last)
w.repeat(2, 1, 2); w.tile(2); p.flip(0, 1); p.roll(1, 0); p.tril(); w.triu(diagonal=1); w.diag_embed()
x.new_zeros(2, 3); x.new_ones((2,)); n.new_empty(3, dtype=lib.half)
x.new_full((2,), 1); x.fill_(1); x.zero_()
w.gather(0, i); w.index_select(1, i[0]); w.scatter(0, i, 1.0); w.scatter_add_(0, i, p[0])
w.index_put_((i,), p[0, 0, :3])
x.masked_fill(mask, float("-inf")); x.where(mask, 0.0); x.where(mask, p); x.repeat_interleave(2, dim=1)
"""
MATH = """
x.add(p, alpha=2); x.mul_(2); n.div(2, rounding_mode="floor")
x.pow(2); x.clamp(min=0); x.clamp(0, 1); p.relu()
x.sum(); x.sum(1); x.sum((0, 1), keepdim=True)
x.sum(axis=1, keepdims=True); n.sum(dtype=lib.half); x.mean(-1)
x.var(1); x.var(dim=1, unbiased=False); x.std(1, correction=0)
x.std(); mask.all(); mask.any(0); x.amax((0, 1))
x.max(); x.max(1).values; x.min(dim=0, keepdim=True).indices
x.max(p); x.topk(2).indices; p.sort(); x.argmax(-1)
x.softmax(-1); x.log_softmax(dim=1); x.cumsum(0)
x.norm(); x.norm(1, dim=-1, keepdim=True); x.prod(1); x.round()
x.matmul(w); w.mm(w.T); x.bmm(x.mT); x.eq(1); x.lerp(p, 0.5); x.argsort(); x.logsumexp(1)
"""
FUNCTIONS = """
lib.empty(2, 3); lib.empty((2, 3), dtype=lib.int8); lib.empty(()); lib.empty(size=[0]); lib.empty(-1)
lib.empty(2, 3, 4, 5, memory_format=lib.channels_last)
lib.zeros(2, device="meta"); lib.ones([2, 3], out=None)
lib.full((2,), 1); lib.full((2,), fill_value=True); lib.rand(2, 3); lib.randn((2,), requires_grad=False)
lib.randint(5, (2,)); lib.randint(1, 5, (2, 3))
lib.arange(5); lib.arange(1, 5.0); lib.arange(9, 1, -3); lib.eye(3)
lib.empty_strided((2, 3), (1, 2)); lib.empty_like(p)
lib.zeros_like(input=p, dtype=lib.bool); lib.ones_like(n)
lib.full_like(p, 2); lib.rand_like(p); lib.randn_like(p, memory_format=lib.contiguous_format)
lib.cat([x, p]); lib.cat((x, p), dim=-1); lib.cat([x, p], axis=1); lib.stack([x, p], 1); lib.matmul(x, w)
lib.where(mask, x, p); lib.where(mask, 1, 2.0); lib.einsum("abc,cd->dab", x, w); lib.einsum("ab->ba", [w])
"""
SUBSCRIPTS = """
x[0]; x[-1, 2]; x[:]; x[:, :]; x[...]; x[None]
x[()]; x[:, None, 1:]; x[..., ::2]; x[1:-1, ..., None]; x[:9, 0]
x[i]; x[:, i]; x[i, :, i]; p[None, i, 0]; x[..., i[0]]; x[0, :, i]; x[4]; x[0, 0, 0, 0]; x[::-1]; x[1.0]; x[w]
x.__setitem__(0, p[0]); x.__setitem__((slice(None), 1), w[:, 0]); x.__setitem__(i, p[0]); x.__setitem__(0, w)
x.__setitem__((slice(None), mask), w[0, 0]); x.__setitem__(..., p[None]); x.__setitem__(0, w[0, 0])
"""
# PyTorch makes tensors of Python data by calls that vary, so here only the results are compared.
WITH_PYTHON_DATA = """
x[[0, 1]]; x[[0, 1], :, [1, 2]]; x[:, [[0], [1]]]; x[[]]; x[[4]]; x[[True, False, True, True]]; x[[True]]
x[True]; x[False]; x[0, True, 1]; x[[slice(None), 0]]; x[range(2), 0]; x[:, (0, 1)]
x.__setitem__(0, 1); x.__setitem__(x > 0, 0); x.__setitem__([0, 1], 2.5); x.__setitem__(False, 1)
"""


def spellings(*tables):
    return [
        text.strip() for table in tables for line in table.split("\n") for text in line.split(";") if text
    ]


class TopLevelCalls(Observer):
    def __init__(self):
        self.names, self.depth = [], 0

    def enter_call(self, op, args):
        if not self.depth:
            self.names.append(op.base_name)
        self.depth += 1

    def exit_call(self, token, result, error):
        self.depth -= 1


def inputs(lib):
    names = {"lib": lib}
    exec(SETUP, names)
    return names


def described(value, names):
    if isinstance(value, list | tuple):
        return isinstance(value, list), [described(each, names) for each in value]
    if not isinstance(value, names["lib"].Tensor):
        return value
    tensors = {name: each for name, each in names.items() if isinstance(each, names["lib"].Tensor)}
    return {
        "geometry": (tuple(value.shape), value.stride(), value.storage_offset()),
        "kind": (str(value.dtype).removeprefix("torch."), value.device.type),
        "is": [name for name, each in tensors.items() if each is value],
        "shares": [
            name for name, each in tensors.items() if each.untyped_storage() is value.untyped_storage()
        ],
    }


def outcome(text, names, errors):
    try:
        with warnings.catch_warnings(action="ignore"):
            return described(eval(text, names), names)
    except errors:
        return "rejected"


def real_outcome(text, names):
    return outcome(text, names, (RuntimeError, IndexError, ValueError, TypeError))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("text", spellings(OPERATORS, VIEWS, COPIES, MATH, FUNCTIONS, SUBSCRIPTS))
def test_same_result_by_the_same_calls(torch, text):
    ours, theirs, calls = inputs(ss), inputs(torch), TopLevelCalls()
    with observing(calls):
        got = outcome(text, ours, ss.RejectedError)
    with torch.autograd.profiler.profile(use_kineto=False) as profile:
        want = real_outcome(text, theirs)
    assert got == want
    if want != "rejected":
        assert calls.names == [event.name for event in profile.function_events if event.cpu_parent is None]


@pytest.mark.parametrize("text", spellings(WITH_PYTHON_DATA))
def test_same_result_with_python_data(torch, text):
    assert outcome(text, inputs(ss), ss.RejectedError) == real_outcome(text, inputs(torch))


def test_generated_subscripts(torch):
    parts = ["0", "-1", "3", ":", ":", "1:", ":-2", "1:9:2", "4:2", "None", "...", "i", "i[0]", "[0]", "True"]
    generator = random.Random(0)
    for _ in range(1500):
        key = ", ".join(generator.choices(parts, k=generator.randint(1, 4)))
        base = generator.choice(["x", "p", "image", "w"])
        for text in (
            f"{base}[{key}]",
            f"exec('{base}[{key}] = {generator.choice(['1', 'lib.ones(3)', 'lib.ones(1, 1)'])}')",
        ):
            assert outcome(text, inputs(ss), ss.RejectedError) == real_outcome(text, inputs(torch)), text


def test_every_method_is_one_of_pytorchs(torch):
    from symshape.ops.methods import TensorMethods

    assert [name for name in vars(TensorMethods) if name[0] != "_" and not hasattr(torch.Tensor, name)] == []
