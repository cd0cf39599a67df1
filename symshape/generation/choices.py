"""The source of every random decision in this package.

A generator is a plain function of a `Chooser`. Hypothesis, a seeded `Random` or a recorded tape can
stand behind it, so one generator serves as a strategy and as a fast sweep. A lower choice always means
a plainer value, which is what makes both shrink.
"""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Self, TypeVar

T = TypeVar("T")

SIZES = (1, 1, 1, 1, 2, 2, 2, 2, 0, 0, 3, 3, 3, 3, 4, 4, 5, 6, 7, 8)
RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5)


class Chooser:
    """`sizes` and `ranks` are those that shapes are made of, where a generator allows any of them."""

    def __init__(
        self, below: Callable[[int], int], sizes: Sequence[int] = SIZES, ranks: Sequence[int] = RANKS
    ) -> None:
        self._below = below
        self.sizes, self.ranks = sizes, ranks

    def favouring(self, sizes: Sequence[int], ranks: Sequence[int]) -> Self:
        return type(self)(self._below, sizes, ranks)

    @classmethod
    def seeded(cls, seed: int | str) -> Self:
        return cls(Random(seed).randrange)

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high` inclusive, or `low` if there is no such range."""
        return low + self._below(high - low + 1) if high > low else low

    def pick(self, options: Sequence[T]) -> T:
        """List the plainest option first, and repeat an option to make it likelier."""
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, odds: int) -> bool:
        return self.integer(1, odds) == odds

    def shuffled(self, items: Iterable[T]) -> list[T]:
        rest = list(items)
        return [rest.pop(self.integer(0, len(rest) - 1)) for _ in range(len(rest))]

    def subset(self, items: Iterable[T], at_least: int = 0) -> list[T]:
        """Some of the items, in any order."""
        shuffled = self.shuffled(items)
        return shuffled[: self.integer(at_least, len(shuffled))]
