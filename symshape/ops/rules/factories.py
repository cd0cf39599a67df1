"""Operators that make a tensor from sizes, or in the likeness of another."""

import math
from collections.abc import Callable
from typing import Any

from symshape.devices import Device
from symshape.dims import Int, product, sym_max
from symshape.ops.binding import scalar_dtype
from symshape.ops.mechanisms.checks import reject, require, require_equal, require_rank, unmodelled
from symshape.ops.mechanisms.options import create, placement
from symshape.ops.mechanisms.outputs import allocate, fresh_like
from symshape.ops.mechanisms.promotion import default_dtype_of, result_type
from symshape.ops.mechanisms.scalars import (
    INEXACT,
    REAL_NUMBERS,
    Scalar,
    require_fill_value,
    require_kind,
)
from symshape.ops.registry import overload_names, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, Shape, checked_sizes, contiguous_strides


@rule("empty.memory_format", tags=Tag.METADATA_ONLY)
@rule("zeros", "ones", "_efficientzerotensor", tags=Tag.FACTORY)
def empty(size: Shape, *options: Any) -> Tensor:
    return create(size, *options)


@rule("full", tags=Tag.FACTORY)
def full(size: Shape, fill_value: Scalar, dtype: DType | None, *options: Any) -> Tensor:
    return _filled(create(size, dtype or default_dtype_of(fill_value), *options), fill_value)


def _filled(tensor: Tensor, value: Scalar) -> Tensor:
    require_fill_value(tensor, value)
    return tensor


@rule("scalar_tensor", tags=Tag.FACTORY)
def scalar_tensor(value: Scalar, *options: Any) -> Tensor:
    return _filled(create((), *options), value)


@rule("empty_strided", tags=Tag.METADATA_ONLY)
def empty_strided(
    size: Shape,
    stride: Shape,
    dtype: DType | None,
    layout: Layout | None,
    device: Device | None,
    _: bool | None,
) -> Tensor:
    shape = checked_sizes(size)
    require_equal(len(shape), len(stride), "the lengths of size and stride")
    return allocate(shape, _usable_strides(shape, stride), dtype or DType.float32, placement(layout, device))


def _usable_strides(shape: Shape, strides: Shape) -> Shape:
    """A negative stride passes if it addresses nothing, and is replaced by a contiguous one."""
    usable = list(strides)
    for dim in reversed(range(len(shape))):
        if strides[dim] < 0:
            unused = (shape[dim] == 1) | (product(shape) == 0)
            require(unused, "strides must not be negative, got {}", strides, code="negative-stride")
            usable[dim] = usable[dim + 1] * sym_max(shape[dim + 1], 1) if dim + 1 < len(shape) else 1
    return tuple(usable)


@rule("empty_permuted", tags=Tag.METADATA_ONLY)
def empty_permuted(size: Shape, physical_layout: tuple[int, ...], *options: Any) -> Tensor:
    order = [int(dim) for dim in physical_layout]
    message = "physical_layout must list each of the {} dims once, got {}"
    require(sorted(order) == list(range(len(size))), message, len(size), order, code="dim-range")
    strides = dict(zip(order, contiguous_strides(checked_sizes(size[dim] for dim in order))))
    return empty_strided(size, tuple(strides[dim] for dim in range(len(size))), *options)


