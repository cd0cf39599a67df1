"""Functions of `torch` that are not one operator call with the same arguments. Some are methods too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from symshape.api.arguments import choice, schema_keywords
from symshape.api.table import HAND_WRITTEN, spelled
from symshape.dims import Int
from symshape.ops import Tensor, aten
from symshape.ops.mechanisms import broadcasting
from symshape.ops.mechanisms.checks import require
from symshape.tensor import DType, Shape, checked_sizes

_DISTANCE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)


def _one_list(operands: tuple[Any, ...]) -> Any:
    """Operands that are given one by one may also come as one list."""
    return operands[0] if len(operands) == 1 and isinstance(operands[0], list | tuple) else operands


@spelled("torch.einsum")
def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    return aten.einsum.default(equation, _one_list(operands))


@spelled("torch.meshgrid")
def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    return tuple(aten.meshgrid(_one_list(tensors), **{} if indexing is None else {"indexing": indexing}))


@spelled("torch.broadcast_tensors")
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(aten.broadcast_tensors.default(_one_list(tensors)))


@spelled("torch.block_diag")
def block_diag(*tensors: Tensor) -> Tensor:
    return aten.block_diag.default(_one_list(tensors))


@spelled("torch.cartesian_prod")
def cartesian_prod(*tensors: Tensor) -> Tensor:
    return aten.cartesian_prod.default(_one_list(tensors))


def _at_least(operator: str) -> Callable[..., Any]:
    def function(*tensors: Tensor | Sequence[Tensor]) -> Any:
        result = getattr(aten, operator)(tensors[0] if len(tensors) == 1 else tensors)
        return result if isinstance(result, Tensor) else tuple(result)

    return function


HAND_WRITTEN.update({f"torch.atleast_{rank}d": _at_least(f"atleast_{rank}d") for rank in (1, 2, 3)})


@spelled("torch.broadcast_shapes")
def broadcast_shapes(*shapes: Int | Sequence[Int]) -> Shape:
    checked = [checked_sizes(shape if isinstance(shape, Sequence) else [shape]) for shape in shapes]
    return broadcasting.broadcast_shapes((), *checked)


@spelled("torch.split")
def split(tensor: Tensor, split_size_or_sections: Int | Sequence[Int], dim: int = 0) -> tuple[Tensor, ...]:
    return HAND_WRITTEN["Tensor.split"](tensor, split_size_or_sections, dim)


@spelled("torch.nonzero", "Tensor.nonzero")
def nonzero(input: Tensor, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    if as_tuple:
        return tuple(aten.nonzero_numpy.default(input))
    return aten.nonzero.default(input) if out is None else aten.nonzero.out(input, out=out)


@spelled("torch.norm", "Tensor.norm")
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    if p == "fro" and (dim is None or not isinstance(dim, Sequence) or len(dim) <= 2):
        p = 2
    elif isinstance(p, str):
        dims = [*range(input.dim())] if dim is None else dim
        options = schema_keywords("linalg_matrix_norm", {"dtype": dtype, "out": out})
        return aten.linalg_matrix_norm(input, p, dims, keepdim, **options)
    order = 2 if p is None else p
    if out is None:
        return aten.linalg_vector_norm.default(input, order, dim, keepdim, dtype=dtype)
    return aten.linalg_vector_norm.out(input, order, dim, keepdim, dtype=dtype, out=out)


@spelled("torch.tensordot")
def tensordot(
    a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] = 2, out: Tensor | None = None
) -> Tensor:
    if not isinstance(dims, Sequence):
        most = min(a.dim(), b.dim())
        require(0 <= dims <= most, "dims must be from 0 to {}, got {}", most, dims, code="dim-range")
        dims = [*range(-dims, 0)], [*range(dims)]
    return aten.tensordot(a, b, *dims, **schema_keywords("tensordot", {"out": out}))


@spelled("torch.cdist")
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = _DISTANCE_MODES[0]) -> Tensor:
    return aten.cdist.default(x1, x2, p, choice("compute_mode", compute_mode, _DISTANCE_MODES) or None)


@spelled("torch.unique", "Tensor.unique")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    flags = (sorted, return_inverse, return_counts)
    results = (
        aten._unique2.default(input, *flags) if dim is None else aten.unique_dim.default(input, dim, *flags)
    )
    return _requested(results, return_inverse, return_counts)


@spelled("torch.unique_consecutive", "Tensor.unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    results = aten.unique_consecutive.default(input, return_inverse, return_counts, dim)
    return _requested(results, return_inverse, return_counts)


def _requested(results: tuple[Tensor, ...], *wanted: bool) -> Any:
    extras = [result for result, is_wanted in zip(results[1:], wanted) if is_wanted]
    return (results[0], *extras) if extras else results[0]


@spelled("torch.is_tensor")
def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


@spelled("torch.is_floating_point")
def is_floating_point(input: Tensor) -> bool:
    return input.is_floating_point()


@spelled("torch.get_default_dtype")
def get_default_dtype() -> DType:
    return DType.float32


# These two are in no table, since a program has no use for them.


@contextmanager
def no_grad() -> Iterator[None]:
    """No tensor requires a gradient here, so this changes nothing."""
    yield


@contextmanager
def inference_mode(mode: bool = True) -> Iterator[None]:
    """As `no_grad`."""
    yield
