"""The mechanisms that operators share, each shown on one or two operators."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any

from symshape.conformance.answers import answer
from symshape.conformance.chapters.cases import FORMATS, Dice, shapes, strides_in_order
from symshape.conformance.judge import evaluated
from symshape.conformance.rules import Chapter, Draft
from symshape.conformance.values import Json

CHAPTER = Chapter("ops")

_DTYPES = (
    "bool",
    "uint8",
    "int8",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
)
_SYMBOLS = {"a": {"min": 0, "hint": 4}, "b": {"min": 0, "hint": 6}}
_POINTS = [{"a": a, "b": b} for a, b in ((4, 6), *product((0, 1, 2, 3, 6), repeat=2))]


def _tensor(
    sizes: Sequence[Any], strides: Sequence[Any] | None = None, dtype: str = "float32", offset: int = 0
) -> Json:
    if strides is None:
        strides = strides_in_order(sizes, range(len(sizes) - 1, -1, -1))
    return {"tensor": {"sizes": list(sizes), "strides": list(strides), "offset": offset, "dtype": dtype}}


def _any_layout(dice: Dice, sizes: Sequence[int]) -> Json:
    rank = len(sizes)
    return _tensor(sizes, strides_in_order(sizes, dice.order(rank), dice.sizes((1, 1, 1, 2), rank)))


def _case(op: str, args: Sequence[Any], kwargs: Json) -> Json:
    return {"op": f"aten::{op}", "args": list(args), "kwargs": kwargs}


def _outcome(case: Json) -> Json:
    """PyTorch gives no codes for operators, so the spec asks for none."""
    reply = answer(case)
    assert "result" in reply or reply.get("code") not in (None, "internal", "bad-case"), f"{case}: {reply}"
    return {"result": reply["result"]} if "result" in reply else {"error": True}


def _call(op: str, *args: Any, **kwargs: Any) -> Draft:
    case = _case(op, args, kwargs)
    return Draft(case, _outcome(case))


@CHAPTER.rule("broadcast", "Shapes align at the end, and each pair of sizes is equal or has a 1")
def _broadcast() -> Iterator[Draft]:
    for first, second in product(shapes((0, 1, 2, 3), 0, 1, 2), shapes((0, 1, 3), 1, 2)):
        yield _call("add.Tensor", _tensor(first), _tensor(second))


@CHAPTER.rule("promotion", "Two tensors with dims promote to the narrowest dtype that covers both")
def _promotion() -> Iterator[Draft]:
    for first, second in product(_DTYPES, repeat=2):
        yield _call("mul.Tensor", _tensor([2], dtype=first), _tensor([2], dtype=second))


@CHAPTER.rule("weak-promotion", "A 0-d tensor or a number counts only if its category is higher")
def _weak_promotion() -> Iterator[Draft]:
    weak = [True, 2, 2.5, *(_tensor([], dtype=dtype) for dtype in ("bool", "int64", "float16", "float64"))]
    for dtype, sizes, other in product(_DTYPES, ([2], []), weak):
        yield _call("mul.Tensor", _tensor(sizes, dtype=dtype), other)


@CHAPTER.rule("stride-order", "An elementwise result is dense, with dims in its operands' stride order")
def _stride_order() -> Iterator[Draft]:
    dice = Dice(9)
    for rank in (2, 2, 3, 3, 4) * 30:
        sizes = dice.sizes((1, 2, 2, 3), rank)
        other = [dice.pick((1, size, size)) for size in sizes[dice.pick((0, 0, 1)) :]]
        yield _call("neg", _any_layout(dice, sizes))
        yield _call("add.Tensor", _any_layout(dice, other), _any_layout(dice, sizes))


@CHAPTER.rule("memory-format", "A copy takes the format asked for; preserve_format keeps the stride order")
def _memory_format() -> Iterator[Draft]:
    dice = Dice(10)
    for rank in (1, 2, 3, 4, 4, 5) * 8:
        tensor = _any_layout(dice, dice.sizes((1, 2, 3), rank))
        for name in (*FORMATS, "preserve_format"):
            yield _call("clone", tensor, memory_format={"memory_format": name})


@CHAPTER.rule("dim", "A dim may count from the back, and is rejected outside the rank")
def _dim() -> Iterator[Draft]:
    for sizes, dim in product(([], [2], [2, 3], [2, 3, 4]), range(-5, 5)):
        yield _call("transpose.int", _tensor(sizes), 0, dim)
        yield _call("unsqueeze", _tensor(sizes), dim)


@CHAPTER.rule("reduction", "A reduction drops or keeps its dims, each named once, and is contiguous")
def _reduction() -> Iterator[Draft]:
    tensors = [_tensor([2, 3, 4]), _tensor([2, 3, 4], [1, 2, 6]), _tensor([2, 0, 4], dtype="int8")]
    dim_lists = [None, [], *shapes((0, 1, -1), 1, 2), [2, -1], [0, 1, 2]]
    for tensor, dims, keep in product(tensors, dim_lists, (False, True)):
        yield _call("sum.dim_IntList", tensor, dims, keep)


def _regroupings() -> Iterator[tuple[Json, list[int]]]:
    sizes = [2, 3, 4]
    tensors = [_tensor(sizes, strides_in_order(sizes, order), offset=1) for order in permutations(range(3))]
    tensors += [_tensor(sizes, strides) for strides in ([24, 4, 1], [24, 8, 2], [0, 0, 1], [24, 8, 1])]
    return product(tensors, ([24], [6, 4], [2, 12], [2, 3, 2, 2], [1, 2, 1, 3, 4, 1], [4, 6], [5, 5]))


@CHAPTER.rule("view", "A view may split dims, and merge those that are contiguous with each other")
def _view() -> Iterator[Draft]:
    return (_call("view", tensor, sizes) for tensor, sizes in _regroupings())


@CHAPTER.rule("reshape", "reshape is a view where one exists, and otherwise a contiguous copy")
def _reshape() -> Iterator[Draft]:
    return (_call("reshape", tensor, sizes) for tensor, sizes in _regroupings())


@CHAPTER.rule("infer-size", "One size may be -1, if exactly one value for it fits the element count")
def _infer_size() -> Iterator[Draft]:
    for sizes, target in product(([2, 3], [0, 3], []), shapes((-2, -1, 0, 1, 3, 4), 1, 2)):
        yield _call("view", _tensor(sizes), target)


@CHAPTER.rule("expand", "Expanding gives stride 0 to new dims and to dims of size 1")
def _expand() -> Iterator[Draft]:
    for sizes, target in product(
        ([3], [1, 3], [2, 1]), [*shapes((-1, 0, 2, 3), 1, 2), [4, 2, 3], [-1, 2, 3]]
    ):
        yield _call("expand", _tensor(sizes), target)


@CHAPTER.rule("slice", "A slice clamps its ends and moves the offset; an index is checked, not clamped")
def _slice() -> Iterator[Draft]:
    tensor, ends = _tensor([5, 2], [3, 1], offset=1), (None, -7, -2, 0, 3, 9)
    for start, end, step in (*product(ends, ends, (1, 2, 7)), (0, 3, 0), (3, 0, -1)):
        yield _call("slice.Tensor", tensor, 0, start, end, step)
    yield from (_call("select.int", tensor, 0, index) for index in range(-6, 6))


@CHAPTER.rule("in-place", "An in-place call keeps its target's metadata, which the result must fit")
def _in_place() -> Iterator[Draft]:
    targets = (_tensor([2, 3]), _tensor([2, 3], [1, 4], offset=2), _tensor([1, 3]), _tensor([3]))
    for target, sizes in product(targets, ([], [3], [2, 1], [2, 3], [1, 1, 3])):
        yield _call("mul_.Tensor", target, _tensor(sizes))
    for first, second in product(("bool", "int8", "int64", "float16", "float64", "complex64"), repeat=2):
        yield _call("mul_.Tensor", _tensor([2], dtype=first), _tensor([2], dtype=second))


@CHAPTER.rule("out", "An out= tensor of the right shape keeps its strides, and any other is resized")
def _out() -> Iterator[Draft]:
    layouts = (([2, 3], [3, 1]), ([2, 3], [1, 2]), ([2, 3], [8, 2]), ([0], [1]))
    for strides, out, dtype in product(([3, 1], [1, 2]), layouts, ("float32", "float64", "int64")):
        operand = _tensor([2, 3], strides)
        yield _call("mul.out", operand, operand, out=_tensor(*out, dtype=dtype))


def _at_points(op: str, args: Sequence[Any], must_hold_from: int | None) -> Draft:
    """The concrete outcome at each point, so that no expression is ever expected as text."""
    points = []
    for values in _POINTS:
        outcome = _outcome(_case(op, evaluated(args, values), {}))
        is_general = must_hold_from is not None and min(values.values()) >= must_hold_from
        required = {"required": True} if "result" in outcome and (values is _POINTS[0] or is_general) else {}
        points.append({"at": values} | required | outcome)
    return Draft(_case(op, args, {}) | {"symbols": _SYMBOLS}, {"points": points})


_MATRIX = _tensor(["a", "b"], ["max(b, 1)", 1])
_TRANSPOSED = _tensor(["a", "b"], [1, "max(a, 1)"])
_ROWS = _tensor(["a", 6], [6, 1])


@CHAPTER.rule("guards", "Wherever an answer's guards hold, it equals the concrete answer")
def _guards() -> Iterator[Draft]:
    calls: list[tuple[Any, ...]] = [
        ("add.Tensor", _ROWS, _tensor(["b"], [1])),
        ("add.Tensor", _tensor(["a", 1], [1, 1]), _tensor(["b"], [1])),
        ("add.Tensor", _TRANSPOSED, _MATRIX),
        ("neg", _TRANSPOSED),
        ("clone", _tensor(["a", "b"], [1, "2*a + 1"])),
        ("view", _MATRIX, [-1, 2]),
        ("view", _MATRIX, [{"sym": "b"}, -1]),
        ("reshape", _TRANSPOSED, [-1]),
        ("squeeze", _MATRIX),
        ("expand", _tensor(["a"], [1]), [4]),
        ("slice.Tensor", _MATRIX, 1, 1, 5, 2),
        ("slice.Tensor", _MATRIX, 0, -3, None, 1),
        ("select.int", _MATRIX, 0, 2),
        ("select.int", _MATRIX, 1, -1),
        ("mm", _ROWS, _tensor(["b", 3], [3, 1])),
    ]
    return (_at_points(op, args, must_hold_from=None) for op, *args in calls)


@CHAPTER.rule("general", "Where one answer holds for all sizes from 2 up, no guard excludes any of them")
def _general() -> Iterator[Draft]:
    calls: list[tuple[Any, ...]] = [
        ("neg", _MATRIX),
        ("add.Tensor", _MATRIX, _tensor(["b"], [1])),
        ("transpose.int", _MATRIX, 0, 1),
        ("unsqueeze", _TRANSPOSED, 1),
        ("sum.dim_IntList", _MATRIX, [0], True),
        ("view", _ROWS, [-1, 3]),
        ("view", _MATRIX, [-1]),
        ("expand", _tensor([1, "b"], ["b", 1]), [{"sym": "a"}, -1]),
        ("slice.Tensor", _MATRIX, 1, 1, None, 2),
        ("mm", _MATRIX, _tensor(["b", 3], [3, 1])),
    ]
    return (_at_points(op, args, must_hold_from=2) for op, *args in calls)


@CHAPTER.rule(
    "weak-complex", "A weaker complex operand widens a floating one to the complex dtype that holds it"
)
def _weak_complex() -> Iterator[Draft]:
    for dtype, weak in product((*_DTYPES, "complex128"), ("complex64", "complex128")):
        yield _call("mul.Tensor", _tensor([2], dtype=dtype), _tensor([], dtype=weak))


@CHAPTER.rule("empty-strides", "Packed in a sorted order, a size of 0 counts as 0; in a copy it counts as 1")
def _empty_strides() -> Iterator[Draft]:
    for sizes, order in product(([0, 2, 3], [2, 0, 3], [2, 3, 0], [2, 0, 1]), permutations(range(3))):
        tensor = _tensor(sizes, strides_in_order(sizes, order, (1, 2, 1)))
        yield _call("neg", tensor)
        yield _call("add.Tensor", tensor, _tensor([]))
        yield _call("clone", tensor)


@CHAPTER.rule(
    "view-size-one", "A new dim of size 1 takes its stride from the run inside it, or the innermost"
)
def _view_size_one() -> Iterator[Draft]:
    layouts = [([2, 1], [3, 1]), ([2, 1], [3, 7]), ([1, 2], [7, 3]), ([2, 1, 1], [3, 5, 3]), ([2], [3])]
    for layout, sizes in product(layouts, ([2], [2, 1], [1, 2], [1, 2, 1, 1])):
        yield _call("view", _tensor(*layout), sizes)
    for strides, sizes in product(([3, 7, 1], [4, 7, 1], [4, 3, 1]), ([2, 1, 3], [2, 3, 1], [1, 2, 3])):
        yield _call("view", _tensor([2, 1, 3], strides), sizes)
    for layout, sizes in product((([], []), ([1, 1], [5, 7])), ([], [1], [1, 1, 1])):
        yield _call("view", _tensor(*layout), sizes)


@CHAPTER.rule("expand-size-one", "A new dim that stays at size 1 steps over the dim after it")
def _expand_size_one() -> Iterator[Draft]:
    for leading in ([1], [1, 1], [2, 1], [1, 2], [1, 0]):
        yield _call("expand", _tensor([]), leading)
        for size, stride, wanted in ((3, 1, 3), (3, 2, -1), (0, 2, 0), (1, 5, 1), (1, 5, 4)):
            yield _call("expand", _tensor([size], [stride]), [*leading, wanted])


@CHAPTER.rule("overlap", "An elementwise call is rejected if its target is expanded")
def _overlap() -> Iterator[Draft]:
    for sizes, strides in product(([2, 3], [1, 3], [2, 0]), ([0, 1], [1, 0], [0, 0], [1, 1])):
        target, operand = _tensor(sizes, strides), _tensor(sizes)
        yield _call("mul_.Tensor", target, operand)
        yield _call("mul.out", operand, operand, out=target)
