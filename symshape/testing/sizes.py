"""`check_sizes`: does a model run at every size?"""

from collections.abc import Callable, Mapping
from typing import Any

from symshape.generation.calls import function_name
from symshape.pytorch import require_torch
from symshape.pytorch.ranges.results import MAX_RECORDINGS, Regions
from symshape.testing.reports import checker


@checker
def check_sizes(
    function: Callable[..., Any],
    ranges: Mapping[str, tuple[int, int]],
    *,
    device: str = "cpu",
    max_recordings: int = MAX_RECORDINGS,
) -> Regions:
    """Raise `AssertionError` unless the PyTorch code runs at every size in the inclusive ranges.

    The function gets each size as a keyword argument, and runs on the model as under `record`. The result
    is the regions in which it takes one path. The error's `sizes` are the smallest at which it fails, or
    `None` if `max_recordings` did not cover the ranges.
    """
    require_torch("check_sizes")
    from symshape.pytorch.ranges.covering import cover

    return cover(function, ranges, device, max_recordings, function_name(function, "the function"))
