"""Reproduce the examples in docs/torch-differences.md, with PyTorch 2.13 alone.

Each assertion compares a pair: the answer of eager PyTorch, and that of the other path.
"""

import torch
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import FakeTensorMode

aten = torch.ops.aten


def attempt(function):
    try:
        return function()
    except (RuntimeError, ValueError):
        return "rejected"


def eager_and(path, function):
    eager = attempt(function)
    with torch.device("meta") if path == "meta" else FakeTensorMode():
        return eager, attempt(function)


def eager_and_decomposed(op, function):
    return attempt(lambda: function(op)), attempt(lambda: function(decomposition_table[op]))


def image():
    return torch.empty(1, 4, 2, 2, memory_format=torch.channels_last)


def saved_mean():
    x, per_channel = torch.ones(2, 3), torch.ones(3)
    return aten.native_batch_norm(x, None, None, per_channel, per_channel, False, 0.1, 1e-5)[1]


found = eager_and("meta", lambda: aten.reflection_pad2d(image(), [1, 1, 1, 1]).stride())
assert found == ((64, 1, 16, 4), (64, 16, 4, 1))
found = eager_and("meta", lambda: aten.pixel_shuffle(image(), 1).stride())
assert found == ((16, 1, 8, 4), (16, 4, 2, 1))
found = eager_and("meta", lambda: aten._fft_r2c(torch.ones(2, 2), [0, 1], 0, False).stride())
assert found == ((2, 1), (1, 2))
found = eager_and(
    "meta", lambda: aten.native_layer_norm(torch.ones(2).half(), [2], None, None, 1e-5)[1].dtype
)
assert found == (torch.float16, torch.float32)
found = eager_and("meta", lambda: saved_mean().shape)
assert found == ((0,), (3,))
found = eager_and("fake", lambda: (torch.ones(0, 1) + torch.ones(())).stride())
assert found == ((1, 0), (1, 1))
found = eager_and("fake", lambda: torch.mm(torch.ones(1, 1), torch.ones(1, 1).double()).dtype)
assert found == ("rejected", torch.float32)
found = eager_and("fake", lambda: torch.ones(2).index_select(0, torch.zeros(1)).shape)
assert found == ("rejected", (1,))

x = torch.ones(2)
found = eager_and_decomposed(aten.dropout.default, lambda op: op(x, 0.5, False).data_ptr() == x.data_ptr())
assert found == (True, False)
found = eager_and_decomposed(aten.bucketize.Tensor, lambda op: op(x, torch.ones(0), out_int32=True).dtype)
assert found == (torch.int32, torch.float32)
found = eager_and_decomposed(aten._weight_norm_interface.default, lambda op: op(x, x, 0)[1].shape)
assert found == ((2,), (1,))
found = eager_and_decomposed(aten.nan_to_num.default, lambda op: op(x.cfloat()).dtype)
assert found == (torch.complex64, "rejected")
found = eager_and_decomposed(aten.margin_ranking_loss.default, lambda op: op(x, x, x, 0.0, 0).shape)
assert found == ((2,), "rejected")
