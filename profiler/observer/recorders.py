"""How the observer turns arguments and results into a trace's values, under either check."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from profiler.trace import DeviceValue, Dim, OpaqueValue, SymbolicValue, TensorValue, Value
from profiler.trace.values import UNKNOWN
from symshape.devices import Device
from symshape.dims import ForbiddenGuardError, Int, SymBool, SymFloat, SymInt, forbid_guards
from symshape.ops import UNDEFINED, Argument, Tensor
from symshape.tensor import DType, Layout, MemoryFormat, TensorImpl, read_safely, take_snapshot

Dims = tuple[Dim, ...]


class Recorder:
    def __init__(self, id_of: Callable[[object], int]) -> None:
        self._id_of = id_of

    def values(self, declared: Iterable[Argument], values: Iterable[Any]) -> list[Value]:
        return [self._value(value, argument) for argument, value in zip(declared, values)]

    def _value(self, value: Any, declared: Argument) -> Value:
        match value:
            case Tensor():
                return self._tensor(value.impl)
            case _ if value is UNDEFINED:
                return TensorValue(self._id_of(UNDEFINED))  # All undefined tensors are one object.
            case None if declared.element_type == "Tensor" and not declared.type.endswith("?"):
                return self._value(UNDEFINED, declared)
            case None | bool() | int() | float() | str():
                return value
            case Device():
                return DeviceValue(str(value))
            case list() | tuple():
                return [self._value(item, declared) for item in value]
            case DType() | Layout() | MemoryFormat():
                return value.code
            case SymInt() | SymBool() | SymFloat():
                return self._symbolic(value)
            case complex():
                return OpaqueValue("ComplexDouble")
        # A program's stand-in for an opaque value says what kind it is.
        kind = declared.element_type if declared.element_type in ("Generator", "Storage") else "Object"
        return OpaqueValue(str(getattr(value, "kind", kind)))

    def _tensor(self, impl: TensorImpl) -> TensorValue:
        raise NotImplementedError

    def _symbolic(self, value: SymInt | SymBool | SymFloat) -> Value:
        raise NotImplementedError

    def _with_storage(
        self, impl: TensorImpl, shape: Dims | None, strides: Dims | None, offset: Dim, numel: Dim
    ) -> TensorValue:
        meta = impl.meta
        if meta.layout not in (Layout.strided, Layout.jagged):
            is_coo = meta.layout is Layout.sparse_coo and shape is not None
            return self._without_storage(impl, shape, (0,) * len(shape or ()) if is_coo else strides)
        ids = self._id_of(impl), self._id_of(impl.storage)
        dtype = meta.dtype
        return TensorValue(*ids, offset, numel, dtype.itemsize, str(meta.device), dtype.name, shape, strides)

    def _without_storage(self, impl: TensorImpl, shape: Dims | None, strides: Dims | None) -> TensorValue:
        return TensorValue(self._id_of(impl), dtype=impl.meta.dtype.name, shape=shape, strides=strides)

    def _from_int_accessors(self, impl: TensorImpl) -> TensorValue:
        return self._with_storage(impl, impl.sizes(), impl.strides(), impl.storage_offset(), impl.numel())


class ThreeStateRecorder(Recorder):
    """Never raises and never guards: what cannot be read safely is recorded as unknown."""

    def _tensor(self, impl: TensorImpl) -> TensorValue:
        if impl.does_not_have_symbolic_sizes_strides():
            return self._from_int_accessors(impl)
        seen = take_snapshot(impl)
        numel = None if seen.sizes is None else read_safely(impl.sym_numel)
        return self._with_storage(
            impl, _dims(seen.sizes), _dims(seen.strides), _dim(seen.offset), _dim(numel)
        )

    def _symbolic(self, value: SymInt | SymBool | SymFloat) -> Value:
        kind, text = type(value).__name__, read_safely(lambda: str(value))
        return OpaqueValue(kind) if text is None else SymbolicValue(text, kind)


def _dims(values: Sequence[Int] | None) -> Dims | None:
    return None if values is None else tuple(map(_dim, values))


def _dim(value: Int | None) -> Dim:
    return value if isinstance(value, int) else UNKNOWN if value is None else str(value)


class BitOnlyRecorder(Recorder):
    """As PyTorch: a clear bit is taken to mean that the int accessors are safe."""

    def __init__(self, id_of: Callable[[object], int], on_guard: Callable[[str], None]) -> None:
        super().__init__(id_of)
        self._on_guard = on_guard

    def _tensor(self, impl: TensorImpl) -> TensorValue:
        if impl.has_symbolic_sizes_strides():
            return self._without_storage(impl, (), ())
        try:
            with forbid_guards():
                return self._from_int_accessors(impl)
        except ForbiddenGuardError as error:
            assumption = error.change
        # The first try only served to notice the guard, which PyTorch adds without a word.
        value = self._from_int_accessors(impl)
        self._on_guard(assumption)
        return value

    def _symbolic(self, value: SymInt | SymBool | SymFloat) -> Value:
        return OpaqueValue(type(value).__name__)
