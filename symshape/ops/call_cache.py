"""Remember what a call answered, so that a model pays once for each distinct call.

A `CachedResult` is a function, never a tensor: each hit builds new tensors on new storages, or on those
of its own arguments. It holds only while its `ShapeEnv` learns nothing new.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from types import MethodType
from typing import Any, TypeAlias

from symshape.devices import Device
from symshape.dims import ShapeEnv, SymBool, SymInt, knowledge
from symshape.ops.tensor import Tensor, new_tensor
from symshape.tensor import CONCRETE, SYMBOLIC, DType, Layout, MemoryFormat, Storage, TensorImpl, TensorMeta

Key: TypeAlias = tuple[Any, ...]
CachedResult: TypeAlias = Callable[[Sequence[Tensor]], Any]

_PLAIN_VALUES = frozenset({bool, float, complex, str, type(None), DType, Layout, MemoryFormat, Device})
_capacity = 1 << 13
cached_calls: dict[Key, tuple[CachedResult, ShapeEnv | None, object]] = {}


def describe(values: Iterable[Any], key: list[Any], tensors: list[Tensor]) -> bool:
    """Append all that a rule can see of the values to `key`, and their tensors to `tensors`.

    Returns False if that would run an override or miss a stale bit, or if a type is unknown.
    """
    for value in values:
        kind = type(value)
        if kind is Tensor:
            impl = value.impl
            if impl.policy is not CONCRETE and (
                impl.policy is not SYMBOLIC or type(impl) is not TensorImpl or impl.meta.env is None
            ):
                return False
            key.append(impl.meta)
            tensors.append(value)
        elif kind is int:
            key.append(value)
        elif kind is list or kind is tuple:
            key += (list, len(value))
            for item in value:
                if type(item) is int:
                    key.append(item)
                elif type(item) is SymInt:
                    key += (item.env, item.form)
                elif not describe((item,), key, tensors):
                    return False
        elif kind is SymInt or kind is SymBool:
            key += (value.env, value.form)
        elif kind in _PLAIN_VALUES:
            key += (kind, value)  # the type tells 1, 1.0 and True apart
        else:
            return False
    return True


class _NotCacheable(Exception):
    """The result's aliasing is more than a `CachedResult` can express."""


def remember(key: Key, result: Any, tensors: Sequence[Tensor], env: ShapeEnv | None) -> None:
    if not _capacity:
        return
    try:
        cached = _cached_result(result, tensors, [])
    except _NotCacheable:
        return
    if len(cached_calls) >= _capacity:
        cached_calls.clear()
    cached_calls[key] = (cached, env, env and knowledge(env))


def _cached_result(result: Any, tensors: Sequence[Tensor], new_storages: list[Storage]) -> CachedResult:
    if type(result) is not Tensor:
        if isinstance(result, Tensor):
            raise _NotCacheable
        if not isinstance(result, (list, tuple)):
            return lambda arguments: result
        kind, parts = type(result), [_cached_result(item, tensors, new_storages) for item in result]
        return lambda arguments: kind([part(arguments) for part in parts])
    meta, storage = result.impl.meta, result.impl.storage
    base = None
    for tensor in tensors:
        if tensor.impl.storage is storage:
            if base is not None:
                raise _NotCacheable
            base = tensor
    if base is None:
        if storage in new_storages:
            raise _NotCacheable
        new_storages.append(storage)
        return MethodType(_new, meta) if storage.extent is meta else partial(_new_on, meta, storage.extent)
    if base is tensors[0] and base is not result:
        return MethodType(_view_of_first, meta)
    source = [tensor is base for tensor in tensors].index(True)
    return itemgetter(source) if base is result else partial(_view, meta, source)


# The usual results are bound methods: the quickest to make and to call, and one object for the collector.


def _new(meta: TensorMeta, arguments: Sequence[Tensor]) -> Tensor:
    return new_tensor(meta, Storage(meta))


def _view_of_first(meta: TensorMeta, arguments: Sequence[Tensor]) -> Tensor:
    return new_tensor(meta, arguments[0].impl.storage)


def _new_on(meta: TensorMeta, extent: TensorMeta | None, arguments: Sequence[Tensor]) -> Tensor:
    return new_tensor(meta, Storage(extent))


def _view(meta: TensorMeta, source: int, arguments: Sequence[Tensor]) -> Tensor:
    return new_tensor(meta, arguments[source].impl.storage)


@contextmanager
def memo_disabled() -> Iterator[None]:
    """Run every rule anew, in all threads. For checking that the cache changes nothing."""
    global _capacity
    capacity, _capacity = _capacity, 0
    cached_calls.clear()
    try:
        yield
    finally:
        _capacity = capacity
