"""Views, most of which end in `as_strided`."""

from typing import Any

from symshape.dims import Int
from symshape.ops import hooks
from symshape.ops.kernels.common import adds_no_calls, call, kernel, restrided, turns
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor

adds_no_calls(
    "alias as_strided as_strided_ view view.dtype _unsafe_view _reshape_alias view_as_real view_as_complex",
    "resolve_conj resolve_neg lift_fresh resize_",
    any_device=True,
)


@kernel("permute expand unsqueeze squeeze squeeze.dim squeeze.dims unfold", any_device=True)
def at_the_same_offset(result: Tensor, self: Tensor, *_: Any) -> Tensor:
    return restrided(self, result.shape, result.stride())


@kernel("slice.Tensor select.int diagonal", any_device=True)
def at_another_offset(result: Tensor, self: Tensor, *_: Any) -> Tensor:
    return restrided(self, result.shape, result.stride(), result.storage_offset())


@kernel("unsqueeze_ squeeze_ squeeze_.dim squeeze_.dims", any_device=True)
def in_place(result: Tensor, self: Tensor, *_: Any) -> None:
    call(aten.as_strided_.default, self, result.shape, result.stride(), gives=result)


def _are_one_dim(self: Tensor, dim0: int, dim1: int) -> bool:
    return (dim0 - dim1) % max(self.dim(), 1) == 0


@kernel("transpose.int", any_device=True)
def transpose(result: Tensor, self: Tensor, dim0: int, dim1: int) -> Any:
    return aten.alias.default(self) if _are_one_dim(self, dim0, dim1) else at_the_same_offset(result, self)


@kernel("transpose_", any_device=True)
def transpose_in_place(result: Tensor, self: Tensor, dim0: int, dim1: int) -> None:
    if not _are_one_dim(self, dim0, dim1):
        in_place(result, self)


@kernel("t", any_device=True)
def t(result: Tensor, self: Tensor) -> Any:
    return aten.transpose.int(self, 0, int(self.dim() == 2))


@kernel("t_", any_device=True)
def t_in_place(result: Tensor, self: Tensor) -> None:
    aten.transpose_.default(self, 0, int(self.dim() == 2))


def _declare_detach(name: str) -> None:
    @kernel(name, any_device=True)
    def detach(result: Tensor, self: Tensor) -> None:
        """Autograd opens a scope of the operator's name."""
        with hooks.scope(name, is_subclass=True):
            pass


_declare_detach("detach")
_declare_detach("detach_")


@kernel("split.Tensor unsafe_split.Tensor", any_device=True)
def split(result: list[Tensor], self: Tensor, size: Int, dim: int) -> list[Tensor]:
    return [aten.narrow.default(self, dim, i * size, piece.shape[dim]) for i, piece in enumerate(result)]


@kernel("split_with_sizes unsafe_split_with_sizes", any_device=True)
def split_with_sizes(result: list[Tensor], self: Tensor, *_: Any) -> list[Tensor]:
    return [at_another_offset(piece, self) for piece in result]


@kernel("unbind.int", any_device=True)
def unbind(result: list[Tensor], self: Tensor, dim: int) -> list[Tensor]:
    return [aten.select.int(self, dim % self.dim(), index) for index in turns(len(result))]


@kernel("resize_as_", any_device=True)
def resize_as(result: Tensor, self: Tensor, template: Tensor, memory_format: Any) -> None:
    aten.resize_.default(self, template.shape)
