"""A call that is being drawn, and the register of recipes.

A recipe returns the arguments that depend on each other, by name. It gives a tensor as its shape, and
`self` stands for the first tensor whatever its name. Names that the schema lacks are passed over, so one
recipe serves every overload, and `defaults` draws whatever it leaves out.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import attrs

from symshape.generation import geometry
from symshape.generation.choices import Chooser
from symshape.ops import Argument, Schema
from symshape.tensor import DType

Values: TypeAlias = dict[str, Any]


@attrs.frozen
class Operand:
    """A tensor whose layout is not drawn yet."""

    sizes: Sequence[int]
    dtype: DType | None = None
    """By default it follows from the argument's name, and is usually the call's own."""
    strides: Sequence[int] | None = None
    """Only for an operator that accepts few layouts."""


@attrs.frozen
class CallDraft:
    schema: Schema
    choose: Chooser
    dtype: DType
    """The dtype of most of the operands."""

    @property
    def stem(self) -> str:
        return stem_of(self.schema.base_name)

    @property
    def spatial_rank(self) -> int:
        """The 2 of `conv2d`. If the name has none, any."""
        found = re.search(r"([123])d", self.stem)
        return int(found[1]) if found else self.choose.pick((1, 2, 2, 3))

    def argument(self, name: str) -> Argument | None:
        return next((each for each in self.schema.arguments if each.name == name), None)

    def size(self, low: int = 0, high: int = 8) -> int:
        return geometry.draw_size(self.choose, low, high)

    def sizes(self, count: int, low: int = 0, high: int = 8) -> list[int]:
        return geometry.draw_sizes(self.choose, count, low, high)

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.choose.integer(low, high) for _ in range(count)]

    def shape(self, min_rank: int = 0, max_rank: int | None = None) -> list[int]:
        highest = max(5, *self.choose.ranks) if max_rank is None else max_rank
        return geometry.draw_shape(self.choose, min_rank, highest)

    def dim(self, rank: int) -> int:
        return geometry.draw_dim(self.choose, rank)

    def dims(self, rank: int, at_least: int = 0) -> list[int]:
        return geometry.draw_dims(self.choose, rank, at_least)

    def shape_and_dim(self, min_rank: int = 1) -> tuple[list[int], int]:
        shape = self.shape(min_rank)
        return shape, self.dim(len(shape))

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        return geometry.draw_broadcastable(self.choose, shape)

    def operands(self, *shapes: Any) -> Values:
        """Name the shapes after the schema's tensor arguments, in order."""
        names = [each.name for each in self.schema.arguments if each.element_type == "Tensor"]
        return dict(zip(names, shapes))


Recipe: TypeAlias = Callable[[CallDraft], Values]
_recipes: list[tuple[re.Pattern[str], Recipe]] = []


def recipe(*patterns: str) -> Callable[[Recipe], Recipe]:
    """Use the function for each operator whose stem matches one of the regular expressions."""

    def register(function: Recipe) -> Recipe:
        _recipes.append((re.compile("|".join(patterns)), function))
        return function

    return register


@cache
def stem_of(base_name: str) -> str:
    """The name without its variant: `aten::_unsafe_view`, `view_copy` and `view` are all `view`."""
    name = base_name.removeprefix("aten::").strip("_").removeprefix("unsafe_")
    return name if name in ("index_copy", "to_copy") else name.removesuffix("_copy")


@cache
def recipe_for(stem: str) -> Recipe | None:
    return next((function for pattern, function in _recipes if pattern.fullmatch(stem)), None)


def replaced(shape: Sequence[int], dim: int, *sizes: int) -> list[int]:
    """The shape with any number of sizes in the place of one dim."""
    index = dim % max(len(shape), 1)
    return [*shape[:index], *sizes, *shape[index + 1 :]] if shape else []
