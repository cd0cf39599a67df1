"""The styles in which an operator's calls are drawn, so that a few hundred calls reach all its corners.

A fault often needs several rare things at once, such as two sizes of 1 and equal strides. Each style
makes a few of those common.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import attrs

from symshape.base import RejectedError
from symshape.generation import variations as vary
from symshape.generation.arguments import draw_call
from symshape.generation.arguments.defaults import usual_dtypes
from symshape.generation.arguments.draft import stem_of
from symshape.generation.calls import Call
from symshape.generation.choices import RANKS, SIZES, Chooser
from symshape.generation.geometry import COMMON_DTYPES
from symshape.generation.mistakes import mistakes_in
from symshape.ops import OpOverload, Tag
from symshape.tensor import DType

_TRIES = 5
_SHAPE_NAMES = ("size", "shape", "output_size")
_FILLED = (2, 3, 1, 2, 3, 4, 5, 7)
_ABOVE_ONE = (2, 3, 4, 5)
_TINY = (1, 2, 1, 2, 3)
_OFTEN_EMPTY = (1, 0, 2, 1, 0, 3)
_LOW_RANKS = (1, 2, 0, 1, 2, 3)
_MIDDLE_RANKS = (2, 3, 3, 4)
_IMAGE_RANKS = (4, 4, 5)
# Numbers that just fit a dtype, or just do not.
_SCALAR_EDGES: dict[DType, tuple[float, ...]] = {
    DType.uint8: (-1, 255, 256),
    DType.int8: (-129, -128, 127, 128),
    DType.int32: (2**31 - 1, 2**31),
    DType.int64: (2**63 - 1,),
    DType.float16: (65504.0, 65536.0),
    DType.float32: (1e38, 1e39, float("inf")),
}
# One pair for each way in which two dtypes promote.
_DTYPE_PAIRS = [
    (DType[first], DType[second])
    for first, second in map(
        str.split,
        (
            *("bool uint8", "bool float16", "bool complex64", "uint8 int8", "int8 int32", "int64 int16"),
            *("int64 float16", "int32 float64", "int64 complex128", "float16 bfloat16", "bfloat16 float32"),
            *("float32 float64", "float16 complex64", "bfloat16 complex128", "float64 complex64"),
            "complex64 complex128",
        ),
    )
]


@attrs.frozen
class Style:
    variations: Sequence[vary.Variation] = ()
    sizes: Sequence[int] = _FILLED
    ranks: Sequence[int] = RANKS
    dtypes: Sequence[DType] | None = None
    """By default, the one that the operator is surest to accept."""
    nearly_valid: bool = False
    given: str = ""
    """An optional argument that must be given."""

    def draw(self, choose: Chooser, op: OpOverload) -> Call | None:
        """`None` if the call would need a tensor that cannot exist, or lacks the argument to be given."""
        choose = choose.favouring(self.sizes, self.ranks)
        dtypes = self.dtypes or usual_dtypes(stem_of(op.base_name))
        calls = (draw_call(choose, op, dtypes=dtypes, nearly_valid=self.nearly_valid) for _ in range(_TRIES))
        call = next((each for each in calls if each.arguments.get(self.given, True) is not None), None)
        if call is None:
            return None
        try:
            for variation in self.variations:
                call = variation(choose, call)
        except RejectedError:
            return None
        return call


@cache
def styles_for(op: OpOverload) -> list[Style]:
    """One style for each call to draw. An operator with more arguments gets more.

    A vector's seed is its place in this list, so a new style goes at the end, where it changes no id.
    """
    arguments = op.schema.arguments
    tensors = sum(1 + 2 * ("[" in each.type) for each in arguments if each.element_type == "Tensor")
    integers = sum(1 + ("[" in each.type) for each in arguments if each.element_type in ("int", "SymInt"))
    others = sum(each.element_type not in ("Tensor", "int", "SymInt") for each in arguments)
    tensors, integers, others = min(tensors, 4), min(integers, 8), min(others, 3)
    counted = [
        *_general(tensors + integers + others),
        *_of_dtypes(op, tensors, others),
        *(_of_layouts(tensors, integers) if tensors else ()),
        *(_of_broadcasting() if tensors > 1 and op.tags & Tag.POINTWISE else ()),
        *_of_mistakes(op, tensors, integers),
        *_of_edges(tensors, integers),
    ]
    if any(each.has_default for each in arguments):
        counted.append((4, Style([vary.without_defaults])))
    if tensors and any(each.name in _SHAPE_NAMES and "[" in each.type for each in arguments):
        counted.append((10, Style([vary.to_its_own_shape], SIZES, _MIDDLE_RANKS)))
    if tensors == 1 and others and op.tags & Tag.POINTWISE:
        counted.append((20, Style([vary.any_strides, vary.fractional], _TINY, (3,), [DType.int32])))
    return [style for count, style in counted for _ in range(count)]


def _general(arguments: int) -> Iterator[tuple[int, Style]]:
    yield 2 + arguments, Style(sizes=_ABOVE_ONE)
    yield 2 + 2 * arguments, Style()
    yield 2 + 2 * arguments, Style(sizes=_OFTEN_EMPTY, ranks=_LOW_RANKS)
    yield 2 + 2 * arguments, Style(sizes=SIZES, dtypes=COMMON_DTYPES, nearly_valid=True)
    yield 2, Style(ranks=(0,))
    yield 2, Style(sizes=_TINY, ranks=(6, 7))


def _of_dtypes(op: OpOverload, tensors: int, others: int) -> Iterator[tuple[int, Style]]:
    for dtype in COMMON_DTYPES:
        yield 1 + min(others, 2), Style(dtypes=[dtype], ranks=_LOW_RANKS)
    for dtype in (DType.int32, DType.bool, DType.complex64):
        yield 1, Style(dtypes=[dtype], sizes=_OFTEN_EMPTY)
        yield 3, Style([vary.any_strides], dtypes=[dtype], sizes=_TINY, ranks=_MIDDLE_RANKS)
        yield 3, Style([vary.packed(vary.any_order)], dtypes=[dtype], sizes=_TINY, ranks=_IMAGE_RANKS)
    for argument in op.schema.arguments:
        for dtype, values in _SCALAR_EDGES.items() if argument.type in ("Scalar", "Scalar?") else ():
            for value in values:
                yield 1, Style([vary.with_scalar(argument.name, value)], _ABOVE_ONE, (1, 2), [dtype])
    promotes = op.tags & (Tag.POINTWISE | Tag.PROMOTES) or not op.tags
    if tensors > 1 and not promotes:
        yield 3 * tensors, Style([vary.half_precision_input])
        yield 3 * tensors, Style([vary.half_precision_input, vary.with_dtypes(DType.float32, DType.float64)])
    for pair in _DTYPE_PAIRS[:: 1 if promotes else 5] if tensors > 1 else ():
        for first, second in (pair, pair[::-1]):
            mix = vary.with_dtypes(first, second)
            yield 1, Style([mix], ranks=_MIDDLE_RANKS, dtypes=[DType.float32])
            yield 1, Style([mix, vary.weak_operand], ranks=(1,), dtypes=[DType.float32])


def _of_layouts(tensors: int, integers: int) -> Iterator[tuple[int, Style]]:
    count = 2 if tensors == 1 else 3 if integers < 6 else 10
    yield 12 * (integers > 1), Style([vary.without_padding, vary.any_strides], _TINY, _MIDDLE_RANKS)
    orders = (vary.row_major, _MIDDLE_RANKS), (vary.any_order, _MIDDLE_RANKS)
    yield 10 * (tensors == 1), Style([vary.any_strides], _FILLED, (4, 3, 5))
    for sizes in (_TINY, _OFTEN_EMPTY):
        yield 4 * count, Style([vary.any_strides], sizes, _MIDDLE_RANKS)
        yield 2 * count, Style((), sizes, _IMAGE_RANKS)
        for order, ranks in (*orders, (vary.channels_last_order, _IMAGE_RANKS)):
            yield 2 * count, Style([vary.packed(order)], sizes, ranks)
            yield count - 1, Style([vary.packed(order), vary.one_layout_differs], sizes, ranks)


def _of_broadcasting() -> Iterator[tuple[int, Style]]:
    yield 30, Style([vary.broadcast_apart], (1, 0, 2), _MIDDLE_RANKS)
    yield 14, Style([vary.broadcast_apart, vary.packed(vary.any_order)], _OFTEN_EMPTY, _MIDDLE_RANKS)
    yield 6, Style([vary.packed(vary.channels_last_order), vary.all_alike], _FILLED, _IMAGE_RANKS)
    yield 4, Style([vary.packed(vary.any_order), vary.all_alike], _TINY, _MIDDLE_RANKS)
    yield 4, Style([vary.any_strides, vary.all_alike], _FILLED, _LOW_RANKS)
    mix = vary.with_dtypes(DType.int32, DType.float32)
    yield 16, Style([vary.any_strides, mix], _TINY, _MIDDLE_RANKS, [DType.float32])


def _of_mistakes(op: OpOverload, tensors: int, integers: int) -> Iterator[tuple[int, Style]]:
    for argument in op.schema.arguments:
        # A pointwise operator takes a lone tensor of any shape.
        is_lone = argument.element_type == "Tensor" and tensors == 1 and op.tags & Tag.POINTWISE
        for mistake in () if is_lone else mistakes_in(argument):
            yield 1, Style([mistake], _ABOVE_ONE, _MIDDLE_RANKS, given=argument.name)
            if argument.element_type in ("int", "SymInt"):
                yield 1, Style([mistake], _FILLED, (0, 1, 0, 2), given=argument.name)
    yield 4 * min(integers, 2), Style([vary.another_integer], (0,), (1,))
    yield 4 * min(tensors - 1, 2), Style([vary.one_change], ranks=(0,))
    yield 2 * (tensors + integers), Style([vary.one_change])
    yield 2 * (tensors + integers), Style([vary.one_change], _OFTEN_EMPTY, _LOW_RANKS)
    yield 2 * integers, Style([vary.another_integer])


def _of_edges(tensors: int, integers: int) -> Iterator[tuple[int, Style]]:
    yield 2 + integers, Style([vary.enlarged(vary.MEDIUM_SIZES)])
    yield 5 + integers, Style([vary.enlarged(vary.LARGE_SIZES)], _ABOVE_ONE, _LOW_RANKS + _MIDDLE_RANKS)
    yield 2, Style([vary.enlarged(vary.LARGE_SIZES)], _OFTEN_EMPTY, _MIDDLE_RANKS)
    yield 6 * bool(tensors), Style([vary.far_strides], _ABOVE_ONE, _MIDDLE_RANKS)
    yield 4 * min(integers, 4), Style([vary.integer_at_an_edge])
