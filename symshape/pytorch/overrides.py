"""What a real subclass stores, and which questions PyTorch sends to its `__torch_dispatch__`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import torch

from symshape.pytorch.private import DisableTorchFunction, TensorBase
from symshape.tensor import SizesStridesPolicy

aten = torch.ops.aten
Base = TensorBase

QUERIES = {
    aten.size.default: "sizes",
    aten.sym_size.default: "sizes",
    aten.stride.default: "strides",
    aten.sym_stride.default: "strides",
    aten.dim.default: "dim",
    aten.numel.default: "numel",
    aten.sym_numel.default: "numel",
    aten.sym_storage_offset.default: "storage_offset",
    aten.is_contiguous.default: "is_contiguous",
    aten.is_contiguous.memory_format: "is_contiguous",
    aten.sym_is_contiguous.default: "is_contiguous",
    aten.is_strides_like_format.default: "is_strides_like",
    aten.is_non_overlapping_and_dense.default: "is_non_overlapping_and_dense",
}
"""Each operator that carries a question, and the `override_*` hook that models it."""


def has_dispatch(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


@contextmanager
def overrides_silenced(tensor: Any) -> Iterator[set[Any]]:
    """Within the block, accessors give what is stored. Yields the questions that they would have asked."""
    asked: set[Any] = set()
    if not has_dispatch(tensor):
        yield asked
        return
    original = type(tensor).__torch_dispatch__

    def dispatch(cls: type, func: Any, *rest: Any) -> Any:
        if func not in QUERIES:
            return original(func, *rest)
        asked.add(func)
        return None

    with mock.patch.object(type(tensor), "__torch_dispatch__", classmethod(dispatch)):
        yield asked


def unhooked(accessor: Callable[..., Any], tensor: Any, **kwargs: Any) -> Any:
    """Read as C++ would, past `__torch_function__` and past any accessor that Python redefines."""
    with DisableTorchFunction():
        return accessor(tensor, **kwargs)


def python_policy(tensor: Any) -> SizesStridesPolicy:
    """PyTorch does not show it, so see which questions arrive."""
    with overrides_silenced(tensor) as asked:
        for accessor in (Base.size, Base.stride):
            with suppress(RuntimeError):
                unhooked(accessor, tensor)
    if aten.sym_size.default in asked:
        return SizesStridesPolicy.CUSTOM_SIZES
    return SizesStridesPolicy.CUSTOM_STRIDES if asked else SizesStridesPolicy.DEFAULT
