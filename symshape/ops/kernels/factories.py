"""New tensors, and copies."""

from typing import Any

from symshape.dims import sym_equal
from symshape.ops.kernels.common import (
    adds_no_calls,
    contiguous,
    copy,
    empty,
    expanded,
    fill,
    into,
    kernel,
    options,
)
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat, contiguous_format, preserve_format

_GRAIN_SIZE = 32768
_LEAST_BLOCKED_COPY = 60 * 60

adds_no_calls("empty.memory_format empty_strided", any_device=True)
adds_no_calls("scalar_tensor fill_.Scalar exponential_ bernoulli_.float random_ random_.from random_.to")
adds_no_calls("uniform_ normal_", unless=lambda self, *_: self.dtype.is_complex)


def _keywords(given: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(("dtype", "layout", "device", "pin_memory", "memory_format"), given))


def _empty(result: Tensor, given: tuple[Any, ...], shape: tuple[int, ...] | None = None) -> Tensor:
    """`given` is a factory's dtype, layout, device and pin_memory."""
    keywords = _keywords(given) | {"dtype": result.dtype}
    return aten.empty.memory_format(result.shape if shape is None else shape, **keywords)


def _like(result: Tensor, **keywords: Any) -> Tensor:
    return aten.empty_strided.default(result.shape, result.stride(), **options(result), **keywords)


@kernel("zeros", any_device=True)
def zeros(result: Tensor, *args: Any) -> Any:
    return aten.zero_.default(_empty(result, args[-4:]))


@kernel("ones", any_device=True)
def ones(result: Tensor, *args: Any) -> Tensor:
    return fill(_empty(result, args[-4:]), 1.0)


@kernel("full", any_device=True)
def full(result: Tensor, size: Any, value: Any, *given: Any) -> Tensor:
    return fill(_empty(result, given), value)


@kernel("rand rand.generator", any_device=True)
def rand(result: Tensor, *args: Any) -> Any:
    return aten.uniform_.default(_empty(result, args[-4:]))


@kernel("randn randn.generator", any_device=True)
def randn(result: Tensor, *args: Any) -> Any:
    return aten.normal_.default(_empty(result, args[-4:]))


@kernel("empty_like", any_device=True)
def empty_like(result: Tensor, self: Tensor, *given: Any) -> Any:
    pin_memory, memory_format = given[-2:]
    if memory_format in (None, preserve_format):
        return _like(result, pin_memory=pin_memory)
    keywords = options(result) | {"pin_memory": pin_memory, "memory_format": memory_format}
    return aten.empty.memory_format(result.shape, **keywords)


@kernel("zeros_like", any_device=True)
def zeros_like(result: Tensor, self: Tensor, *given: Any) -> Any:
    return aten.zero_.default(aten.empty_like.default(self, **_keywords(given) | options(result)))


@kernel("ones_like", any_device=True)
def ones_like(result: Tensor, self: Tensor, *given: Any) -> Tensor:
    return full_like(result, self, 1.0, *given)


@kernel("full_like", any_device=True)
def full_like(result: Tensor, self: Tensor, value: Any, *given: Any) -> Tensor:
    return fill(aten.empty_like.default(self, **_keywords(given)), value)


@kernel("rand_like", any_device=True)
def rand_like(result: Tensor, self: Tensor, *given: Any) -> Any:
    return aten.uniform_.default(aten.empty_like.default(self, **_keywords(given)))


@kernel("randn_like", any_device=True)
def randn_like(result: Tensor, self: Tensor, *given: Any) -> Any:
    return aten.normal_.default(aten.empty_like.default(self, **_keywords(given)))


@kernel("new_empty", any_device=True)
def new_empty(result: Tensor, *args: Any) -> Any:
    return aten.empty.memory_format(result.shape, **options(result), pin_memory=args[-1])


@kernel("new_empty_strided", any_device=True)
def new_empty_strided(result: Tensor, *args: Any) -> Tensor:
    return _like(result, pin_memory=args[-1])


@kernel("new_zeros", any_device=True)
def new_zeros(result: Tensor, self: Tensor, size: Any, *given: Any) -> Any:
    return aten.zero_.default(aten.new_empty.default(self, size, **_keywords(given)))


@kernel("new_ones", any_device=True)
def new_ones(result: Tensor, self: Tensor, size: Any, *given: Any) -> Tensor:
    return new_full(result, self, size, 1.0, *given)


@kernel("new_full", any_device=True)
def new_full(result: Tensor, self: Tensor, size: Any, value: Any, *given: Any) -> Tensor:
    return fill(aten.new_empty.default(self, size, **_keywords(given)), value)


@kernel("arange arange.start arange.start_step", any_device=True)
def arange(result: Tensor, *args: Any) -> Tensor:
    limits = args[:-4] if len(args) > 5 else (0, args[0])
    return into(aten.arange.start_out, _empty(result, args[-4:], (0,)), result, *limits)


