"""The GPU that a target names. PyTorch's choice among some kernels depends on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from symshape.devices.device import Device
from symshape.devices.target import Target

_A100 = 80
_targets: ContextVar[tuple[Target, ...]] = ContextVar("targets", default=())


class Card(NamedTuple):
    is_amd: bool = False
    capability: int = _A100
    """An NVIDIA card's compute capability: 90 for `sm_90`."""


@contextmanager
def targeting(*targets: Target | str) -> Iterator[None]:
    """Within the block, operators pick their kernels as on these targets, such as `"cuda -arch=sm_90"`.

    They come before those of any block around this one.
    """
    token = _targets.set((*map(Target.parse, targets), *_targets.get()))
    try:
        yield
    finally:
        _targets.reset(token)


def card_of(device: Device) -> Card:
    """PyTorch for ROCm calls its devices `cuda` too, so a `rocm` target serves where none is for CUDA."""
    types = {target.device_type for target in _targets.get()}
    if device.type == "hip" or ("hip" in types and "cuda" not in types):
        return Card(is_amd=True)
    for target in _targets.get():
        if found := re.fullmatch(r"sm_(\d{2,3})[a-z]?", str(dict(target.attributes).get("arch"))):
            return Card(capability=int(found[1]))
    return Card()
