"""Padding. The amounts come in pairs from the last dim backwards, and a negative one crops."""

from symshape.dims import Int, sym_all, sym_any, sym_min
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    reject,
    require,
    require_rank,
    require_same_dtype,
    require_shape,
    trusted,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like, suggest_memory_format, view
from symshape.ops.mechanisms.scalars import Scalar, require_fill_value
from symshape.ops.mechanisms.windows import require_at_least, require_length
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import MemoryFormat, Shape, contiguous_format

_OPERATOR_FOR_MODE = {"reflect": "reflection_pad", "replicate": "replication_pad"}


def _margins(self: Tensor, pad: Shape) -> list[tuple[Int, Int, Int]]:
    """Each dim's size, with what goes before and after it."""
    message = "padding must be a pair for each of the last dims of shape {}, got {}"
    require(len(pad) % 2 == 0 and len(pad) <= 2 * self.dim(), message, self.shape, pad, code="rank")
    full = (0,) * (2 * self.dim() - len(pad)) + pad[::-1]
    return list(zip(self.shape, full[1::2], full[::2]))


def _padded_shape(self: Tensor, pad: Shape) -> Shape:
    shape = tuple(size + before + after for size, before, after in _margins(self, pad))
    message = "padding {} must leave no negative size of shape {}"
    require(sym_all(size >= 0 for size in shape), message, pad, self.shape, code="negative-size")
    return shape


@rule("constant_pad_nd", tags=Tag.COPY)
def constant_pad(self: Tensor, pad: Shape, value: Scalar) -> Tensor:
    cropped = _padded_shape(self, tuple(sym_min(amount, 0) for amount in pad))
    if sym_all(amount <= 0 for amount in pad):
        return fresh_like(view(self, cropped, self.stride()))
    result = fresh(self, _padded_shape(self, pad), memory_format=suggest_memory_format(self))
    require_fill_value(result, value)
    return result


def _require_reflectable(self: Tensor, pad: Shape, spatial: int) -> None:
    for size, before, after in _margins(self, pad)[-spatial:]:
        message = "reflected padding must be less than the size, got {} and {} for a size of {}"
        require((before < size) & (after < size), message, before, after, size, code="size-mismatch")


def _edge_pad(self: Tensor, pad: Shape, spatial: int, reflects: bool) -> Tensor:
    require(len(pad) == 2 * spatial, "padding must have {} amounts, got {}", 2 * spatial, pad)
    require_rank(self, (spatial + 1, spatial + 2), "self")
    message = "only the batch may have a size of 0, got shape {}"
    require(
        sym_all(size > 0 for size in self.shape[-spatial - 1 :]), message, self.shape, code="size-mismatch"
    )
    if reflects:
        _require_reflectable(self, pad, spatial)
    shape = _padded_shape(self, pad)
    message = "padding {} must leave something of shape {}"
    require(sym_any(size > 0 for size in shape[-spatial:]), message, pad, self.shape, code="size-mismatch")
    return fresh(self, shape, memory_format=_edge_format(self, spatial))


def _edge_format(self: Tensor, spatial: int) -> MemoryFormat:
    keeps_format = spatial > 1 and backends.rearranges_into_channels_last(self)
    return suggest_memory_format(self) if keeps_format else contiguous_format


def _register_edge_pad(name: str, spatial: int) -> None:
    @rule(f"{name}{spatial}d", tags=Tag.COPY)
    def edge_pad(self: Tensor, padding: Shape) -> Tensor:
        return _edge_pad(self, padding, spatial, reflects=name == "reflection_pad")

    @rule(f"{name}{spatial}d_backward", tags=Tag.COPY)
    def edge_pad_backward(grad_output: Tensor, self: Tensor, padding: Shape) -> Tensor:
        require_rank(self, (spatial + 1, spatial + 2), "self")
        with trusted():
            require_length(padding, 2 * spatial, "padding")
            require_rank(grad_output, self.dim(), "grad_output")
        padded = tuple(sum(each) for each in _margins(self, padding)[-spatial:])
        require_shape(grad_output, (*grad_output.shape[:-spatial], *padded), "grad_output")
        if (name, spatial) == ("replication_pad", 3):
            require_shape(
                grad_output, (*grad_output.shape[:-4], *edge_pad(self, padding).shape[-4:]), "grad_output"
            )
        elif name == "reflection_pad" and spatial == 1:
            _require_reflectable(self, padding, spatial)
        with trusted():
            require_at_least(padded, 1, "the padded sizes")
        if (name, spatial) == ("reflection_pad", 2):  # It alone has no short cut for an empty input.
            require_same_dtype(grad_output=grad_output, self=self)
        elif self.dtype is not grad_output.dtype and self.numel() != 0:
            if grad_output.numel() == 0:
                unmodelled("an empty gradient of another dtype")
            require_same_dtype(grad_output=grad_output, self=self)
        return fresh(self, memory_format=_edge_format(self, spatial))


for _name in _OPERATOR_FOR_MODE.values():
    for _spatial in (1, 2, 3):
        _register_edge_pad(_name, _spatial)


@rule("_pad_circular", tags=Tag.COPY)
def circular_pad(self: Tensor, pad: Shape) -> Tensor:
    require_rank(self, (len(pad) // 2 + 1, len(pad) // 2 + 2), "self")
    for size, before, after in _margins(self, pad):
        message = "circular padding must not exceed the size, got {} and {} for a size of {}"
        require((before <= size) & (after <= size), message, before, after, size, code="size-mismatch")
        with trusted():
            require((-before <= size) & (-after <= size), "a crop must not exceed the size {}", size)
    return fresh(self, _padded_shape(self, pad))


@composite("pad")
def pad_by_mode(self: Tensor, pad: Shape, mode: str, value: float | None) -> Tensor:
    if mode == "constant":
        return aten.constant_pad_nd.default(self, pad, 0.0 if value is None else value)
    if mode != "circular" and mode not in _OPERATOR_FOR_MODE:
        reject("mode must be constant, reflect, replicate or circular, got {!r}", mode)
    require(not value, "only constant padding takes a value, got {}", value)
    require(len(pad) in (2, 4, 6), "{} padding takes 2, 4 or 6 amounts, got {}", mode, pad)
    if mode == "circular":
        return aten._pad_circular.default(self, pad)
    return getattr(aten, f"{_OPERATOR_FOR_MODE[mode]}{len(pad) // 2}d").default(self, pad)
