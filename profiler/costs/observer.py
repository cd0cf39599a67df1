"""Turn whatever reaches the dispatcher into a workload's calls, labels and buffers."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from profiler.costs.workload import Buffer, CostedCall, Geometry, Label, View, views_in
from symshape.base import LimitError
from symshape.dims import Int, ShapeEnv, SymInt, env_of, known, substitute, sym_max
from symshape.ops import Observer, OpOverload, Tensor
from symshape.tensor import Storage, SymbolicStatus, TensorImpl, take_snapshot

MAX_LABEL_DEPTH = 256


class CostObserver(Observer):
    """Watches one thread. A subclass, which knows who holds each tensor, says when buffers die."""

    def __init__(self, bindings: Mapping[str, int], *, has_exact_lifetimes: bool) -> None:
        self.root = self.label = Label("")
        self.calls: list[CostedCall] = []
        self.inputs: list[Buffer] = []
        self.env: ShapeEnv | None = None
        self.has_exact_lifetimes = has_exact_lifetimes
        self._bindings = bindings
        self._thread = threading.get_ident()
        self._label_depth = 0
        self._open: list[CostedCall] = []
        self._buffers: WeakKeyDictionary[Storage, Buffer] = WeakKeyDictionary()
        self._geometries: dict[Hashable, Geometry] = {}
        self._sizes: dict[Hashable, Int | None] = {}

    def enter_label(self, name: str, is_subclass: bool) -> Label | None:
        if is_subclass or self._open or threading.get_ident() != self._thread:
            return None
        if self._label_depth >= MAX_LABEL_DEPTH:
            raise LimitError(f"labels are nested deeper than the limit of {MAX_LABEL_DEPTH}")
        outer, self.label = self.label, Label(name, self.label)
        outer.children.append(self.label)
        self._label_depth += 1
        return outer

    def exit_label(self, token: Label | None) -> None:
        if token is not None:
            self.label = token
            self._label_depth -= 1

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> CostedCall | None:
        if threading.get_ident() != self._thread:
            return None
        return self.open_call(CostedCall(op.name, op.schema, self.label, "", self.convert(args)), args)

    def open_call(self, call: CostedCall, args: tuple[Any, ...]) -> CostedCall:
        if self._open:
            self._open[-1].children.append(call)
        else:
            self.before_top_level(call, args)
            self.label.children.append(call)
            self.calls.append(call)
        self._open.append(call)
        return call

    def exit_call(self, token: CostedCall | None, result: Any, error: BaseException | None) -> None:
        if token is None:
            return
        self._open.pop()
        if token.schema and (token.schema.is_in_place or token.schema.outs):
            self._note_growth(token, result)
        token.results = self.convert([result])
        if not self._open:
            if self.has_exact_lifetimes and _is_on_meta(token):
                token.is_work = False
                token.label.children.pop()
            self.after_top_level(token, result)

    def note_workspace(self, tensors: Sequence[Tensor]) -> None:
        if self._open and threading.get_ident() == self._thread:
            self._open[-1].children.append(
                CostedCall("workspace", None, self.label, "", self.convert(tensors))
            )

    def before_top_level(self, call: CostedCall, args: tuple[Any, ...]) -> None:
        """For a subclass."""

    def after_top_level(self, call: CostedCall, result: Any) -> None:
        """For a subclass."""

    def _note_growth(self, call: CostedCall, result: Any) -> None:
        for tensor in result if isinstance(result, list | tuple) else [result]:
            view = self.convert(tensor)
            if not isinstance(view, View) or view in call.inputs:
                continue
            if not self.has_exact_lifetimes:
                view.buffer.grow_to(view.geometry.extent)
            elif not known(view.geometry.extent <= view.buffer.nbytes):
                self.reallocate(tensor, sym_max(view.buffer.nbytes, view.geometry.extent))

    def reallocate(self, tensor: Tensor, nbytes: Int) -> None:
        """The storage gets a new buffer, and the old one goes when the latest call returns."""
        old = self.convert(tensor).buffer
        self._buffers[tensor.impl.storage] = attrs.evolve(
            old, geometry=self._geometry(tensor.impl), nbytes=self.bound(nbytes), is_held_from_start=False
        )
        if old.is_held_to_end:
            self.free(old)

    def free(self, buffer: Buffer) -> None:
        buffer.is_held_to_end, buffer.freed_after = False, len(self.calls)

    def add_input(self, view: View) -> None:
        view.buffer.is_held_from_start = view.buffer.is_held_to_end = True
        self.inputs.append(view.buffer)

    def views(self, value: Any) -> list[View]:
        return list(views_in([self.convert(value)]))

    def convert(self, value: Any) -> Any:
        """With a `View` for each tensor, and a list for each sequence."""
        if isinstance(value, list | tuple):
            return [self.convert(item) for item in value]
        if not isinstance(value, Tensor):
            return self.bound(value) if self._bindings and isinstance(value, SymInt) else value
        impl = value.impl
        if impl.meta.is_wrapped_number:
            return None
        geometry = self._geometry(impl)
        buffer = self._buffers.get(impl.storage)
        if buffer is None:
            # Under a custom policy, the storage may be a placeholder's.
            is_plain = geometry.status is not SymbolicStatus.MAYBE and not geometry.is_sparse
            nbytes = self._size_of(impl.storage) if is_plain else None
            buffer = Buffer(geometry, geometry.extent if nbytes is None else nbytes)
            self._buffers[impl.storage] = buffer
        return View(geometry, buffer)

    def _size_of(self, storage: Storage) -> Int | None:
        if storage.extent not in self._sizes:
            nbytes = storage.nbytes()
            self._sizes[storage.extent] = None if nbytes is None else self.bound(nbytes)
        return self._sizes[storage.extent]

    def _geometry(self, impl: TensorImpl) -> Geometry:
        if impl.policy.python or impl.policy.custom:
            return self._read(impl)
        key = impl.meta, impl.policy.symbolic_bit
        if key not in self._geometries:
            self._geometries[key] = self._read(impl)
        return self._geometries[key]

    def _read(self, impl: TensorImpl) -> Geometry:
        fields = attrs.asdict(take_snapshot(impl), recurse=False)
        self.env = self.env or env_of(fields["sizes"] or ())
        return Geometry(**{name: self.bound(value) for name, value in fields.items()})

    def bound(self, value: Any) -> Any:
        """With the values that were given to symbols for the costs alone."""
        if isinstance(value, tuple):
            return tuple(map(self.bound, value))
        if not (self._bindings and isinstance(value, SymInt)):
            return value
        form = substitute(value.form, self._bindings)
        return form if isinstance(form, int) else SymInt(form, value.env)


def _is_on_meta(call: CostedCall) -> bool:
    """As when a model is built before it is sharded. Nothing is computed."""
    return {view.geometry.device for view in call.outputs or call.inputs} == {"meta"}