@kernel("arange.start_out")
def sequence_into(result: Tensor, *args: Any) -> None:
    if not sym_equal(args[-1].shape, result.shape):
        aten.resize_.default(args[-1], result.shape)
    elif not result.is_contiguous():
        copy(result, contiguous(result))


@kernel("linspace.out")
def linspace_into(result: Tensor, start: Any, end: Any, steps: Any, out: Tensor) -> None:
    sequence_into(result, out)
    if steps == 1:
        fill(result, start)


@kernel("linspace", any_device=True)
def linspace(result: Tensor, *args: Any) -> Tensor:
    return into(aten.linspace.out, _empty(result, args[-4:]), result, *args[:-4])


@kernel("eye", any_device=True)
def square_eye(result: Tensor, n: Any, *given: Any) -> Any:
    return aten.eye.m(n, n, **_keywords(given))


@kernel("eye.m", any_device=True)
def eye(result: Tensor, n: Any, m: Any, *given: Any) -> Tensor:
    return into(aten.eye.m_out, _empty(result, given, (0,)), result, n, m)


@kernel("eye.m_out")
def eye_into(result: Tensor, *args: Any) -> None:
    aten.zero_.default(aten.resize_.default(args[-1], result.shape))


@kernel("zero_")
def zero(result: Tensor, self: Tensor) -> None:
    """A small tensor without gaps is cleared by `memset`."""
    if not (0 < self.numel() < _GRAIN_SIZE and self.impl.is_non_overlapping_and_dense()):
        fill(self, 0)


@kernel("fill_.Tensor")
def fill_with_tensor(result: Tensor, self: Tensor, value: Tensor) -> None:
    copy(self, value)


@kernel("copy_")
def copy_in_place(result: Tensor, self: Tensor, source: Tensor, non_blocking: bool) -> None:
    """A large transposed matrix is copied in blocks, through a buffer."""
    if self.dim() == source.dim() == 2 and self.dtype is source.dtype:
        is_transposed = sym_equal(source.stride(), (1, source.shape[0])) & sym_equal(self.shape, source.shape)
        if is_transposed & (self.numel() >= _LEAST_BLOCKED_COPY) and self.is_contiguous():
            empty(self, (120, 120) if self.dtype is DType.uint8 else (60, 60))


def _keeps_strides(self: Tensor, memory_format: MemoryFormat | None) -> bool:
    return memory_format in (None, preserve_format) and bool(self.impl.is_non_overlapping_and_dense())


@kernel("clone", any_device=True)
def clone(result: Tensor, self: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    if _keeps_strides(self, memory_format):
        return copy(_like(result), self)
    chosen = None if memory_format is preserve_format else memory_format
    given = {} if chosen is None else options(self)
    return copy(aten.empty_like.default(self, **given, memory_format=chosen), self)


@kernel("_to_copy", any_device=True)
def to_copy(result: Tensor, self: Tensor, *given: Any) -> Tensor:
    non_blocking, memory_format = given[-2:]
    if memory_format in (None, preserve_format):
        return copy(_like(result, pin_memory=False), self, non_blocking)
    keywords = options(result) | {"pin_memory": False, "memory_format": memory_format}
    return copy(aten.empty.memory_format(result.shape, **keywords), self, non_blocking)


@kernel("randint randint.low", any_device=True)
def randint(result: Tensor, *args: Any) -> Any:
    low, high = (0, *args[:-5])[-2:]
    return getattr(aten.random_, "from")(_empty(result, args[-4:]), low, high)


@kernel("randperm", any_device=True)
def randperm(result: Tensor, n: Any, *given: Any) -> Tensor:
    return into(aten.randperm.generator_out, _empty(result, given), result, n, generator=None)


@kernel("randperm.generator_out")
def randperm_into(result: Tensor, n: Any, generator: Any, out: Tensor) -> None:
    aten.scalar_tensor.default(0, **options(out))
    for _ in range(2):
        aten.resize_.default(out, result.shape)


@kernel("bernoulli bernoulli.p")
def bernoulli(result: Tensor, self: Tensor, *rest: Any) -> Any:
    out = aten.empty_like.default(self, memory_format=contiguous_format)
    return aten.bernoulli_(out, rest[0] if len(rest) == 2 else self)


@kernel("bernoulli_.Tensor")
def bernoulli_in_place(result: Tensor, self: Tensor, p: Tensor, generator: Any) -> None:
    if self.numel() != 0:
        expanded(aten.to.dtype_layout(p, device=self.device), self.shape)


@kernel("fill.Scalar fill.Tensor", any_device=True)
def filled(result: Tensor, self: Tensor, value: Any) -> Any:
    return aten.fill_(aten.empty_like.default(self), value)
