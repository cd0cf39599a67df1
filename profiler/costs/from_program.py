"""A program's workload: its calls, with the names, lines and lifetimes that its statements give."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs

from profiler.costs.fsdp import hold_as_fsdp_does
from profiler.costs.observer import CostObserver
from profiler.costs.placement import placed
from profiler.costs.workload import Assumption, Buffer, CostedCall, Workload
from profiler.costs.world import communication_facts, declared_world
from profiler.replay.values import recorded_schema
from profiler.trace import Node
from symshape import program as ir
from symshape.base import InputError, Position
from symshape.ops import Cost, observing, record_function

_DATA_DEPENDENT = re.compile(r"u\d+")
_PLACES_A_TENSOR = ("empty_strided", "as_strided")  # Unobserved, these repeat nothing from inside a call.


def workload_of_program(program: ir.Program, bindings: Mapping[str, int], entry: str | None) -> Workload:
    lifetimes = program.entry(entry).attributes.get("lifetimes")
    is_exact, is_bounded = lifetimes == "exact", lifetimes == "bounded"
    program, warnings = placed(program)
    late = {name: value for name, value in bindings.items() if _is_bound_late(program, name)}
    observer = _ProgramObserver(late, has_exact_lifetimes=is_exact, has_bounded_lifetimes=is_bounded)
    with observing(observer):
        run = ir.run_program(
            program,
            {name: value for name, value in bindings.items() if name not in late},
            entry=entry,
            on_input=lambda parameter, value: observer.note_input(value, parameter.name),
            on_step=observer.note_step,
            open_label=observer.open_label,
        )
    for name, value in late.items():
        if name not in run.env.symbols or value < 0:
            problem = "it is a size" if value < 0 else "no call made such a symbol"
            raise InputError("bad-binding", f"{name} cannot be {value}: {problem}", Position(program.source))
    for constant, value in run.constants.items():
        observer.note_input(value, f"{constant.key}[{constant.index}]")
    for view in observer.views(run.result):
        view.buffer.is_held_to_end = True
    if is_bounded:
        hold_as_fsdp_does(observer.root, observer.calls)
    return Workload(
        program.source,
        run.env,
        bindings,
        observer.root,
        observer.calls,
        observer.inputs,
        warnings + run.warnings,
        assumptions=tuple(observer.assumptions),
        has_exact_lifetimes=is_exact,
        has_bounded_lifetimes=is_bounded,
        has_data_flow=lifetimes != "unknown",
        declared={symbol.name: symbol for symbol in program.symbols},
        world=declared_world(program.entry(entry).attributes, Position(program.source)),
    )


def with_hints(program: ir.Program, sizes: Mapping[str, int]) -> ir.Program:
    """It takes the branches of a run at those sizes, but its figures are formulas."""
    symbols = [
        each if each.is_nested else attrs.evolve(each, hint=sizes.get(each.name, each.hint))
        for each in program.symbols
    ]
    return attrs.evolve(program, symbols=symbols)


def _is_bound_late(program: ir.Program, name: str) -> bool:
    """A ragged or data-dependent size has no one value for the run, but can have one for the costs."""
    declared = next((symbol for symbol in program.symbols if symbol.name == name), None)
    return declared.is_nested if declared else _DATA_DEPENDENT.fullmatch(name) is not None


class _ProgramObserver(CostObserver):
    def __init__(
        self, bindings: Mapping[str, int], *, has_exact_lifetimes: bool, has_bounded_lifetimes: bool
    ) -> None:
        super().__init__(bindings, has_exact_lifetimes=has_exact_lifetimes)
        self._has_bounded_lifetimes = has_bounded_lifetimes
        self.assumptions: dict[Assumption, None] = {}
        self._owners: Counter[Buffer] = Counter()
        """How many more `del`s a storage needs, since a skipped `if_needed` call gave it as its result."""
        self._unplaced: list[CostedCall] = []
        self._unobserved: set[str] = set()
        """The operators that were called unobserved since the last observed call."""

    def note_input(self, value: Any, name: str) -> None:
        for view in self.views(value):
            self.add_input(view)
            view.buffer.grow_to(view.geometry.extent)
            view.buffer.name = view.buffer.name or name

    @contextmanager
    def open_label(self, label: ir.Label, inputs: tuple[Any, ...], outputs: list[Any]) -> Iterator[None]:
        """A lifted program writes a kernel, or another library's operator, as a label around its calls."""
        node = Node.of(0, label.name, 0, attributes=label.attributes)
        if not (node.op_schema or node.attr("kernel_backend", "")):
            if self._open:
                self._open[-1].communication += tuple(communication_facts(node))
            with record_function(label.name):
                yield
            return
        call = CostedCall(
            node.overload, recorded_schema(node.op_schema), self.label, "", self.convert(inputs)
        )
        if call.schema and len(inputs) < len(call.schema.arguments):
            call.gap = "its operands are not recorded"
        self.open_call(call, inputs)
        yield
        self._open.pop().results = self.convert(outputs)
        call.place = str(label.where or label.name)
        self._unobserved.clear()

    def after_top_level(self, call: CostedCall, result: Any) -> None:
        self._unplaced.append(call)
        if self._unobserved:
            call.is_spelled_out = any(each.name in self._unobserved for each in call.inner_calls())
            self._unobserved.clear()

    def note_step(self, step: ir.Step) -> None:
        statement = step.statement
        if isinstance(statement.value, ir.Note):
            self._follow(statement.value.kind, step)
        elif step.op is None and getattr(statement.value, "if_needed", False) and self.has_exact_lifetimes:
            self._owners.update(view.buffer for view in self.views(step.result))
        elif step.op is None and not all(label.is_observed for label in step.labels):
            self._add_unobserved(step)
        elif isinstance(statement.value, ir.OpaqueCall):
            stated = {"flops": step.flops, "bytes": step.bytes}
            figures = {what: self.bound(figure) for what, figure in stated.items() if figure is not None}
            for call in self._unplaced:
                call.stated_cost = Cost.checked(call.overload, **figures)
        for call in self._unplaced:
            call.place, call.module = _place(step), statement.origin.module if statement.origin else ""
        self._unplaced.clear()
        if step.result is not None:
            self._name_results(step)

    def _name_results(self, step: ir.Step) -> None:
        target = step.statement.target
        for name, value in zip(target, step.result) if isinstance(target, tuple) else [(target, step.result)]:
            for view in self.views(value):
                buffer = view.buffer
                if name and not buffer.name:
                    buffer.name, buffer.geometry = name, view.geometry
                if self.has_exact_lifetimes and buffer.freed_after is None:
                    buffer.is_held_to_end = True

    def _add_unobserved(self, step: ir.Step) -> None:
        value, name = step.statement.value, "unobserved"
        if isinstance(value, ir.Call | ir.OpaqueCall):
            name = value.operator.partition("(")[0].removesuffix(".default")
        operands = self.convert([*step.args, *step.kwargs.values()]), self.convert([step.result])
        latest = self.calls[-1] if self.calls else None
        call = self._add_idle_call(name, *operands)
        if not self.has_exact_lifetimes:
            if call.name not in _PLACES_A_TENSOR:
                self._unobserved.add(call.name)
        elif latest is not None and latest.place == _place(step):
            call.part_of = latest.part_of or latest

    def _add_idle_call(self, name: str, arguments: list[Any], results: list[Any]) -> CostedCall:
        call = CostedCall(name, None, self.label, "", arguments, results, is_work=False)
        self.calls.append(call)
        self._unplaced.append(call)
        return call

    def _follow(self, kind: str, step: ir.Step) -> None:
        if kind == "assume":
            self.assumptions[Assumption(str(step.args[0]), _place(step))] = None
        elif kind == "del":
            for view in self.views(step.args):
                self._owners[view.buffer] -= 1
                if self._has_bounded_lifetimes:
                    view.buffer.is_held_to_end, view.buffer.freed_by = False, len(self.calls)
                elif self._owners[view.buffer] < 0:
                    self.free(view.buffer)
        elif kind == "mark":
            for view in self.views(step.args[0]):
                view.buffer.role = step.args[1]
                view.buffer.name = step.args[2] if len(step.args) > 2 else view.buffer.name
        elif kind == "resize_storage" and (views := self.views(step.args[0])):
            call = self._add_idle_call(kind, views, [])
            self.reallocate(*step.args)
            call.results = self.views(step.args[0])


def _place(step: ir.Step) -> str:
    return str(step.statement.origin or step.statement.where or step.function.name)
