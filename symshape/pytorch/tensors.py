"""Tensors, to and from PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import attrs
import torch

from symshape.base import InputError, UnsupportedError
from symshape.devices import Device, device
from symshape.dims import ShapeEnv, SymBool, SymInt, sym_max
from symshape.ops import Tensor
from symshape.ops.results import map_values
from symshape.pytorch.overrides import QUERIES, Base, overrides_silenced, python_policy, unhooked
from symshape.pytorch.private import FakeTensor, FakeTensorMode, disabled_torch_function, has_storage
from symshape.pytorch.symbols import Link, export_number, import_number, mirroring_env
from symshape.tensor import DType, Layout, MemoryFormat, SizesStridesPolicy, Storage, TensorImpl

if TYPE_CHECKING:
    from symshape.pytorch import TorchKind

_ENUMS: dict[Any, Any] = {torch.dtype: DType, torch.layout: Layout, torch.memory_format: MemoryFormat}


def from_torch(value: Any, env: ShapeEnv | None = None) -> Any:
    storages: dict[object, Storage] = {}

    def convert(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return _import_tensor(item, env, storages)
        if isinstance(item, torch.Size):
            return tuple(import_number(size, env or mirroring_env(item)) for size in item)
        return import_value(item, env)

    return map_values(convert, value)


def import_value(value: Any, env: ShapeEnv | None = None) -> Any:
    """Our form of anything but a tensor."""
    if kind := _ENUMS.get(type(value)):
        name = str(value).removeprefix("torch.").lstrip("_")
        if name not in kind.__members__:
            raise UnsupportedError("no-rule", f"the model has no {value}")
        return kind[name]
    return device(str(value)) if isinstance(value, torch.device) else import_number(value, env)


def geometry(tensor: Any, env: ShapeEnv | None = None) -> tuple[Any, Any, Any]:
    """The sizes, strides and offset that it reports to PyTorch."""
    sizes = tuple(unhooked(Base.size, tensor))
    is_strided = tensor.layout in (torch.strided, torch.jagged)
    strides = tuple(unhooked(Base.stride, tensor)) if is_strided else (0,) * len(sizes)
    offset = unhooked(Base.storage_offset, tensor) if is_strided else 0
    env = env or mirroring_env([*sizes, *strides, offset])
    sizes, strides, offset = map_values(lambda number: import_number(number, env), (sizes, strides, offset))
    return sizes, strides, offset


def storage_identity(tensor: Any) -> object:
    return tensor.untyped_storage()._cdata if has_storage(tensor) else id(tensor)


def _import_tensor(tensor: Any, env: ShapeEnv | None, storages: dict[object, Storage]) -> Tensor:
    if tensor.is_nested and tensor.layout is torch.strided:
        raise UnsupportedError("no-rule", "a strided nested tensor reports no sizes; use layout=torch.jagged")
    policy = python_policy(tensor)
    with overrides_silenced(tensor):
        stored = geometry(tensor, env)
    impl = TensorImpl(
        *stored,
        dtype=import_value(tensor.dtype),
        device=str(tensor.device),
        layout=import_value(tensor.layout),
        storage=storages.setdefault(storage_identity(tensor), _import_storage(tensor, env)),
    )
    impl.policy = attrs.evolve(impl.policy, symbolic_bit=tensor._has_symbolic_sizes_strides)
    if tensor.layout not in (torch.strided, torch.jagged, torch._mkldnn):
        impl.set_custom_sizes_strides("strides")
    if policy is SizesStridesPolicy.DEFAULT:
        return Tensor.from_impl(impl)
    mirror = _mirror_class(type(tensor).__name__, policy).from_impl(impl)
    mirror.original, mirror.env = tensor, env or impl.meta.env
    return mirror


def _import_storage(tensor: Any, env: ShapeEnv | None) -> Storage:
    if tensor.layout is not torch.strided or not has_storage(tensor):
        return Storage()
    try:
        # The maximum spares a guard that the size is not negative.
        return Storage.of_size(sym_max(import_number(tensor.untyped_storage().nbytes(), env), 0))
    except UnsupportedError:
        return Storage()


class _Mirror(Tensor):
    """Puts each question that its policy reaches to the real subclass."""

    original: Any
    env: ShapeEnv | None

    def _read(self, accessor: Callable[..., Any], **kwargs: Any) -> Any:
        return from_torch(unhooked(accessor, self.original, **kwargs), self.env)

    def override_sizes(self) -> Any:
        return self._read(Base.size)

    def override_strides(self) -> Any:
        return self._read(Base.stride)

    def override_dim(self) -> Any:
        return self._read(Base.dim)

    def override_numel(self) -> Any:
        return self._read(Base.numel)

    def override_storage_offset(self) -> Any:
        return self._read(Base.storage_offset)

    def override_is_contiguous(self, memory_format: MemoryFormat) -> Any:
        return self._read(Base.is_contiguous, memory_format=export_value(memory_format))


@cache
def _mirror_class(name: str, policy: SizesStridesPolicy) -> type[_Mirror]:
    return type(name, (_Mirror,), {}, policy=policy)


def to_torch(value: Any, kind: TorchKind | None = None) -> Any:
    exporter = Exporter(kind)
    return map_values(exporter.export, value)


def export_value(value: Any) -> Any:
    """PyTorch's form of anything but a tensor."""
    if isinstance(value, DType | Layout | MemoryFormat):
        return getattr(torch, "_mkldnn" if value is Layout.mkldnn else value.name)
    if isinstance(value, SymBool):
        return bool(value)
    return torch.device(str(value)) if isinstance(value, Device) else export_number(value)


