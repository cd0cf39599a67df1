"""A program's workload: run it, and watch the dispatcher."""

import re
import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from profiler.costs.placement import placed
from profiler.costs.workload import Buffer, Call, Geometry, Label, View, Workload, views_in
from symshape import program as ir
from symshape.base import InputError, LimitError, Position, SymshapeError
from symshape.dims import Int, SymInt, forbid_guards, form_of, instantiate
from symshape.ops import Observer, OpOverload, Tensor, observing
from symshape.tensor import Layout, Storage, SymbolicStatus

MAX_LABEL_DEPTH = 256
_DATA_DEPENDENT = re.compile(r"u\d+")


def workload_of_program(program: ir.Program, bindings: Mapping[str, int], entry: str | None) -> Workload:
    program, warnings = placed(program)
    late = {name: value for name, value in bindings.items() if _is_bound_late(program, name)}
    watcher = _Watcher(late)
    with observing(watcher):
        run = ir.run_program(
            program,
            {name: value for name, value in bindings.items() if name not in late},
            entry=entry,
            on_input=lambda parameter, value: watcher.hold_throughout(value),
            on_step=watcher.note_step,
            open_label=watcher.open_label,
        )
    for name, value in late.items():
        if name not in run.env.symbols or value < 0:
            problem = "it is a size" if value < 0 else "no call made such a symbol"
            raise InputError("bad-binding", f"{name} cannot be {value}: {problem}", Position(program.source))
    watcher.hold_throughout(tuple(run.constants.values()))
    for view in views_in([watcher.convert(run.result)]):
        view.buffer.is_held_to_end = True
    warnings += run.warnings
    return Workload(program.source, run.env, bindings, watcher.root, watcher.calls, watcher.inputs, warnings)


def _is_bound_late(program: ir.Program, name: str) -> bool:
    """A ragged or data-dependent size has no one value for the run, but can have one for the costs."""
    declared = next((symbol for symbol in program.symbols if symbol.name == name), None)
    return declared.is_nested if declared else _DATA_DEPENDENT.fullmatch(name) is not None


class _Watcher(Observer):
    def __init__(self, late_bindings: Mapping[str, int]) -> None:
        self.root = self._label = Label("")
        self.calls: list[Call] = []
        self.inputs: list[Buffer] = []
        self._late_bindings = late_bindings
        self._thread = threading.get_ident()
        self._latest_unobserved = ""
        self._open: list[Call] = []
        self._unplaced: list[Call] = []
        self._buffers: dict[Storage, Buffer] = {}
        self._geometries: dict[Hashable, Geometry] = {}

    @contextmanager
    def open_label(self, label: ir.Label, *values: object) -> Iterator[None]:
        if sum(1 for _ in self._label.outwards()) >= MAX_LABEL_DEPTH:
            raise LimitError(f"labels are nested deeper than the limit of {MAX_LABEL_DEPTH}")
        outer, self._label = self._label, Label(label.name, self._label)
        outer.children.append(self._label)
        yield
        self._label = outer

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> Call | None:
        if threading.get_ident() != self._thread:
            return None
        call = Call(op.name, op.schema, self._label, "", self.convert(args))
        if self._open:
            self._open[-1].children.append(call)
        else:
            call.has_stand_in = self._follows_stand_in(op)
            self._label.children.append(call)
            self.calls.append(call)
        self._open.append(call)
        self._unplaced.append(call)
        return call

    def _follows_stand_in(self, op: OpOverload) -> bool:
        """`lift` writes such a block for the tensors that a call saves for the backward pass."""
        latest, self._latest_unobserved = self._latest_unobserved, ""
        return latest == f"inside {op.base_name}"

    def exit_call(self, token: Call | None, result: Any, error: BaseException | None) -> None:
        if token is not None:
            self._open.pop()
            token.results = self.convert([result])
            if token.schema and any(argument.is_written for argument in token.schema.arguments):
                for view in token.outputs:
                    view.buffer.grow_to(view.geometry.extent)

    def note_step(self, step: ir.Step) -> None:
        place = str(step.statement.where or step.function.name)
        for call in self._unplaced:
            call.place = place
        self._unplaced.clear()
        if not all(label.is_observed for label in step.labels):
            self._latest_unobserved = step.labels[-1].name
            operands = self.convert([*step.args, *step.kwargs.values()]), self.convert([step.result])
            self.calls.append(Call("unobserved", None, self._label, place, *operands, is_work=False))

    def hold_throughout(self, value: Any) -> None:
        for view in views_in([self.convert(value)]):
            view.buffer.is_held_from_start = view.buffer.is_held_to_end = True
            view.buffer.grow_to(view.geometry.extent)
            self.inputs.append(view.buffer)

    def convert(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.convert(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        if value.impl.meta.is_wrapped_number:
            return None
        geometry, storage = self._geometry(value), value.impl.storage
        if storage not in self._buffers:
            # Under a custom policy, the storage may be a placeholder's.
            is_plain = geometry.status is not SymbolicStatus.MAYBE and not geometry.is_sparse
            nbytes = storage.nbytes() if is_plain else None
            size = geometry.extent if nbytes is None else self._bound(nbytes)
            self._buffers[storage] = Buffer(geometry.device, size)
        return View(geometry, self._buffers[storage])

    def _geometry(self, tensor: Tensor) -> Geometry:
        meta, status = tensor.impl.meta, tensor.symbolic_status()
        if tensor.impl.policy.python or tensor.impl.policy.custom:
            return self._read(tensor, status)
        if (meta, status) not in self._geometries:
            self._geometries[meta, status] = self._read(tensor, status)
        return self._geometries[meta, status]

    def _read(self, tensor: Tensor, status: SymbolicStatus) -> Geometry:
        meta = tensor.impl.meta
        kind = meta.dtype.name, meta.dtype.itemsize, str(meta.device)
        if meta.layout not in (Layout.strided, Layout.jagged):
            return Geometry(*kind, meta.sizes, None, 0, status, is_sparse=True)
        try:
            with forbid_guards():
                sizes, strides = (tuple(map(self._bound, each)) for each in (tensor.shape, tensor.stride()))
                return Geometry(*kind, sizes, strides, self._bound(tensor.storage_offset()), status)
        except SymshapeError:
            return Geometry(*kind, None, None, 0, status)

    def _bound(self, size: Int) -> Int:
        if self._late_bindings and isinstance(size, SymInt):
            return instantiate(form_of(size), {**size.env.symbols, **self._late_bindings})
        return size
