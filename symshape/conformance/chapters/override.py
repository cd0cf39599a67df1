"""What happens when a C++ virtual or a Python subclass answers for itself."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from symshape.conformance.chapters.cases import (
    ALL_CALLS,
    HINTED,
    PLAIN,
    POLICIES,
    STALE_BIT,
    read,
    requesting,
    under_all_requests,
    under_custom_policies,
)
from symshape.conformance.probe import QUERIES, VIRTUALS
from symshape.conformance.rules import Chapter, Draft, expecting
from symshape.conformance.values import Json

CHAPTER = Chapter("override")

RAISES = {"raise": True}
# Every answer differs from what is stored, and each `sym_` answer from its twin, so a wrong route shows.
_VIRTUAL_ANSWERS: Json = {
    "sizes_custom": [7, 8],
    "sym_sizes_custom": [9, 10],
    "strides_custom": [11, 12],
    "sym_strides_custom": [13, 14],
    "dim_custom": 2,
    "numel_custom": 0,
    "sym_numel_custom": 15,
    "storage_offset_custom": 16,
    "sym_storage_offset_custom": 17,
    "sym_is_contiguous_custom": False,
    "is_strides_like_custom": True,
    "sym_is_non_overlapping_and_dense_custom": False,
}
_PYTHON_ANSWERS: Json = {
    "size": [7, 8, 1],
    "sym_size": [9, 10, 1],
    "stride": [11, 12, 1],
    "sym_stride": [13, 14, 1],
    "dim": 3,
    "numel": 0,
    "sym_numel": 15,
    "sym_storage_offset": 17,
    "is_contiguous": False,
    "sym_is_contiguous": False,
    "is_strides_like_format": True,
    "is_non_overlapping_and_dense": False,
}
_NUMBER_QUERIES = {
    "sizes": "size",
    "sym_sizes": "sym_size",
    "strides": "stride",
    "sym_strides": "sym_stride",
    "numel": "numel",
    "sym_numel": "sym_numel",
    "storage_offset": "sym_storage_offset",
    "sym_storage_offset": "sym_storage_offset",
}
_CUSTOM_SIZES = requesting(PLAIN, "sizes")


def _calls(tensors: Iterable[Json], *paths: str) -> Iterator[Draft]:
    for tensor, call in product(tensors, ALL_CALLS):
        yield expecting(read(tensor, *call), "result", *paths)


def _in_python(tensor: Json, answers: Json) -> Json:
    return requesting(tensor, python="sizes") | {"python_overrides": answers}


def _holding(accessor: str, number: Any) -> Any:
    """The number, in the form that the accessor returns."""
    return [number, 3] if accessor.endswith(("sizes", "strides")) else number


@CHAPTER.rule("virtual", "A virtual that is reached decides the result; one that is not is never called")
def _virtual() -> Iterator[Draft]:
    with_single_sizes = _VIRTUAL_ANSWERS | {"size_custom": 18, "sym_size_custom": 19}
    tensors = under_custom_policies(PLAIN, STALE_BIT, HINTED)
    yield from _calls((tensor | {"overrides": _VIRTUAL_ANSWERS} for tensor in tensors), "virtuals")
    for tensor, accessor in product(tensors, ("size", "sym_size")):
        yield expecting(read(tensor | {"overrides": with_single_sizes}, accessor, 0), "result", "virtuals")


@CHAPTER.rule("independent", "An override changes its own accessors only, and is not cross-checked")
def _independent() -> Iterator[Draft]:
    lies = _VIRTUAL_ANSWERS | {"sizes_custom": [-7, 8, 9], "dim_custom": 1}
    return _calls(_CUSTOM_SIZES | {"overrides": {virtual: answer}} for virtual, answer in lies.items())


@CHAPTER.rule("raise", "An error in an override reaches the caller, with no fall-back")
def _raise() -> Iterator[Draft]:
    yield from _calls(
        each | {"overrides": dict.fromkeys(VIRTUALS, RAISES)} for each in under_custom_policies(PLAIN)
    )
    yield from _calls([_in_python(PLAIN, dict.fromkeys(QUERIES, RAISES))])


@CHAPTER.rule("bit", "What an override returns never sets or clears the bit")
def _bit() -> Iterator[Draft]:
    for tensor, size in product(under_custom_policies(PLAIN, HINTED), (7, "t", "u", "j")):
        overridden = tensor | {"overrides": {"sym_sizes_custom": [size, 3]}}
        yield expecting(read(overridden, "sym_sizes"), "result", "guarded")
        yield expecting(read(overridden, "has_symbolic_sizes_strides"), "result", "virtuals")


@CHAPTER.rule("python-route", "A default virtual asks Python when the Python request reaches it")
def _python_route() -> Iterator[Draft]:
    tensors = [each | {"python_overrides": _PYTHON_ANSWERS} for each in under_all_requests(PLAIN)]
    return _calls(tensors, "queries")


@CHAPTER.rule("python-bit", "With the bit set, sizes() and strides() ask Python whatever it requested")
def _python_bit() -> Iterator[Draft]:
    tensors = [requesting(each, python=level) for each in (STALE_BIT, HINTED) for level in POLICIES]
    return _calls([each | {"python_overrides": _PYTHON_ANSWERS} for each in tensors], "queries")


@CHAPTER.rule("python-none", "None from Python means the stored value, where the accessor can return it")
def _python_none() -> Iterator[Draft]:
    yield from _calls(_in_python(tensor, {"dim": 2}) for tensor in (PLAIN, STALE_BIT, HINTED))
    yield expecting(read(_in_python(PLAIN, {}), "dim"), "result")


@CHAPTER.rule("python-symbol", "A symbol returned to an int accessor is specialized by a guard, or rejected")
def _python_symbol() -> Iterator[Draft]:
    for tensor, (accessor, query), symbol in product((PLAIN, HINTED), _NUMBER_QUERIES.items(), "tuj"):
        overridden = _in_python(tensor, {query: _holding(accessor, symbol)})
        yield expecting(read(overridden, accessor), "result", "guarded")


@CHAPTER.rule("python-type", "An answer of the wrong type from Python is rejected")
def _python_type() -> Iterator[Draft]:
    for accessor, query in (*_NUMBER_QUERIES.items(), ("dim", "dim")):
        wrong_form = 7 if isinstance(_holding(accessor, 7), list) else [7]
        for answer in (_holding(accessor, 1.5), wrong_form):
            yield expecting(read(_in_python(PLAIN, {query: answer}), accessor), "result")
    flag_calls = {
        "is_contiguous": ("is_contiguous",),
        "sym_is_contiguous": ("sym_is_contiguous",),
        "is_strides_like_format": ("is_strides_like", "channels_last"),
        "is_non_overlapping_and_dense": ("is_non_overlapping_and_dense",),
    }
    for (query, call), answer in product(flag_calls.items(), (1.5, [1], {"condition": "t == 7"})):
        tensor = HINTED if query == "sym_is_contiguous" else PLAIN
        yield expecting(read(_in_python(tensor, {query: answer}), *call), "result")
