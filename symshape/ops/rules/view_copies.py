"""The forms of views that share no storage: `*_copy`, `*_scatter` and `*_backward`."""

from typing import Any

from symshape.dims import Int, sym_any, sym_equal
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require_distinct_elements,
    require_equal,
    require_same_dtype,
    require_shape,
    unmodelled,
)
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.namespace import aten
from symshape.ops.registry import find_op, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import Shape, Storage, checked_sizes

_COPIED_VIEWS = """
    alias as_strided detach diagonal narrow permute select.int slice.Tensor split.Tensor split_with_sizes
    squeeze squeeze.dim squeeze.dims t transpose.int unbind.int unfold unsqueeze view.dtype view_as_complex
    view_as_real
"""


def _register_copy(view_name: str) -> None:
    base_name, dot, overload = view_name.partition(".")

    @rule(f"{base_name}_copy{dot}{overload}", tags=Tag.COPY)
    def copy_of_view(*args: Any) -> Tensor | list[Tensor]:
        result = find_op(view_name)(*args)
        return [fresh(each) for each in result] if isinstance(result, list) else fresh(result)


for _name in _COPIED_VIEWS.split():
    _register_copy(_name)


@rule("split_with_sizes_copy.out", tags=Tag.COPY)
def split_into(self: Tensor, split_sizes: Shape, dim: int, out: tuple[Tensor, ...]) -> None:
    pieces = aten.split_with_sizes.default(self, split_sizes, dim)
    require_equal(len(out), len(pieces), "the lengths of out and split_sizes")
    for piece, target in zip(pieces, out):
        require_same_dtype(self=self, out=target)
        if not sym_equal(piece.shape, target.shape):
            unmodelled("an out= tensor of another shape")
        require_distinct_elements(target)


@rule("expand_copy", tags=Tag.COPY)
def expand_copy(self: Tensor, size: Shape, implicit: bool) -> Tensor:
    return fresh(aten.expand.default(self, size))


@rule("view_copy", tags=Tag.COPY)
def view_copy(self: Tensor, size: Shape) -> Tensor:
    return aten.view.default(fresh(self), size)


def _with_part_replaced(self: Tensor, src: Tensor, part: Tensor) -> Tensor:
    """The copy keeps self's gaps and offset, unless self is expanded."""
    require_shape(src, part.shape, "src")
    sizes, strides = self.shape, self.stride()
    if (self.numel() != 0) & sym_any((stride == 0) & (size > 1) for size, stride in zip(sizes, strides)):
        return fresh_like(self)
    meta = self.impl.meta.with_geometry(sizes, strides, self.storage_offset())
    return new_tensor(meta, Storage(self.impl.storage.extent))


@rule("select_scatter", pure=False, tags=Tag.COPY)
def select_scatter(self: Tensor, src: Tensor, dim: int, index: Int) -> Tensor:
    return _with_part_replaced(self, src, aten.select.int(self, dim, index))


@rule("slice_scatter", pure=False, tags=Tag.COPY)
def slice_scatter(self: Tensor, src: Tensor, *where: Int | None) -> Tensor:
    return _with_part_replaced(self, src, aten.slice.Tensor(self, *where))


@rule("diagonal_scatter", pure=False, tags=Tag.COPY)
def diagonal_scatter(self: Tensor, src: Tensor, *where: int) -> Tensor:
    return _with_part_replaced(self, src, aten.diagonal.default(self, *where))


@rule("as_strided_scatter", pure=False, tags=Tag.COPY)
def as_strided_scatter(self: Tensor, src: Tensor, *where: Any) -> Tensor:
    result = _with_part_replaced(self, src, src)
    part = aten.as_strided.default(result, *where)
    require_shape(src, part.shape, "src")
    require_distinct_elements(part)
    return result


def _register_backward(view_name: str) -> None:
    @rule(f"{view_name.partition('.')[0]}_backward", tags=Tag.COPY)
    def view_backward(grad_output: Tensor, input_sizes: Shape, *where: Int) -> Tensor:
        grad_input = fresh(grad_output, checked_sizes(input_sizes))
        require_broadcasts_to(grad_output.shape, find_op(view_name)(grad_input, *where).shape, "grad_output")
        return grad_input


for _name in ("select.int", "slice.Tensor", "diagonal"):
    _register_backward(_name)
