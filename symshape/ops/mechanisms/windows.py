"""Windows that slide over the trailing dims, as in convolution and pooling."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from symshape.dims import Int, known
from symshape.ops.mechanisms.checks import reject, require
from symshape.ops.mechanisms.outputs import suggest_memory_format
from symshape.ops.registry import Function, rule
from symshape.ops.tensor import Tensor
from symshape.tensor import MemoryFormat, Shape, contiguous_format


def per_dim(values: Shape, count: int, name: str, minimum: int | None = 1) -> Shape:
    """One value for each of `count` dims. A single value serves them all."""
    if len(values) != count:
        if len(values) != 1:
            reject("{} must have 1 or {} values, got {}", name, count, values)
        values *= count
    if minimum is not None:
        require_at_least(values, minimum, name)
    return values


def require_length(values: tuple[object, ...], count: int, name: str) -> None:
    require(len(values) == count, "{} must have {} values, got {}", name, count, values)


def require_at_least(values: Shape, minimum: int, name: str) -> None:
    for value in values:
        require(value >= minimum, "{} must be at least {}, got {}", name, minimum, values)


def window_span(kernel: Int, dilation: Int) -> Int:
    return dilation * (kernel - 1) + 1


def window_count(size: Int, reach: Int, stride: Int) -> Int:
    """How many windows fit, if the last may start at `size + reach`. At least one must."""
    message = "the window must fit in the padded input, which needs a size of at least {}, got {}"
    require(size >= -reach, message, -reach, size, code="size-mismatch")
    count = size + (reach + stride)
    return count if known(stride == 1) else count // stride


def rule_per_rank(*templates: str, ranks: tuple[int, ...], **options: Any) -> Callable[[Function], Function]:
    """As `rule`, for names such as `"avg_pool{}d"`. The function takes the number of spatial dims first."""

    def register(function: Function) -> Function:
        for rank in ranks:
            names = [template.format(rank) for template in templates]
            rule(*names, **options)(wraps(function)(partial(function, rank)))
        return function

    return register


def spatial_format(tensor: Tensor, rank: int) -> MemoryFormat:
    """The format that a batch with `rank` spatial dims suggests. An unbatched input suggests none."""
    return suggest_memory_format(tensor) if tensor.dim() == rank + 2 else contiguous_format
