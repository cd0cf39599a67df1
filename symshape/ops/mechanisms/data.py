"""Numbers that only a tensor's values would tell. A rule that makes one must be `pure=False`."""

from symshape.dims import Int, env_of, known
from symshape.ops.mechanisms.checks import require
from symshape.ops.mechanisms.outputs import environment_for
from symshape.ops.tensor import Tensor


def require_data(data: Tensor) -> None:
    require(
        data.device.type != "meta", "the result depends on data, and a meta tensor has none", code="device"
    )


def read_from(data: Tensor, low: Int | None, high: Int | None, *others: Tensor) -> Int:
    """A number within these limits that depends on the tensor's values."""
    require_data(data)
    if low is not None and high is not None and known(low == high):
        return low
    return (env_of([low, high]) or environment_for(data, *others)).unbacked(min=low, max=high)
