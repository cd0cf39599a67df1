"""What `check_sizes` returns and raises."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from symshape.base import Position, plural
from symshape.dims import Guard

MAX_RECORDINGS = 100
_MOST_SHOWN = 12


@attrs.frozen
class Region:
    """Sizes at which the code takes one path, and runs."""

    conditions: tuple[Guard, ...]
    """Beyond the ranges. Each knows the line that it comes from."""
    example: dict[str, int]
    """The sizes of its recording."""
    assumptions: tuple[str, ...] = ()
    """What the recording assumed of tensors' values, which no condition on sizes ensures."""

    def holds(self, sizes: Mapping[str, int]) -> bool:
        return all(each.holds(sizes) for each in self.conditions)

    def __str__(self) -> str:
        texts = [
            f"({each})" if " or " in str(each) and self.conditions[1:] else str(each)
            for each in self.conditions
        ]
        return " and ".join(texts) or "everywhere"


class Regions(tuple[Region, ...]):
    @property
    def assumptions(self) -> list[str]:
        return list(dict.fromkeys(each for region in self for each in region.assumptions))

    def lines(self) -> Iterator[str]:
        yield from _some([f"  {region}" for region in self])
        yield from _some([f"It assumes at {each}" for each in self.assumptions])

    def __str__(self) -> str:
        return "\n".join([f"It runs at every size, in {plural(len(self), 'region')}:", *self.lines()])


def _some(lines: Sequence[str]) -> Sequence[str]:
    return [*lines[:_MOST_SHOWN], *[f"  and {len(lines) - _MOST_SHOWN:,} more"] * (len(lines) > _MOST_SHOWN)]


class SizesError(AssertionError):
    """The code fails at `sizes`, the smallest at which it does. If that is `None`, the budget ran out."""

    def __init__(
        self,
        message: str,
        sizes: dict[str, int] | None = None,
        where: Position | None = None,
        regions: Sequence[Region] = (),
    ) -> None:
        super().__init__(message)
        self.sizes = sizes
        self.where = where
        self.regions = Regions(regions)
        """Where it was found to run before that."""
