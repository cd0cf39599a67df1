"""The device that a tensor lives on, as `torch.device` spells it."""

import re
from functools import lru_cache
from typing import NamedTuple

from symshape.base import InputError, did_you_mean, shorten

DEVICE_TYPES = (
    *("cpu", "cuda", "meta", "mps", "xpu", "xla", "hip", "hpu", "ipu", "mtia", "maia", "ve", "fpga", "lazy"),
    *("vulkan", "opengl", "opencl", "mkldnn", "ideep", "privateuseone"),
)
_SPELLING = re.compile(r"([a-z]+)(?::(0|[1-9][0-9]{0,2}))?")


class Device(NamedTuple):
    type: str
    index: int | None = None  # type: ignore[assignment]

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device({str(self)!r})"

    def resolved(self) -> "Device":
        """Where a tensor sent here lands: `cuda` is `cuda:0`, and the CPU has no index."""
        return Device(self.type, None if self.type in ("cpu", "meta") else self.index or 0)


CPU = Device("cpu")


def device(spec: str | Device, index: int | None = None) -> Device:
    """A device from text such as `cpu`, `cuda` or `cuda:1`."""
    if isinstance(spec, Device):
        return spec
    return _parse(str(spec) if index is None else f"{spec}:{index}")


@lru_cache(256)
def _parse(text: str) -> Device:
    found = _SPELLING.fullmatch(text)
    if not found or found[1] not in DEVICE_TYPES:
        suggestion = did_you_mean(text.lower().replace("gpu", "cuda"), DEVICE_TYPES)
        raise InputError("bad-device", f"{shorten(text)!r} is no device such as cpu or cuda:0{suggestion}")
    return Device(found[1], None if found[2] is None else int(found[2]))
