"""A GPU as a roofline sees it: how fast it multiplies matrices, and how fast its memory is."""

import os
import re
from typing import Annotated

import msgspec

from symshape.base import MIB, InputError, PathLike, Position, did_you_mean, read_text, shorten, source_name
from symshape.tensor import DType

MAX_FILE_BYTES = MIB
_EXAMPLE = 'JSON such as {"bandwidth_gb_per_s": 2039, "tflops": {"float32": 156, "bfloat16": 312}}'
_Rate = Annotated[float, msgspec.Meta(ge=1e-6, le=1e12)]


class Hardware(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    bandwidth_gb_per_s: _Rate
    tflops: _Rate | Annotated[dict[str, _Rate], msgspec.Meta(min_length=1)]
    """One rate, or one for each dtype. `float8` stands for every kind."""
    name: str = ""

    def flops_per_s(self, dtype: str) -> float:
        """A dtype that is not listed gets the highest rate, so that a time stays a lower bound."""
        if not isinstance(self.tflops, dict):
            return self.tflops * 1e12
        rates = self.tflops
        return (rates.get(dtype) or rates.get(dtype.partition("_")[0]) or max(rates.values())) * 1e12

    @property
    def bytes_per_s(self) -> float:
        return self.bandwidth_gb_per_s * 1e9


def _gpu(
    name: str, bandwidth: float, float64: float, float32: float, half: float, **others: float
) -> Hardware:
    return Hardware(
        bandwidth, {"float64": float64, "float32": float32, "float16": half, "bfloat16": half, **others}, name
    )


# The makers' peak figures for dense matrices. That for float32 is TF32's, where the card has it.
GPUS = {
    "v100": _gpu("NVIDIA V100 SXM2", 900, 7.8, 15.7, 125),
    "t4": _gpu("NVIDIA T4", 320, 0.25, 8.1, 65, int8=130),
    "a100": _gpu("NVIDIA A100 SXM 80 GB", 2039, 19.5, 156, 312, int8=624),
    "l4": _gpu("NVIDIA L4", 300, 0.47, 60, 121, int8=242, float8=242),
    "l40s": _gpu("NVIDIA L40S", 864, 1.4, 183, 362, int8=733, float8=733),
    "h100": _gpu("NVIDIA H100 SXM", 3350, 67, 495, 989, int8=1979, float8=1979),
    "h200": _gpu("NVIDIA H200 SXM", 4800, 67, 495, 989, int8=1979, float8=1979),
    "b200": _gpu("NVIDIA B200", 8000, 37, 1100, 2250, int8=4500, float8=4500, float4=9000),
    "mi250": _gpu("AMD MI250, one of its two dies", 1638, 45.3, 45.3, 181, int8=181),
    "mi300x": _gpu("AMD MI300X", 5300, 163.4, 653.7, 1307, int8=2615, float8=2615),
}


def find_hardware(name: Hardware | PathLike) -> Hardware:
    """A built-in GPU, in any case and with or without its maker; or else a JSON file."""
    if isinstance(name, Hardware):
        return name
    text = os.fspath(name)
    key = re.sub(r"nvidia|tesla|amd|instinct|[\s_-]", "", text.lower())
    if isinstance(name, str) and key in GPUS:
        return GPUS[key]
    if text != "-" and not os.path.exists(text):
        advice = f"{did_you_mean(key, GPUS)}; the GPUs are {', '.join(GPUS)}, and a file holds {_EXAMPLE}"
        raise InputError(
            "unknown-hardware", f"{shorten(text)!r} is neither a file nor a built-in GPU{advice}"
        )
    return _read(name)


def _read(path: PathLike) -> Hardware:
    where = Position(source_name(path))
    try:
        hardware = msgspec.json.decode(read_text(path, MAX_FILE_BYTES), type=Hardware)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError("bad-hardware", f"{shorten(str(error), 200)}; expected {_EXAMPLE}", where) from None
    dtypes = {*DType.__members__, "float8", "float4"}
    for dtype in sorted(hardware.tflops.keys() - dtypes) if isinstance(hardware.tflops, dict) else ():
        raise InputError(
            "bad-hardware", f"{shorten(dtype)!r} is no dtype{did_you_mean(dtype, dtypes)}", where
        )
    return msgspec.structs.replace(hardware, name=hardware.name or where.source)
