"""The questions that a `TensorImpl` puts to its Python subclass, and the answers it accepts.

Each is named after the aten operator that PyTorch sends to `__torch_dispatch__`. An answer of `None`
means "use the stored value". Answers are never checked against each other, as in PyTorch.
"""

from typing import Any, Literal, Protocol, TypeAlias

from symshape.base import RejectedError, shorten
from symshape.dims import Bool, Int, SymBool, SymInt, from_sympy
from symshape.tensor.formats import Shape

Query: TypeAlias = Literal[
    "size",
    "sym_size",
    "stride",
    "sym_stride",
    "dim",
    "numel",
    "sym_numel",
    "sym_storage_offset",
    "is_contiguous",
    "sym_is_contiguous",
    "is_strides_like_format",
    "is_non_overlapping_and_dense",
]


class PythonSubclass(Protocol):
    def answer_query(self, query: Query, *args: Any) -> Any: ...


def bad_answer(query: Query, answer: object, expected: str) -> RejectedError:
    message = f"the override for {query} must return {expected}, got {shorten(repr(answer))}"
    return RejectedError("bad-override", message)


def number_from(query: Query, answer: object) -> Int:
    answer = from_sympy(answer)
    if not isinstance(answer, int | SymInt):
        raise bad_answer(query, answer, "an int, a SymInt or None")
    return answer if isinstance(answer, SymInt) else int(answer)


def shape_from(query: Query, answer: object) -> Shape:
    items = list(map(from_sympy, answer)) if isinstance(answer, list | tuple) else None
    if items is None or not all(isinstance(item, int | SymInt) for item in items):
        raise bad_answer(query, answer, "a sequence of ints and SymInts, or None")
    return tuple(number_from(query, item) for item in items)


def flag_from(query: Query, answer: object) -> Bool:
    allows_symbols = query == "sym_is_contiguous"
    if isinstance(answer, bool) or (allows_symbols and isinstance(answer, SymBool)):
        return answer
    raise bad_answer(query, answer, "a bool, a SymBool or None" if allows_symbols else "a bool or None")
