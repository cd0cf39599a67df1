"""Walk and compare what operators take and return."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from symshape.dims import RecordingEnv, SymBool, SymInt, known, sym_any, sym_equal
from symshape.ops.tensor import Tensor


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    """The values, with lists and tuples opened up."""
    for value in values:
        if type(value) is tuple or type(value) is list:
            yield from leaves(value)
        else:
            yield value


def map_values(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to each item inside lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: map_values(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_values(function, item) for item in value)
    return function(value)


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves([value]) if isinstance(leaf, Tensor)]


def results_agree(a: Any, b: Any, arguments: list[Tensor], guessed: bool) -> bool:
    """Whether two runs of one call are known to give the same result."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return _tensors_agree(a, b, arguments, guessed)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(results_agree(x, y, arguments, guessed) for x, y in zip(a, b))
    if isinstance(a, int | SymInt | SymBool) and isinstance(b, int | SymInt | SymBool):
        return known(a == b)
    return a is b


def _tensors_agree(a: Tensor, b: Tensor, arguments: list[Tensor], guessed: bool) -> bool:
    x, y = a.impl.meta, b.impl.meta
    if (x.dtype, x.device, len(x.sizes)) != (y.dtype, y.device, len(y.sizes)):
        return False
    strides = y.strides
    if isinstance(x.env or y.env, RecordingEnv):
        strides = tuple(a if known(size == 1) else b for size, a, b in zip(y.sizes, x.strides, y.strides))
    if not known(sym_equal((*x.sizes, *x.strides, x.offset), (*y.sizes, *strides, y.offset))):
        return False
    if all(
        (each.impl.storage is a.impl.storage) == (each.impl.storage is b.impl.storage) for each in arguments
    ):
        return True
    # Sharing no elements is not worth refusing an unbacked size that may be 0.
    return guessed and known(sym_any(size == 0 for size in y.sizes))
