"""Small functions of `x`, of shape (B, S, 8), whose sizes are no plain products. It needs torch."""

import torch
from torch.nn import functional as F

from tests.lift.recording import record


@torch.library.custom_op("demo::halve", mutates_args=())
def _halve(x: torch.Tensor) -> torch.Tensor:
    return x[:, : x.shape[1]].clone() / 2


def _autocast(x, B, S):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return F.conv1d(F.linear(x, torch.ones(8, 8)).mT, torch.ones(4, 8, 3), stride=3).reshape(B, -1)


def _training(x, B, S):
    weight = torch.ones(4, 8, 3, requires_grad=True)
    hidden = F.conv1d(x.mT, weight, stride=3).flatten(1)
    F.cross_entropy(hidden, torch.zeros(B, dtype=torch.long)).backward()


def _in_place(x, B, S):
    y = x.clone().transpose_(0, 1).unsqueeze_(0)
    return torch.add(y, y, out=torch.empty(0)).resize_(S, B).t_() + 1


# Two traces settle these, because the rules derive whatever is not a plain product.
DERIVED = {
    "class token": lambda x, B, S: torch.cat([x[:, :1], x], 1).view(B * (S + 1), 2, 4) + torch.ones(S + 1)[0],
    "cropped": lambda x, B, S: x[:, 8:].reshape(B, S - 8, 2, 4),
    "window": lambda x, B, S: x[:, -32:].reshape(B, min(S, 32), -1),
    "strided": lambda x, B, S: x[:, ::2].reshape(B * ((S + 1) // 2), 8),
    "squared": lambda x, B, S: (x @ x.mT).view(B * S * S),
    "scale": lambda x, B, S: F.scaled_dot_product_attention(x, x, x, scale=S**-0.5),
    "float range": lambda x, B, S: torch.arange(0.0, float(S))[:, None] * x,
    "contiguous": lambda x, B, S: x.transpose(0, 1).contiguous().view(-1),
    "index": lambda x, B, S: x[:, torch.arange(S).flip(0)][torch.arange(B), -1],
    "in place": _in_place,
    "custom": lambda x, B, S: _halve(x).relu(),
    "autocast": _autocast,
    "training": _training,
    "item": lambda x, B, S: (x * 0).sum().item(),
    "random": lambda x, B, S: torch.rand(B, S, generator=torch.Generator()).uniform_(-1, 1) * 2j,
}
# These need further traces, and say which.
FITTED = {
    "S+1": lambda x, B, S: torch.zeros(B, S + 1),
    "S//2": lambda x, B, S: x[:, : S // 2],
    "S-8": lambda x, B, S: x[:, : S - 8],
    "B+S": lambda x, B, S: torch.ones(2 * B + S),
    "pad": lambda x, B, S: F.pad(x, (0, 0, 0, -S % 8)).view(B, -1, 64),
    "min": lambda x, B, S: x.narrow(1, 0, min(S, 20)),
    "last": lambda x, B, S: x[:, S - 1],
    "pairs": lambda x, B, S: torch.ones(B * (S // 3)),
}
# No straight-line program gives these at every size.
BRANCHING = {
    "branch": lambda x, B, S: x.relu() if S > 20 else x.tanh(),
    "loop": lambda x, B, S: [x[row].sum() for row in range(B)],
    "unbind": lambda x, B, S: torch.stack(x.unbind(1)),
    "chunks": lambda x, B, S: torch.cat(x.split(8, 1), 1),
    "flag": lambda x, B, S: x.sum(1, keepdim=S > 20),
}


def record_function_of_x(function, B, S, path):
    torch.manual_seed(0)
    x = torch.randn(B, S, 8)
    return record(lambda: function(x, B, S), path)