@rule("empty_like", tags=Tag.METADATA_ONLY)
@rule("zeros_like", "ones_like", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def empty_like(
    self: Tensor,
    dtype: DType | None,
    layout: Layout | None,
    device: Device | None,
    pin_memory: bool | None,
    memory_format: MemoryFormat | None,
) -> Tensor:
    return fresh_like(self, dtype, memory_format, placement(layout, device, self.device))


@rule("full_like", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def full_like(self: Tensor, fill_value: Scalar, *options: Any) -> Tensor:
    return _filled(empty_like(self, *options), fill_value)


@rule("new_empty", tags=Tag.METADATA_ONLY)
@rule("new_zeros", "new_ones", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def new_empty(self: Tensor, size: Shape, *options: Any) -> Tensor:
    return create(size, *_inherited(self, *options))


@rule("new_full", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def new_full(self: Tensor, size: Shape, fill_value: Scalar, *options: Any) -> Tensor:
    return full(size, fill_value, *_inherited(self, *options))


@rule("new_empty_strided", tags=Tag.METADATA_ONLY)
def new_empty_strided(self: Tensor, size: Shape, stride: Shape, *options: Any) -> Tensor:
    return empty_strided(size, stride, *_inherited(self, *options))


def _inherited(
    like: Tensor, dtype: DType | None, layout: Layout | None, device: Device | None, pin_memory: bool | None
) -> tuple[DType, Layout | None, Device, bool | None]:
    return dtype or like.dtype, layout, device or like.device, pin_memory


@rule("eye", tags=Tag.FACTORY)
def eye(n: Int, *options: Any) -> Tensor:
    return create((n, n), *options)


@rule("eye.m", tags=Tag.FACTORY)
def rectangular_eye(n: Int, m: Int, *options: Any) -> Tensor:
    return create((n, m), *options)


@rule("arange", tags=Tag.FACTORY)
def arange_to(end: Scalar, *options: Any) -> Tensor:
    return arange(0, end, 1, *options)


@rule("arange.start", tags=Tag.FACTORY)
def arange_between(start: Scalar, end: Scalar, *options: Any) -> Tensor:
    return arange(start, end, 1, *options)


@rule("arange.start_step", tags=Tag.FACTORY)
def arange(start: Scalar, end: Scalar, step: Scalar, dtype: DType | None, *options: Any) -> Tensor:
    numbers: tuple[Scalar, ...] = (start, end, step)
    require(not any(type(each) is complex for each in numbers), "a range must be real, got {}", numbers)
    bounded = numbers if dtype is DType.int64 else (start, end)
    is_finite = all(type(each) is not float or math.isfinite(each) for each in bounded)
    require(is_finite, "a range must be finite, got {}", numbers)
    dtype = dtype or result_type(0, *numbers)
    require_kind(dtype, REAL_NUMBERS, "the result")
    require((step > 0) | (step < 0), "step must be positive or negative, got {}", step)
    message = "a range must run the way of its step, got {} to {} by {}"
    require(end >= start if step > 0 else end <= start, message, start, end, step)
    if dtype is DType.int64:
        numbers = tuple(number if _is_integer(number) else math.trunc(number) for number in numbers)
        require(numbers[2] != 0, "the step of an int64 range must not round to 0, got {}", step)
    return create((_range_length(*numbers),), dtype, *options)


def _is_integer(number: Scalar) -> bool:
    return scalar_dtype(number).is_integral


def _range_length(start: Scalar, end: Scalar, step: Scalar) -> Int:
    if step < 0:
        return _range_length(-start, -end, -step)
    # Whole floats beside a symbol, as in `arange(0.0, n)`, need not pin it to its hint.
    numbers = [
        int(each) if type(each) is float and each.is_integer() else each for each in (start, end, step)
    ]
    if all(map(_is_integer, numbers)):
        start, end, step = numbers
        return (end - start + step - 1) // step
    return math.ceil(min((end - start) / step, 2.0**63))


_ENDS = ("", ".Tensor_Tensor", ".Tensor_Scalar", ".Scalar_Tensor")


def _like_number(end: Tensor | Scalar) -> Scalar:
    if not isinstance(end, Tensor):
        return end
    require_rank(end, 0, "start and end")
    return 0j if end.dtype.is_complex else 0.0


@rule(*[f"linspace{ends}" for ends in _ENDS], mixes_devices=True, tags=Tag.FACTORY)
def linspace(start: Scalar, end: Scalar, steps: Int, dtype: DType | None, *options: Any) -> Tensor:
    inferred = result_type(0.0, _like_number(start), _like_number(end))
    if dtype and inferred.is_complex and not dtype.is_complex:
        reject("complex ends need a complex dtype, got {}", dtype, code="dtype")
    return create((steps,), dtype or inferred, *options)


@rule(*[f"logspace{ends}" for ends in _ENDS], mixes_devices=True, tags=Tag.FACTORY)
def logspace(start: Scalar, end: Scalar, steps: Int, base: float, *options: Any) -> Tensor:
    return linspace(start, end, steps, *options)


@rule("tril_indices", tags=Tag.FACTORY)
def tril_indices(row: Int, col: Int, offset: Int, dtype: DType | None, *options: Any) -> Tensor:
    return _coordinates(_lower_triangle_size(row, col, offset), dtype, *options)


@rule("triu_indices", tags=Tag.FACTORY)
def triu_indices(row: Int, col: Int, offset: Int, dtype: DType | None, *options: Any) -> Tensor:
    return _coordinates(_lower_triangle_size(col, row, -offset), dtype, *options)


def _lower_triangle_size(rows: Int, columns: Int, offset: Int) -> Int:
    """An unbounded staircase, less what sticks out past the last column and above the first row."""
    checked_sizes((rows, columns))

    def staircase(longest: Int) -> Int:
        steps = sym_max(longest, 0)
        return steps * (steps + 1) // 2

    whole = staircase(rows + offset) - staircase(rows + offset - columns)
    return whole - staircase(offset) + staircase(offset - columns)


def _coordinates(count: Int, dtype: DType | None, *options: Any) -> Tensor:
    return create((2, count), dtype or DType.int64, *options)


def _register_window(name: str) -> None:
    """The overloads differ in the parameters that come before the options."""

    @rule(
        *[each for each in overload_names(f"aten::{name}_window") if not each.endswith("out")],
        tags=Tag.FACTORY,
    )
    def window(window_length: Int, *rest: Any) -> Tensor:
        result = create((window_length,), *rest[-4:])
        require_kind(result.dtype, INEXACT, "a window")
        return result


for _name in ("bartlett", "blackman", "hamming", "hann", "kaiser"):
    _register_window(_name)


@rule("fft_fftfreq", tags=Tag.FACTORY)
def frequencies(n: Int, spacing: float, *options: Any) -> Tensor:
    result = create((n,), *options)
    require_kind(result.dtype, INEXACT, "frequencies")
    return result


@rule("fft_rfftfreq", tags=Tag.FACTORY)
def one_sided_frequencies(n: Int, spacing: float, *options: Any) -> Tensor:
    if n < 0:
        unmodelled("a negative n")
    return frequencies(n // 2 + 1, spacing, *options)


def _register_range_into(name: str, make: Callable[..., Tensor]) -> None:
    @rule(name, sees_out=True, tags=Tag.FACTORY)
    def range_into(*args: Any) -> Tensor:
        """An `out` with as many elements as the range keeps its shape."""
        out: Tensor = args[-1]
        result = make(*args[:-1], out.dtype, None, out.device, None)
        return out if out.numel() == result.numel() else result


_register_range_into("arange.start_out", arange)
_register_range_into("linspace.out", linspace)
_register_range_into("logspace.out", logspace)
_register_range_into("fft_fftfreq.out", frequencies)
_register_range_into("fft_rfftfreq.out", one_sided_frequencies)
