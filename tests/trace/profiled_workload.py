"""Calls of which torch.profiler loses something, and a way to record both traces of a run. It needs torch."""

import torch
from torch import nn
from torch.nn import functional
from torch.profiler import ExecutionTraceObserver, profile, record_function


def record_both(step, path):
    """Writes `path` with the endings `.json` and `.et.json`."""
    torch.set_num_threads(1)
    step()
    observer = ExecutionTraceObserver().register_callback(f"{path}.et.json")
    with profile(record_shapes=True, profile_memory=True, execution_trace_observer=observer) as profiler:
        step()
    profiler.export_chrome_trace(f"{path}.json")


def strings_and_indices():
    x, y, image = torch.randn(3, 4, 5), torch.randn(3, 5, 6), torch.randn(2, 3, 8, 8)
    rows, columns = torch.randint(3, (7, 1)), torch.randint(4, (2,))
    torch.einsum("bij,bjk->bki", x, y), torch.einsum("...j,...jk", x[:, 0], y), torch.einsum("bij->j", x)
    torch.einsum("ii->i", torch.randn(4, 4))
    for mode in ("constant", "reflect", "replicate", "circular"):
        functional.pad(image, (1, 2, 0, 1), mode)
    for padding, size in (("same", 3), ("valid", 3), ("same", 4), ("same", 1)):
        functional.conv2d(image, torch.randn(5, 3, size, size), padding=padding)
    functional.gelu(x, approximate="tanh"), torch.div(rows, 2, rounding_mode="floor"), rows / 2, rows * 0.5
    x[rows], x[rows, columns], x[:, columns], x[rows, :, columns], x[..., columns], x[x[:, :, 0] > 0]
    x[rows, columns] = 1.0
    x.clone().scatter_reduce(0, torch.zeros(1, 4, 5, dtype=torch.long), x, "amax")
    torch.cat([x.half(), x.half()], 1), torch.stack([x[0]] * 40), torch.cat([rows, rows])
    torch.where(x > 0), torch.where(x > 0, x, 0.0), functional.one_hot(columns), x.sum() * 2.0, 1 - x
    x.to(torch.float64), x.to("cpu"), x.mT.contiguous(), x.var(1), x.max(1), x.max(x), x.view(torch.int32)
    torch.fft.rfft(x), functional.interpolate(image, scale_factor=1.5, mode="bilinear")
    (
        torch.searchsorted(x[0, 0].sort().values, x),
        torch.arange(0, 1, 0.3),
        torch.mm(x[0], y[0], out=torch.empty(0)),
    )


def training(B, S):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(6, 8, 3, padding=1), nn.GELU(), nn.Flatten(0, 1), nn.AdaptiveAvgPool1d(4))
    head = nn.Linear(4, 10)
    optimizer = torch.optim.SGD([*model.parameters(), *head.parameters()], 0.1, momentum=0.9, foreach=True)

    def step():
        optimizer.zero_grad()
        with record_function("forward"), torch.autocast("cpu"):
            logits = head(model(torch.randn(B, 6, S)))
            scores = torch.einsum("ik,jk->ij", logits, logits).softmax(-1)
        scores.sum().backward()
        optimizer.step()

    return step