@attrs.define
class Exporter:
    """Tensors exported by one of these alias each other as the originals do."""

    kind: TorchKind | None
    env: ShapeEnv | None = None
    """If given, fake tensors belong to its mode even when they hold no symbol."""
    _storages: dict[Storage, Any] = attrs.Factory(dict)

    def export(self, value: Any, fill: int = 0) -> Any:
        if not isinstance(value, Tensor):
            return export_value(value)
        if value.layout is not Layout.strided:
            raise UnsupportedError("no-rule", f"to_torch makes strided tensors, not {value.layout} ones")
        if value.impl.policy.custom or value.impl.policy.python:
            return _export_subclass(value)
        return self._export_plain(value, fill)

    def mode(self, env: ShapeEnv | None = None) -> Any:
        env = env or self.env
        return _static_fake_mode() if env is None else Link.of_ours(env).fake_mode

    def _export_plain(self, tensor: Tensor, fill: int) -> Any:
        meta = tensor.impl.meta
        has_bit = tensor.has_symbolic_sizes_strides()
        kind = self.kind or ("fake" if has_bit else "real")
        if has_bit and kind == "real":
            raise InputError(
                "bad-argument", f"a real tensor cannot be symbolic, as {tensor} is; use kind='fake'"
            )
        if any(isinstance(size, SymInt) and size.is_nested for size in meta.sizes):
            return _export_subclass(tensor)
        nbytes = tensor.untyped_storage().nbytes()
        nbytes = meta.required_nbytes() if nbytes is None else nbytes
        if meta.env is None and isinstance(nbytes, SymInt):
            nbytes = meta.required_nbytes()
        place = str(meta.device) if kind == "real" else "meta"
        with self.mode(meta.env).shape_env.suppress_guards() if meta.env else nullcontext():
            result = self._on_storage(tensor, nbytes, place, fill)
            if has_bit and meta.env is None:
                _set_stale_bit(result)
            return (
                FakeTensor(self.mode(meta.env), result, export_value(meta.device))
                if kind == "fake"
                else result
            )

    def _on_storage(self, tensor: Tensor, nbytes: Any, place: str, fill: int) -> Any:
        meta, dtype = tensor.impl.meta, export_value(tensor.dtype)
        if (flat := self._storages.get(tensor.untyped_storage())) is None:
            flat = torch.empty(export_number(nbytes // meta.dtype.itemsize), dtype=dtype, device=place)
            self._storages[tensor.untyped_storage()] = flat if place == "meta" else flat.fill_(fill)
        sizes, strides, offset = map_values(export_number, (meta.sizes, meta.strides, meta.offset))
        return (flat if flat.dtype is dtype else flat.view(dtype)).as_strided(sizes, strides, offset).detach()


@cache
def _static_fake_mode() -> Any:
    return FakeTensorMode(allow_non_fake_inputs=True)


def _set_stale_bit(tensor: Any) -> None:
    """As in the model, the bit outlives the symbol that set it."""
    geometry_now = tensor.shape, tensor.stride(), tensor.storage_offset()
    tensor.as_strided_([export_number(ShapeEnv().symbol("passing", hint=0))], [1])
    tensor.as_strided_(*geometry_now)


class _Exported(torch.Tensor):  # type: ignore[misc]
    """A wrapper subclass that puts each question to the model, and runs operators on meta tensors."""

    __torch_function__ = disabled_torch_function
    model: Tensor

    def __repr__(self) -> str:
        return f"to_torch({self.model!r})"

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in QUERIES:
            return map_values(export_value, _answer(args[0].model, QUERIES[func], from_torch(args[1:])))
        args, kwargs = map_values(_as_meta, (args, kwargs or {}))
        return func(*args, **kwargs)


def _answer(model: Tensor, query: str, rest: Any) -> Any:
    accessor = getattr(model.impl, f"sym_{query}", None) or getattr(model.impl, query)
    return accessor(*rest)


def _as_meta(value: Any) -> Any:
    if not isinstance(value, _Exported):
        return value
    model = value.model
    return to_torch(Tensor(model.shape, model.stride(), model.storage_offset(), dtype=model.dtype), "meta")


def _export_subclass(tensor: Tensor) -> Any:
    meta, policy = tensor.impl.meta, max(tensor.impl.policy.custom, tensor.impl.policy.python)
    sizes, strides, offset = map_values(export_number, (meta.sizes, meta.strides, meta.offset))
    exported = torch.Tensor._make_wrapper_subclass(
        _Exported,
        sizes,
        strides,
        offset,
        dtype=export_value(meta.dtype),
        device=export_value(meta.device),
        dispatch_sizes_strides_policy=policy.spelling if policy else None,
        storage_size=0,
    )
    exported.model = tensor
    return exported
