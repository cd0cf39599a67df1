"""Every single change to a case but the moving of an axis: layouts, dtypes, elements, ranks and options."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import Any, TypeAlias

import attrs
import torch

from symshape.generation.geometry import CHANNELS_LAST_BY_RANK
from symshape.testing.custom_ops.cases import (
    Case,
    Path,
    Slot,
    TensorArg,
    filled,
    items,
    numbers,
    tensors,
    updated,
    with_numbers,
    with_tensors,
)
from symshape.testing.custom_ops.values import ONES, VARIED

Change: TypeAlias = Callable[[Case], Case]
"""Made for one case, but safe on any other, so that changes can be combined."""
FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool)


def _of_tensors(paths: Sequence[Path], change: Callable[..., TensorArg], *args: Any) -> Change:
    return partial(with_tensors, paths=paths, change=lambda tensor: change(tensor, *args))


def _set(path: Path, value: Any) -> Change:
    return partial(updated, path=path, change=lambda _: value)


def _alone_and_together(
    case: Case, key: Callable[[TensorArg], object]
) -> Iterator[tuple[list[Path], TensorArg]]:
    """Each tensor, and each set of tensors with the same key, with one of its members."""
    every = tensors(case)
    for path, tensor in every.items():
        yield [path], tensor
        alike = [other for other in every if key(every[other]) == key(tensor)]
        if len(alike) > 1 and alike[0] == path:
            yield alike, tensor


def layout_changes(case: Case, written: Collection[int]) -> Iterator[Change]:
    """An argument that is `written` to is never expanded."""
    for paths, tensor in _alone_and_together(case, lambda each: len(each.sizes)):
        rank = len(tensor.sizes)
        plain = tensor.contiguous().order
        orders = (
            [*permutations(plain)]
            if rank < 4
            else [plain, plain[::-1], CHANNELS_LAST_BY_RANK.get(rank, plain)]
        )
        orders += [(*plain[:dim], plain[dim + 1], plain[dim], *plain[dim + 2 :]) for dim in range(rank - 1)]
        yield from (_of_tensors(paths, _in_order, order) for order in dict.fromkeys(orders))
        steps = (2,) if any(path[0] in written for path in paths) else (2, 0)
        yield from (_of_tensors(paths, _with_step, dim, step) for dim in range(rank) for step in steps)
        yield _of_tensors(paths, partial(attrs.evolve, offset=3))


def _in_order(tensor: TensorArg, order: tuple[int, ...]) -> TensorArg:
    return attrs.evolve(tensor, order=order) if len(order) == len(tensor.sizes) else tensor


def _with_step(tensor: TensorArg, dim: int, step: int) -> TensorArg:
    return attrs.evolve(
        tensor, steps=tuple(step if each == dim else old for each, old in enumerate(tensor.steps))
    )


def dtype_changes(case: Case, allowed: Collection[Any] | None) -> Iterator[Change]:
    for paths, tensor in _alone_and_together(case, lambda each: each.dtype):
        if tensor.dtype.is_complex:
            dtypes: Sequence[Any] = (torch.complex64, torch.complex128, torch.float32)
        else:
            dtypes = (*FLOATS, *_INTEGERS[:2]) if tensor.dtype.is_floating_point else (*_INTEGERS, FLOATS[0])
        for dtype in dtypes if allowed is None else allowed:
            yield _of_tensors(paths, partial(attrs.evolve, dtype=dtype))


def value_changes(case: Case) -> Iterator[Change]:
    for paths, _ in _alone_and_together(case, lambda each: None):
        yield from (partial(filled, paths=paths, values=values) for values in VARIED)


def rank_changes(case: Case, axes: Sequence[Sequence[Slot]]) -> Iterator[Change]:
    """A dim comes or goes in one tensor, in all of one rank, or wherever an axis shows."""
    groups = [{slot.path: slot.dim for slot in slots if slot.dim is not None} for slots in axes]
    for paths, tensor in _alone_and_together(case, lambda each: len(each.sizes)):
        groups += [dict.fromkeys(paths, dim) for dim in sorted({-len(tensor.sizes), -1})]
    groups.append({path: -len(tensor.sizes) for path, tensor in tensors(case).items()})
    for group in groups:
        for before in (None, (1,), (2,), (3, 2)):
            yield partial(_with_dims, group=group, before=before)
    for paths, _ in _alone_and_together(case, lambda each: each.sizes):
        for kept in (slice(0), slice(-1, None), slice(-2, None)):
            yield _of_tensors(paths, lambda tensor, kept: tensor.contiguous(tensor.sizes[kept]), kept)


def _with_dims(case: Case, group: dict[Path, int], before: tuple[int, ...] | None) -> Case:
    """Drop each tensor's dim, or put these sizes before it."""

    def change(tensor: TensorArg, dim: int) -> TensorArg:
        index = max(len(tensor.sizes) + dim, 0)
        rest = tensor.sizes[index + 1 :] if before is None else (*before, *tensor.sizes[index:])
        return tensor.contiguous((*tensor.sizes[:index], *rest))

    for path, dim in group.items():
        case = _of_tensors([path], change, dim)(case)
    return case


