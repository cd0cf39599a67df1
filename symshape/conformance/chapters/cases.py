"""What the chapters build their cases from."""

import json
import random
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, TypeVar

from symshape.conformance.values import Json

Item = TypeVar("Item")

POLICIES = ("default", "strides", "sizes")
FORMATS = ("contiguous_format", "channels_last", "channels_last_3d")
SYMBOLS: Json = {
    "s": {"min": 0, "hint": 4},
    "t": {"min": 0, "hint": 7},
    "u": {"min": 0},
    "j": {"nested": True},
}

PLAIN: Json = {"sizes": [2, 3], "strides": [3, 1], "offset": 5}
STALE_BIT = PLAIN | {"bit": True}
HINTED = PLAIN | {"sizes": ["s", 3]}
UNHINTED = PLAIN | {"sizes": ["u", 3]}
NESTED = PLAIN | {"sizes": ["j", 3]}
SYMBOL_IN_STRIDES = PLAIN | {"strides": ["s", 1]}
SYMBOL_IN_OFFSET = PLAIN | {"offset": "s"}
WITH_SYMBOLS = (HINTED, UNHINTED, NESTED, SYMBOL_IN_STRIDES, SYMBOL_IN_OFFSET)
WITH_BIT = (STALE_BIT, *WITH_SYMBOLS)
STORED_STATES = (PLAIN, *WITH_BIT)

SIZE_CALLS: list[tuple[Any, ...]] = [
    *[(name,) for name in ("sizes", "sym_sizes", "dim", "numel", "sym_numel", "is_empty")],
    *product(("size", "sym_size"), (0, -1)),
    ("storage_offset",),
    ("sym_storage_offset",),
]
STRIDE_CALLS: list[tuple[Any, ...]] = [("strides",), ("sym_strides",), ("stride", 0), ("stride", -1)]
FLAG_CALLS: list[tuple[Any, ...]] = [
    *product(("is_contiguous", "sym_is_contiguous"), FORMATS[:2]),
    ("is_strides_like", "channels_last"),
    ("is_non_overlapping_and_dense",),
    ("sym_is_non_overlapping_and_dense",),
]
ALL_CALLS = [*SIZE_CALLS, *STRIDE_CALLS, *FLAG_CALLS]


def requesting(tensor: Json, custom: str = "default", python: str = "default") -> Json:
    requests = {"custom_policy": custom, "python_policy": python}
    return tensor | {key: policy for key, policy in requests.items() if policy != "default"}


def under_custom_policies(*tensors: Json) -> list[Json]:
    return [requesting(tensor, custom) for tensor in tensors for custom in POLICIES]


def under_all_requests(*tensors: Json) -> list[Json]:
    return [requesting(tensor, *requests) for tensor in tensors for requests in product(POLICIES, repeat=2)]


def make_case(kind: str, tensor: Json, **fields: Any) -> Json:
    """A case that declares those of `SYMBOLS` that it uses."""
    case = {"kind": kind, "tensor": tensor, **fields}
    text = json.dumps(case)
    used = {
        name: declared for name, declared in SYMBOLS.items() if f'"{name}"' in text or f'"{name} ' in text
    }
    return case | {"symbols": used} if used else case


def read(tensor: Json, accessor: str, *args: Any) -> Json:
    return make_case("accessor", tensor, accessor=accessor, args=list(args))


def mutate(tensor: Json, mutator: str, *args: Any) -> Json:
    return make_case("mutator", tensor, mutator=mutator, args=list(args))


def shapes(sizes: Sequence[Any], *ranks: int) -> Iterator[list[Any]]:
    for rank in ranks:
        yield from map(list, product(sizes, repeat=rank))


class Dice:
    """Choices that are the same in every Python: only `random()` is promised never to change."""

    def __init__(self, seed: int | str) -> None:
        self._random = random.Random(seed).random

    def below(self, bound: int) -> int:
        return int(self._random() * bound)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]

    def sizes(self, choices: Sequence[int], rank: int) -> list[int]:
        return [self.pick(choices) for _ in range(rank)]

    def order(self, rank: int) -> list[int]:
        return sorted(range(rank), key=lambda _: self._random())


def strides_in_order(sizes: Sequence[int], order: Sequence[int], gaps: Sequence[int] = ()) -> list[int]:
    """Strides for dims listed from the fastest. Each gap multiplies the stride of its place in the order."""
    strides, step = [0] * len(sizes), 1
    for place, dim in enumerate(order):
        strides[dim] = step = step * (gaps[place] if gaps else 1)
        step *= max(sizes[dim], 1)
    return strides
