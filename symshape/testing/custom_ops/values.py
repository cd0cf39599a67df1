"""The elements of the real tensors. They decide data-dependent sizes, and whether indices are in range."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

import torch


class Values(NamedTuple):
    """A way to fill a tensor of any shape."""

    kind: Literal["sample", "constant", "rising", "falling", "random", "offsets", "lengths"]
    number: int = 0
    """The constant, the first value, the seed, or the total that offsets and lengths come to."""


SAMPLE, ZEROS, ONES, DISTINCT = (
    Values("sample"),
    Values("constant"),
    Values("constant", 1),
    Values("rising", 1),
)
VARIED = (
    *(ZEROS, ONES, Values("constant", -1), Values("constant", 100)),
    *(DISTINCT, Values("rising"), Values("falling"), Values("random"), Values("random", 1)),
)


def elements(values: Values, sizes: Sequence[int], sample: Any) -> Any:
    """A tensor of these sizes, of any dtype and layout."""
    count = prod(sizes)
    match values.kind:
        case "sample" if sample.numel():
            return _tiled(sample, sizes)
        case "rising":
            flat = torch.arange(count) + values.number
        case "falling":
            flat = torch.arange(count).flip(0)
        case "random":
            flat = _random(count, values.number, sample)
        case "offsets" | "lengths":
            parts = count - (values.kind == "offsets")
            flat = torch.arange(parts + 1) * values.number // max(parts, 1)
            flat = flat if values.kind == "offsets" else flat.diff()
        case _:
            flat = torch.full([count], values.number)
    return flat.view(sizes)


def _tiled(sample: Any, sizes: Sequence[int]) -> Any:
    """The sample, cut or repeated along each dim, so that rows such as boxes stay whole."""
    if len(sizes) != sample.dim():
        kept = min(len(sizes), sample.dim())
        sample = sample[(0,) * (sample.dim() - kept)][(None,) * (len(sizes) - kept)]
    sample = sample[tuple(slice(size or 1) for size in sizes)]
    if list(sizes) != list(sample.shape):
        sample = sample.repeat([-(-size // held) for size, held in zip(sizes, sample.shape)])
    return sample[tuple(map(slice, sizes))]


def _random(count: int, seed: int, sample: Any) -> Any:
    """Integers stay within the sample's range, since they may be indices."""
    generator = torch.Generator().manual_seed(seed)
    if sample.is_floating_point() or sample.is_complex():
        return torch.randint(-16, 17, [count], generator=generator) / 8
    has_range = sample.numel() and sample.dtype is not torch.bool
    low, high = (int(sample.long().min()), int(sample.long().max())) if has_range else (0, 1)
    return torch.randint(low, high + 1, [count], generator=generator)


def fitting_values(
    sample: Any, new_sizes: Mapping[int, Collection[int]], integers: Collection[int]
) -> Iterator[Values]:
    """What an integer tensor might have to hold now, likeliest first, judging by what the sample held.

    `new_sizes` says what each of the sample's sizes has become, and `integers` are the integer arguments.
    """
    held = sample.tolist() if sample.dim() == 1 and sample.dtype is not torch.bool else []
    rises = bool(held) and held == sorted(held)
    if held:
        yield from (Values("offsets", size) for size in new_sizes.get(held[-1], ()) if rises)
        yield from (Values("lengths", size) for size in new_sizes.get(sum(held), ()))
    yield from (SAMPLE, ZEROS, Values("rising"), ONES)
    if rises and held[0] == 0 and held[-1] not in new_sizes:
        yield from (Values("offsets", size) for size in integers)
