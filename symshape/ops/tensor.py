"""The user's `Tensor`. As in PyTorch's Python API, its accessors are the `sym_*` ones.

`symshape.api` attaches the methods that call operators, so that nothing here needs the dispatcher.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from symshape.base import InputError, did_you_mean
from symshape.devices import CPU, Device
from symshape.dims import Int, forbid_guards
from symshape.ops.foreign import refuse_foreign
from symshape.ops.subclassing import OVERRIDE_FOR_QUERY, Overridable
from symshape.tensor import (
    CONCRETE,
    SYMBOLIC,
    DType,
    Layout,
    MemoryFormat,
    Shape,
    SizesStridesPolicy,
    Storage,
    SymbolicStatus,
    TensorImpl,
    TensorMeta,
    contiguous_format,
    forbid_redefining,
    strided,
    wrap_index,
)

if TYPE_CHECKING:
    from symshape.api.tensor_methods import TensorMethods
else:
    TensorMethods = object

_ACCESSORS = (
    *(
        "shape",
        "size",
        "stride",
        "dim",
        "ndim",
        "numel",
        "storage_offset",
        "is_contiguous",
        "symbolic_status",
    ),
    *(
        "has_symbolic_sizes_strides",
        "does_not_have_symbolic_sizes_strides",
        "may_have_symbolic_sizes_strides",
    ),
)


class Tensor(Overridable, TensorMethods):
    """Metadata without data.

    To model a Python subclass, write `class Mine(Tensor, policy="sizes")` and define `override_*`
    methods. Only what is passed to this constructor is stored, and only that sets the symbolic bit.
    """

    __slots__ = ()
    __array_ufunc__ = None  # a NumPy number on the left then defers to the tensor's own operators

    def __init__(
        self,
        sizes: Sequence[Int],
        strides: Sequence[Int] | None = None,
        storage_offset: Int = 0,
        *,
        dtype: DType = DType.float32,
        device: Device | str = CPU,
        layout: Layout = strided,
        storage: Storage | None = None,
    ) -> None:
        self._adopt(
            TensorImpl(
                sizes, strides, storage_offset, dtype=dtype, device=device, layout=layout, storage=storage
            )
        )

    @classmethod
    def from_impl(cls, impl: TensorImpl) -> Self:
        """A tensor around an existing `TensorImpl`, such as one with C++-style virtuals."""
        tensor = object.__new__(cls)
        tensor._adopt(impl)
        return tensor

    def _adopt(self, impl: TensorImpl) -> None:
        self.impl = impl
        if type(self) is not Tensor:
            impl.python_subclass = self
            impl.set_python_custom_sizes_strides(self.python_policy)

    def __init_subclass__(cls, policy: SizesStridesPolicy | str | None = None) -> None:
        forbid_redefining(cls, Tensor, _ACCESSORS, "declare a policy and define an override_* method instead")
        for name in vars(cls):
            if name.startswith("override_") and name not in OVERRIDE_FOR_QUERY.values():
                suggestion = did_you_mean(name, OVERRIDE_FOR_QUERY.values())
                raise InputError("unknown-override", f"{cls.__name__}.{name} overrides nothing{suggestion}")
        if policy is not None:
            cls.python_policy = SizesStridesPolicy.parse(policy)

    # A plain tensor's `sym_*` accessors return what is stored. Rules read these often, so they go direct.

    @property
    def shape(self) -> Shape:
        impl = self.impl
        if impl.policy is CONCRETE or (impl.policy is SYMBOLIC and type(impl) is TensorImpl):
            return impl.meta.sizes
        return impl.sym_sizes()

    @overload
    def size(self) -> Shape: ...
    @overload
    def size(self, dim: int) -> Int: ...
    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.impl.sym_size(dim)

    @overload
    def stride(self) -> Shape: ...
    @overload
    def stride(self, dim: int) -> Int: ...
    def stride(self, dim: int | None = None) -> Any:
        impl = self.impl
        if impl.policy is CONCRETE or (impl.policy is SYMBOLIC and type(impl) is TensorImpl):
            strides = impl.meta.strides
        else:
            strides = impl.sym_strides()
        return strides if dim is None else strides[wrap_index(dim, len(strides))]

    def dim(self) -> int:
        impl = self.impl
        return len(impl.meta.sizes) if impl.policy is CONCRETE else impl.dim()

    @property
    def ndim(self) -> int:
        return self.dim()

    def numel(self) -> Int:
        return self.impl.sym_numel()

    def storage_offset(self) -> Int:
        return self.impl.sym_storage_offset()

    def is_contiguous(self, memory_format: MemoryFormat = contiguous_format) -> bool:
        if type(memory_format) is not MemoryFormat:
            refuse_foreign(memory_format)
        return self.impl.is_contiguous(memory_format)

    @property
    def dtype(self) -> DType:
        return self.impl.meta.dtype

    @property
    def device(self) -> Device:
        return self.impl.meta.device

    @property
    def layout(self) -> Layout:
        return self.impl.meta.layout

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def is_complex(self) -> bool:
        return self.dtype.is_complex

    def element_size(self) -> int:
        return self.dtype.itemsize

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Int:
        return self.numel() * self.dtype.itemsize

    @property
    def requires_grad(self) -> bool:
        """Autograd is not modelled."""
        return False

    def untyped_storage(self) -> Storage:
        return self.impl.storage

    def symbolic_status(self) -> SymbolicStatus:
        return self.impl.symbolic_status()

    def has_symbolic_sizes_strides(self) -> bool:
        return self.impl.has_symbolic_sizes_strides()

    def does_not_have_symbolic_sizes_strides(self) -> bool:
        return self.impl.does_not_have_symbolic_sizes_strides()

    def may_have_symbolic_sizes_strides(self) -> bool:
        return self.impl.may_have_symbolic_sizes_strides()

    def __copy__(self) -> Self:
        """Shares the storage, and not the metadata."""
        twin = type(self).from_impl(copy.copy(self.impl))
        getattr(twin, "__dict__", {}).update(getattr(self, "__dict__", {}))
        return twin

    def __repr__(self) -> str:
        try:
            with forbid_guards():
                parts = [str(list(self.shape)), f"strides={list(self.stride())}"]
                offset = str(self.storage_offset())
        except Exception:  # an override may raise anything, and a repr must not
            parts, offset = ["<sizes unavailable>"], "0"
        parts += [] if offset == "0" else [f"offset={offset}"]
        parts += [f"dtype={self.dtype}"] + ([] if self.device == CPU else [f"device={self.device}"])
        return f"{type(self).__name__}({', '.join(parts)})"


_blank = object.__new__


def new_tensor(meta: TensorMeta, storage: Storage) -> Tensor:
    """A plain tensor from metadata that is already valid. Its bit is computed afresh."""
    tensor: Tensor = _blank(Tensor)
    impl = tensor.impl = _blank(TensorImpl)
    impl.meta = meta
    impl.storage = storage
    impl.policy = CONCRETE if meta.env is None else SYMBOLIC
    impl.python_subclass = None
    return tensor
