"""Find runs of statements that can be parsed apart, since a syntax tree takes 8 kB for each statement.

The runs are guessed from indentation alone. `Source` checks each guess, so a wrong one costs only time.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

_MIN_LINES = 200
_WINDOWS = 32
_MAX_DEPTH = 8


def find_pieces(lines: Sequence[str]) -> list[range]:
    """The indexes of each run's lines. A short text has none."""
    shortest = max(_MIN_LINES, len(lines) // (8 * _WINDOWS))
    window = 8 * shortest
    if len(lines) <= window:
        return []
    indents = list(_statement_indents(lines))
    windows = [(start, min(start + window, len(lines))) for start in range(0, len(lines), window)]
    return [piece for start, stop in windows for piece in _runs(indents, start, stop, shortest, 0)]


def _runs(indents: list[int | None], start: int, stop: int, shortest: int, depth: int) -> Iterator[range]:
    if stop - start < shortest or depth > _MAX_DEPTH:
        return
    outermost = min((indent for indent in indents[start:stop] if indent is not None), default=None)
    if outermost is None:
        return
    cuts = [index for index in range(start, stop) if indents[index] == outermost]
    if outermost and cuts[-1] - cuts[0] >= shortest:
        yield range(cuts[0], cuts[-1])
        gaps = [(start - 1, cuts[0]), (cuts[-1], stop)]
    else:
        gaps = list(pairwise([start - 1, *cuts, stop]))
    for before, after in gaps:
        yield from _runs(indents, before + 1, after, shortest, depth + 1)


def _statement_indents(lines: Sequence[str]) -> Iterator[int | None]:
    """`None` for a line on which no statement seems to start."""
    is_continued = False
    for line in lines:
        code = line.lstrip(" \t")
        if not code or code[0] == "#":
            yield None
            continue
        yield None if is_continued or code[0] in ")]}" else len(line) - len(code)
        is_continued = code[-1] in ",([{\\"
