"""Requirements on arguments. On symbols each is proved, guarded or deferred; none is assumed silently."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from symshape.base import RejectedError, UnsupportedError
from symshape.dims import Bool, Int, SymBool, describe_hints, expect, known, sym_equal
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, wrap_index


def reject(template: str, *values: object, code: str = "bad-argument") -> NoReturn:
    """Codes: bad-argument, rank, size-mismatch, dim-range, index-range, dtype, device, memory-format,
    not-viewable, negative-size, negative-stride, overflow, overlap, storage-size."""
    shown = [list(value) if type(value) is tuple else value for value in values]
    raise RejectedError(code, template.format(*shown))


def unmodelled(case: str) -> NoReturn:
    """Give no answer for a call that PyTorch may well accept."""
    raise UnsupportedError("no-rule", f"its rule does not cover {case}")


@contextmanager
def trusted() -> Iterator[None]:
    """Requirements that PyTorch leaves to its callers. A call that breaks one gets no answer."""
    try:
        yield
    except RejectedError as error:
        unmodelled(f"a call that PyTorch does not fully check ({error.message})")


def require(condition: Bool, template: str, *values: object, code: str = "bad-argument") -> None:
    """Reject the call unless the condition holds. The message is built only then."""
    if condition is not True and not expect(condition):
        reject(template + describe_hints(condition), *values, code=code)


def expected(condition: Bool) -> bool:
    """Choose between two ways to one answer: follow the hints, and add no guard."""
    return known(condition) or (isinstance(condition, SymBool) and condition.hint is True)


def require_equal(a: Int, b: Int, what: str) -> None:
    """`what` names both, as in "self's columns and mat2's rows"."""
    if a is not b:
        require(a == b, "{} must be equal, got {} and {}", what, a, b, code="size-mismatch")


def require_shape(tensor: Tensor, sizes: Sequence[Int], name: str) -> None:
    shape = tensor.shape
    require(
        sym_equal(shape, sizes),
        "{} must have shape {}, got {}",
        name,
        tuple(sizes),
        shape,
        code="size-mismatch",
    )


def require_rank(tensor: Tensor, ranks: int | tuple[int, ...], name: str) -> None:
    rank = tensor.dim()
    if rank != ranks and rank not in (allowed := (ranks,) if isinstance(ranks, int) else ranks):
        reject(
            "{} must have {} dims, got shape {}",
            name,
            " or ".join(map(str, allowed)),
            tensor.shape,
            code="rank",
        )


def require_min_rank(tensor: Tensor, rank: int, name: str) -> None:
    if tensor.dim() < rank:
        reject("{} must have at least {} dims, got shape {}", name, rank, tensor.shape, code="rank")


def require_dtype(tensor: Tensor, allowed: DType | tuple[DType, ...], name: str) -> None:
    dtypes = (allowed,) if isinstance(allowed, DType) else allowed
    if tensor.dtype not in dtypes:
        reject("{} must be {}, got {}", name, " or ".join(map(str, dtypes)), tensor.dtype, code="dtype")


def require_same_dtype(**tensors: Tensor | None) -> None:
    """Takes the tensors by their argument names. Absent ones are passed over."""
    first = None
    for name, tensor in tensors.items():
        if tensor is not None:
            dtype = tensor.impl.meta.dtype
            first = first or (name, dtype)
            if dtype is not first[1]:
                reject(
                    "{} and {} must have one dtype, got {} and {}",
                    first[0],
                    name,
                    first[1],
                    dtype,
                    code="dtype",
                )


def require_contiguous(tensor: Tensor, name: str) -> None:
    message = "{} must be contiguous, got strides {}"
    require(tensor.impl.sym_is_contiguous(), message, name, tensor.stride(), code="memory-format")


def require_one_element(tensor: Tensor, name: str) -> None:
    message = "{} must have one element, got shape {}"
    require(tensor.numel() == 1, message, name, tensor.shape, code="size-mismatch")


def require_distinct_elements(target: Tensor) -> None:
    """Refuse to write to an expanded tensor. PyTorch looks for no subtler overlap than a stride of 0."""
    sizes, strides = target.shape, target.stride()
    for size, stride in zip(sizes, strides):
        if type(stride) is int and stride == 0:
            message = "a tensor that is written to must not overlap itself, got sizes {} with strides {}"
            require((size <= 1) | (target.numel() == 0), message, sizes, strides, code="overlap")


def wrap_dim(dim: Int, rank: int) -> int:
    """A dim counted from the front. As in PyTorch, a 0-d tensor takes 0 and -1."""
    return wrap_index(dim, rank or 1)


def wrap_dims(dims: Iterable[Int], rank: int) -> tuple[int, ...]:
    """As `wrap_dim`, for dims that must all differ."""
    wrapped = tuple([wrap_index(dim, rank or 1) for dim in dims])
    require(len(set(wrapped)) == len(wrapped), "dims must not repeat, got {}", wrapped, code="dim-range")
    return wrapped
