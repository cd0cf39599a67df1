"""Record VGG13 at a batch of 512 as on a GPU, and compare it with an H100's execution trace of that step.

python -m tests.tools.compare_vgg_with_h100 TRACE
"""

import difflib
import sys

import torch
from torch import nn

import profiler
from profiler.observer import trace_program
from symshape.pytorch import record

MEASURED_PEAK = 39_343_881_216
_STAGES = (3, 64), (64, 128), (128, 256), (256, 512), (512, 512)


def vgg13():
    def convolution(given, made):
        return [nn.Conv2d(given, made, 3, padding=1), nn.ReLU(True)]

    layers = [
        layer
        for given, made in _STAGES
        for layer in (*convolution(given, made), *convolution(made, made), nn.MaxPool2d(2, 2))
    ]
    head = [nn.Linear(512 * 49, 4096), nn.ReLU(True), nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU(True)]
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(7), nn.Flatten(), *head, nn.Dropout(), nn.Linear(4096, 1000)
    )


def step(B):
    model = vgg13().cuda()
    optimizer = torch.optim.Adam(model.parameters())  # as the trace shows
    images, labels = torch.randn(B, 3, 224, 224).cuda(), torch.randint(1000, (B,)).cuda()
    for _ in range(2):
        loss = nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def forward_and_backward(trace):
    names = [node.name for node in trace.top_level_calls()]
    start = names.index("aten::conv2d")
    ends = [index for index, name in enumerate(names) if name == "aten::convolution_backward"]
    return names[start : ends[9] + 1]


def main(path):
    program = record(step, {"B": 3}, device="cuda")
    ours, theirs = map(
        forward_and_backward, (trace_program(program, {"B": 512})[0], profiler.read_trace(path))
    )
    print(f"{len(ours)} calls recorded, {len(theirs)} traced")
    for kind, a, b, c, d in difflib.SequenceMatcher(None, theirs, ours, autojunk=False).get_opcodes():
        if kind != "equal":
            print(f"  traced {theirs[a:b]}, recorded {ours[c:d]}")
    peak = profiler.report(program, {"B": 512}).peak_memory["cuda:0"]
    print(f"peak {peak:,} bytes, {peak / MEASURED_PEAK:.3f} of the measured one")


if __name__ == "__main__":
    main(sys.argv[1])
