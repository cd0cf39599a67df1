"""Which mutators each state allows, what they store, and what becomes of the bit."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from symshape.conformance.chapters.cases import (
    HINTED,
    PLAIN,
    STALE_BIT,
    STORED_STATES,
    SYMBOL_IN_OFFSET,
    WITH_BIT,
    mutate,
    shapes,
    under_all_requests,
    under_custom_policies,
)
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("mutator")

_GEOMETRY = ("state.sizes", "state.strides", "state.offset")
_BIT = ("state.bit", "state.policy")
_ALL_STATES = under_all_requests(PLAIN, STALE_BIT, HINTED)
# c10 calls `dim()` when it refreshes the flags, so a change under this request needs Python to answer.
_CHANGEABLE_STATES = [
    tensor | {"python_overrides": {"dim": 2}} if tensor.get("python_policy") == "sizes" else tensor
    for tensor in _ALL_STATES
]
_SYMBOLIC_SET = "sym_set_sizes_and_strides"


def _applied(tensors: Iterable[Json], calls: Iterable[tuple[Any, ...]], *paths: str) -> Iterator[Draft]:
    for tensor, call in product(tensors, calls):
        yield expecting(mutate(tensor, *call), *paths)


@CHAPTER.rule("sizes-contiguous", "set_sizes_contiguous is allowed under Default only")
def _sizes_contiguous() -> Iterator[Draft]:
    calls = product(("set_sizes_contiguous", "generic_set_sizes_contiguous"), ([4, 5, 6], []))
    return _applied(_ALL_STATES, calls, *_GEOMETRY)


@CHAPTER.rule("size", "set_size is allowed below CustomSizes, and leaves the strides alone")
def _size() -> Iterator[Draft]:
    return _applied(_ALL_STATES, [("set_size", 0, 7), ("set_size", 1, 0)], *_GEOMETRY)


@CHAPTER.rule("int", "The other int mutators are allowed exactly when the bit is clear")
def _int() -> Iterator[Draft]:
    calls = [
        ("set_stride", 0, 9),
        ("set_storage_offset", 11),
        ("set_sizes_and_strides", [4, 5, 6], [1, 4, 20]),
        ("set_sizes_and_strides", [4], [2], 0),
    ]
    return _applied(_CHANGEABLE_STATES, calls, *_GEOMETRY)


@CHAPTER.rule("negative-stride", "On the int path, a negative stride is replaced by a contiguous one")
def _negative_stride() -> Iterator[Draft]:
    for sizes, strides in product(([2, 3, 4], [2, 0, 4], [2, 3, 0], [1, 1, 1]), shapes((-1, 0, 5), 3)):
        yield expecting(mutate(PLAIN, "set_sizes_and_strides", sizes, strides), "state.strides")
    for tensor in (PLAIN, STALE_BIT):
        yield expecting(mutate(tensor, _SYMBOLIC_SET, [2, 3], [-4, -1]), "state.strides")


@CHAPTER.rule("refresh", "The element count and the flags follow every change")
def _refresh() -> Iterator[Draft]:
    tensors = [PLAIN, PLAIN | {"strides": [4, 1]}, PLAIN | {"strides": [1, 2]}]
    calls = [
        *product(("set_size", "set_stride"), (0, 1), range(5)),
        *product(("set_sizes_and_strides", _SYMBOLIC_SET), ([4, 2], [0, 2]), ([2, 1], [1, 4])),
        *product((_SYMBOLIC_SET,), (["s", 2],), ([2, 1], [1, 4])),
        ("set_sizes_contiguous", [4, 5]),
        ("empty_tensor_restride", "contiguous_format"),
    ]
    return _applied(tensors, calls, "state.numel", "state.contiguous")


@CHAPTER.rule("symint", "The SymInt set_sizes_and_strides is allowed in every state")
def _symint() -> Iterator[Draft]:
    calls = [
        (_SYMBOLIC_SET, [4, 5], [5, 1]),
        (_SYMBOLIC_SET, [4], [2], 0),
        (_SYMBOLIC_SET, ["t", 5, 2], [10, 2, 1]),
        (_SYMBOLIC_SET, [5], ["t"], "t"),
    ]
    return _applied(_CHANGEABLE_STATES, calls, *_GEOMETRY)


@CHAPTER.rule("symint-checked", "The SymInt path rejects a rank mismatch and a negative size too")
def _symint_checked() -> Iterator[Draft]:
    shapes_and_strides = [(["t", 2], [1]), (["t"], [2, 1]), ([], ["t"]), (["t", -2], [1, 1])]
    return _applied((PLAIN, HINTED), [(_SYMBOLIC_SET, *each) for each in shapes_and_strides])


@CHAPTER.rule("bit-set", "Storing a symbol anywhere sets the bit, and plain integers do not")
def _bit_set() -> Iterator[Draft]:
    numbers = (2, "t", "u", "j")
    calls = [(_SYMBOLIC_SET, [size, 3], [stride, 1], offset) for size, stride, offset in shapes(numbers, 3)]
    return _applied(under_custom_policies(PLAIN), calls, *_BIT)


@CHAPTER.rule("bit-stays", "Storing plain integers leaves a set bit set")
def _bit_stays() -> Iterator[Draft]:
    calls = [(_SYMBOLIC_SET, [4, 3], [3, 1], 0), (_SYMBOLIC_SET, [], [], 2)]
    return _applied(under_custom_policies(*WITH_BIT), calls, *_BIT)


@CHAPTER.rule("generic", "generic_set_sizes_contiguous takes a symbol in every state")
def _generic() -> Iterator[Draft]:
    calls = [("generic_set_sizes_contiguous", sizes) for sizes in (["t"], ["t", 0, 2], [2, "t", 3])]
    return _applied([*_ALL_STATES, SYMBOL_IN_OFFSET], calls, *_GEOMETRY, *_BIT)


@CHAPTER.rule("detach", "A detached copy keeps the metadata and the bit, and drops the requests")
def _detach() -> Iterator[Draft]:
    paths = [path.replace("state", "result") for path in (*_GEOMETRY, *_BIT)]
    return _applied(under_custom_policies(*STORED_STATES), [("shallow_copy_and_detach",)], *paths)


@CHAPTER.rule("copy-from", "shallow_copy_from takes the metadata and the bit, and keeps its own requests")
def _copy_from() -> Iterator[Draft]:
    source = {"sizes": [4], "strides": [2], "offset": 1}
    sources = under_custom_policies(source, source | {"bit": True}, source | {"sizes": ["t"]})
    targets = under_custom_policies(PLAIN, STALE_BIT, HINTED)
    return _applied(targets, product(["shallow_copy_from"], sources), *_GEOMETRY, *_BIT)


@CHAPTER.rule("atomic", "A rejected mutator leaves the tensor as it was")
def _atomic() -> Iterator[Draft]:
    calls = [
        ("set_size", 0, -1),
        ("set_size", 1, 2**62),
        ("set_sizes_contiguous", [-1, 4]),
        ("set_sizes_contiguous", [2**32, 2**32]),
        ("set_sizes_contiguous", [0, 2**32, 2**32]),
        ("set_sizes_and_strides", [2**32, 2**32], [1, 1], 9),
        ("set_sizes_and_strides", [4, 4, 4], [1], 9),
    ]
    return _applied([PLAIN], calls, *_GEOMETRY, "state.numel")
