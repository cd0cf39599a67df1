"""What a tensor reports at one moment, read without raising and without adding a guard."""

from collections.abc import Callable
from typing import TypeVar

import attrs

from symshape.dims import Int, forbid_guards
from symshape.tensor.formats import Layout, Shape
from symshape.tensor.impl import TensorImpl
from symshape.tensor.policy import DEFINITELY_NOT, SymbolicStatus

Answer = TypeVar("Answer")


@attrs.frozen(eq=False)
class Snapshot:
    """Plain data, so that it can also describe a tensor of PyTorch or of a trace. None means unknown."""

    dtype: str
    itemsize: int
    device: str
    sizes: Shape | None
    strides: Shape | None
    offset: Int | None
    status: SymbolicStatus = DEFINITELY_NOT
    is_sparse: bool = False
    """Whether it has no strided storage."""


def take_snapshot(impl: TensorImpl) -> Snapshot:
    """Overrides are asked, and an answer that fails, needs a guard or makes no sense is unknown."""
    meta = impl.meta
    is_stored = not (impl.policy.python or impl.policy.custom) and type(impl) is TensorImpl
    geometry = (meta.sizes, meta.strides, meta.offset) if is_stored else _reported(impl)
    is_sparse = meta.layout not in (Layout.strided, Layout.jagged)
    dtype, status = meta.dtype, impl.symbolic_status()
    return Snapshot(dtype.name, dtype.itemsize, str(meta.device), *geometry, status, is_sparse)


def _reported(impl: TensorImpl) -> tuple[Shape | None, Shape | None, Int | None]:
    sizes = read_safely(lambda: tuple(impl.sym_sizes()))
    if sizes is None or any(isinstance(size, int) and size < 0 for size in sizes):
        return None, None, None  # What else is stored belongs to a placeholder, and would mislead.
    strides = read_safely(lambda: tuple(impl.sym_strides()))
    fits = strides is not None and len(strides) == len(sizes)
    return sizes, strides if fits else None, read_safely(impl.sym_storage_offset)


def read_safely(accessor: Callable[[], Answer]) -> Answer | None:
    """Its answer, or None if it raises or needs a guard."""
    try:
        with forbid_guards():
            return accessor()
    except Exception:  # An override may raise anything.
        return None