def size_changes(case: Case) -> Iterator[Change]:
    """One size moves alone, which makes a broadcast or a nearly valid call."""
    for slot, size in numbers(case).items():
        if slot.dim is not None:
            yield from (
                partial(with_numbers, values={slot: new}) for new in (1, size + 1, size - 1, 2 * size, 0)
            )


def option_changes(case: Case, arguments: Sequence[Any], constants: list[set[int | str]]) -> Iterator[Change]:
    """Scalars take other values, optional arguments come and go, and lists grow and shrink."""
    for path, value in items(case):
        kind = str(arguments[path[0]].real_type)
        options = _absent_options(kind, case) if value is None else _other_values(value, kind, constants)
        yield from (_set(path, each) for each in options)
        if "Optional" in kind and value is not None and (len(path) == 1 or kind.startswith("List")):
            yield _set(path, None)
    lists = [index for index, value in enumerate(case) if type(value) is tuple and value]
    for indices in [*([index] for index in lists), lists]:
        yield from (partial(_with_lists, indices=indices, resize=resize) for resize in _LIST_RESIZES)
    yield from (
        _set((index,), None) for index in lists if str(arguments[index].real_type).startswith("Optional")
    )


_LIST_RESIZES: tuple[Callable[[Any], Any], ...] = (
    lambda v: v[:1],
    lambda v: v[:-1],
    lambda v: v[::-1],
    lambda v: v + v[-1:],
    lambda v: v + v,
    # These keep the sum of a list of sizes.
    lambda v: (sum(v),) if type(v[0]) is int else v,
    lambda v: (*v[:-1], v[-1] - 1, 1) if type(v[0]) is int else v,
)


def _with_lists(case: Case, indices: Sequence[int], resize: Callable[[Any], Any]) -> Case:
    return tuple(
        resize(each) if index in indices and type(each) is tuple and each else each
        for index, each in enumerate(case)
    )


def _other_values(value: Any, kind: str, constants: list[set[int | str]]) -> Sequence[Any]:
    if "ScalarType" in kind:
        return (*FLOATS, *_INTEGERS[:2])
    if "MemoryFormat" in kind:
        return (torch.contiguous_format, torch.preserve_format, torch.channels_last)
    match value:
        case bool():
            return [not value]
        case int() if "Layout" not in kind:
            return (*range(-4, 5), value - 1, value + 1, *[0.5] * ("number" in kind))
        case float():
            return (0.0, 0.3, 0.5, 1.0, 1.5, 2.5, -value, *[2] * ("number" in kind))
        case str():
            related = [each for each in constants if value in each] or constants
            return sorted({word for each in related for word in each if str(word).isidentifier()}, key=str)
    return ()


def _absent_options(kind: str, case: Case) -> Sequence[Any]:
    """Guesses at an optional argument that the sample leaves out. The kernel refuses the wrong ones."""
    if "Tensor" not in kind:
        is_list = kind.startswith("Optional[List")
        simple = {"ScalarType": FLOATS, "bool": (False, True), "float": (0.5, 2.0), "int": (0, 1, 2, -1, 7)}
        values = next((values for name, values in simple.items() if name in kind.lower() or name in kind), ())
        return [(each,) for each in values] if is_list else values
    every = list(tensors(case).values())
    if not every or kind.startswith("Optional[List"):
        return ()
    shapes = dict.fromkeys(part for each in every for part in (each.sizes, each.sizes[:-1], *zip(each.sizes)))
    dtypes = dict.fromkeys((every[0].dtype, torch.bool, torch.int64))
    return [
        attrs.evolve(every[0].contiguous(shape), dtype=dtype, values=ONES)
        for shape in shapes
        for dtype in dtypes
    ]
