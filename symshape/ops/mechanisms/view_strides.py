"""Reading the same elements at another shape: the size that -1 stands for, and the strides."""

from collections.abc import Iterator

from symshape.dims import Int, expect, product, sym_equal
from symshape.ops.mechanisms.checks import require
from symshape.tensor import Shape, contiguous_strides, has_contiguous_strides


def infer_shape(wanted: Shape, sizes: Shape) -> Shape:
    """`wanted` without its -1, required to have as many elements as `sizes`."""
    numel = product(sizes)
    missing = []
    for dim, size in enumerate(wanted):
        if (is_given := size >= 0) is not True and not expect(is_given):
            missing.append(dim)
    if not missing:
        message = "shape {} must have as many elements as shape {}"
        require(product(wanted) == numel, message, wanted, sizes, code="size-mismatch")
        return wanted
    before, after = wanted[: missing[0]], wanted[missing[0] + 1 :]
    is_placeholder = len(missing) == 1 and wanted[missing[0]] == -1
    require(
        is_placeholder,
        "a shape may hold one -1 and no other negative size, got {}",
        wanted,
        code="negative-size",
    )
    given = product(before + after)
    require(given != 0, "-1 beside a size of 0 could be anything, got {}", wanted, code="size-mismatch")
    message = "the other sizes of {} must divide the {} elements of shape {}"
    require(numel % given == 0, message, wanted, numel, sizes, code="size-mismatch")
    return (*before, numel // given, *after)


def view_strides(sizes: Shape, strides: Shape, shape: Shape) -> Shape | None:
    """Strides that visit the same elements in the same order at `shape`, or `None` if there are none."""
    if has_contiguous_strides(sizes, strides):
        return contiguous_strides(shape)
    if product(sizes) == 0:
        return strides if sym_equal(sizes, shape) else contiguous_strides(shape)
    *inner_runs, (_, outer_step) = _runs(sizes, strides)
    pending = list(shape)
    result: list[Int] = []
    for length, step in inner_runs:
        covered: Int = 1
        while pending and (covered < length) | (pending[-1] == 1):
            result.append(covered * step)
            covered *= pending.pop()
        if covered != length:
            return None
    # The element counts are equal, so what is left fills the outermost run.
    for size in reversed(pending):
        result.append(outer_step)
        outer_step *= size
    return tuple(reversed(result))


def _runs(sizes: Shape, strides: Shape) -> Iterator[tuple[Int, Int]]:
    """The length and step of each group of dims whose elements are evenly spaced, innermost first."""
    length, step = sizes[-1], strides[-1]
    for size, stride in zip(sizes[-2::-1], strides[-2::-1]):
        if (size == 1) | (stride == length * step):
            length *= size
        else:
            yield length, step
            length, step = size, stride
    yield length, step
