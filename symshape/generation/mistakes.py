"""Each way to get one argument of a call wrong, so that every check of a rule is met from both sides."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.generation.variations import Variation, with_arguments
from symshape.ops import Argument, Tensor
from symshape.tensor import DType, MemoryFormat

Change: TypeAlias = Callable[[Chooser, Any, Call], Any]


def mistakes_in(argument: Argument) -> Iterator[Variation]:
    """The call must have a value for the argument."""
    changes = _CHANGES.get(argument.element_type.replace("SymInt", "int"), [])
    if "[" in argument.type:
        changes = [*map(_of_one_item, changes), *(_LIST_CHANGES if changes else ())]
    return (_of_argument(argument.name, change) for change in changes)


def _of_argument(name: str, change: Change) -> Variation:
    return lambda choose, call: with_arguments(call, {name: change(choose, call.arguments[name], call)})


def _of_one_item(change: Change) -> Change:
    def of_list(choose: Chooser, items: Sequence[Any], call: Call) -> list[Any]:
        places = [index for index, item in enumerate(items) if isinstance(item, Tensor | int | float)]
        chosen = choose.pick(places or [None])
        return [change(choose, item, call) if index == chosen else item for index, item in enumerate(items)]

    return of_list


def _to(*values: Any) -> Change:
    return lambda choose, old, call: choose.pick(values)


def _reshaped(change: Callable[[list[int], int], list[int]]) -> Change:
    """`change` gets the sizes and one of the dims."""

    def of_tensor(choose: Chooser, tensor: Tensor, call: Call) -> Tensor:
        sizes = [int(size) for size in tensor.shape]
        return Tensor(change(sizes, choose.integer(0, len(sizes) - 1)) if sizes else [2], dtype=tensor.dtype)

    return of_tensor


def _resized(dim: int | None, change: Callable[[int], int]) -> Change:
    def of_sizes(sizes: list[int], any_dim: int) -> list[int]:
        index = any_dim if dim is None else dim % len(sizes)
        return [*sizes[:index], change(sizes[index]), *sizes[index + 1 :]]

    return _reshaped(of_sizes)


def _retyped(*dtypes: DType) -> Change:
    def of_tensor(choose: Chooser, tensor: Tensor, call: Call) -> Tensor:
        dtype = choose.pick([each for each in dtypes if each is not tensor.dtype])
        return Tensor(tensor.shape, tensor.stride(), tensor.storage_offset(), dtype=dtype)

    return of_tensor


def _rank(call: Call) -> int:
    return next((each.dim() for each in call.tensors), 0)


def _near_a_size(choose: Chooser, old: int, call: Call) -> int:
    size = int(choose.pick(next((each.shape for each in call.tensors), ()) or [1]))
    return choose.pick((size, size + 1, -size, -size - 1, size - 1))


_CHANGES: dict[str, list[Change]] = {
    "Tensor": [
        *(_resized(dim, lambda size: size + 1) for dim in (0, 1, -1)),
        _resized(None, lambda size: max(size - 1, 0)),
        *(_resized(dim, lambda size: 1) for dim in (None, -1)),
        *(_resized(dim, lambda size: 0) for dim in (0, 1, -1)),
        _reshaped(lambda sizes, dim: [0, *sizes[2:]]),
        _reshaped(lambda sizes, dim: [0]),
        _reshaped(lambda sizes, dim: [*sizes[:2], *[1] * len(sizes[2:])]),
        _reshaped(lambda sizes, dim: [2, *[1] * (2 - len(sizes)), *sizes]),
        _reshaped(lambda sizes, dim: sizes[1:]),
        _reshaped(lambda sizes, dim: []),
        _reshaped(lambda sizes, dim: [1, *sizes]),
        _reshaped(lambda sizes, dim: [*sizes, sizes[dim]]),
        _retyped(DType.float64, DType.float16),
        _retyped(DType.int32, DType.int64),
        _retyped(DType.uint8, DType.bool, DType.complex64),
    ],
    "int": [
        _to(0),
        _to(-1),
        _to(1, -2),
        lambda choose, old, call: old + 1,
        lambda choose, old, call: old - 1,
        lambda choose, old, call: _rank(call) + choose.integer(0, 1),
        lambda choose, old, call: -_rank(call) - choose.integer(1, 2),
        _near_a_size,
    ],
    "float": [_to(0.0), _to(-0.5), _to(1.0), _to(1.5)],
    "Scalar": [_to(0), _to(-1), _to(True), _to(2.5), _to(3)],
    "str": [_to("other")],
    "ScalarType": [*map(_to, (DType.bool, DType.uint8, DType.int32, DType.float16, DType.complex64))],
    "MemoryFormat": [*map(_to, MemoryFormat)],
}
_LIST_CHANGES: list[Change] = [
    lambda choose, items, call: [],
    lambda choose, items, call: items[:1],
    lambda choose, items, call: items[:-1],
    lambda choose, items, call: [*items, *items[-1:]],
    lambda choose, items, call: [*items[:-1], *items[:1]],
]
