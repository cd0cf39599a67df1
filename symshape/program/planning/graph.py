"""Turn a program into sites, and pin those that it places itself."""

from collections.abc import Iterable
from typing import Any

import attrs

from symshape.devices import CompilationConfig, Device
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    FunctionCall,
    Label,
    Note,
    OnDevice,
    OpaqueCall,
    Program,
    Statement,
    Var,
)
from symshape.program.planning.calls import (
    plan_computation,
    plan_copy,
    plan_function_call,
    plan_operator_call,
)
from symshape.program.planning.dry_run import Survey
from symshape.program.planning.memory import trace_writes
from symshape.program.planning.roles import Role
from symshape.program.planning.scope import LOOKED_AT, PASSED_ON, Scope, Shared
from symshape.program.planning.sites import FunctionGraph, Graph, Placement, Planned, Site, Use, Value
from symshape.program.structure import callees_first
from symshape.program.types import ANY


def build_graph(program: Program, survey: Survey, config: CompilationConfig) -> Graph:
    shared = Shared(program, survey, config)
    for function in callees_first(program):
        shared.graph.functions[function.name] = _FunctionBuilder(shared, function).build()
    trace_writes(shared.graph)
    return shared.graph


class _FunctionBuilder(Scope):
    def build(self) -> FunctionGraph:
        function, graph, shared = self.graph.function, self.graph, self.shared
        for parameter in function.parameters:
            site = self.site(f"the parameter {parameter.name} of {function.name}", parameter.where)
            site.is_external = site.is_in_signature = True
            if self.define(parameter.name, site):
                graph.parameters[parameter.name] = site
                shared.declare(site, parameter.type, parameter.name)
        graph.body = self._block(function.body)
        result, self.where = graph.result, function.returns_at
        result.is_in_signature = True
        graph.returned = self.uses(function.result, result, PASSED_ON)
        shared.declare(result, function.result_type, result.title)
        shared.fix(result, function.result_device, "result_device", function.where, result.title)
        if isinstance(graph.returned, Use) and (hint := graph.returned.value.hint):
            shared.fix(result, hint.device, "the returned on_device", hint.where, result.title)
        graph.sites.append(result)
        return graph

    def _block(self, body: Iterable[Statement]) -> list[Planned]:
        block = []
        for statement in body:
            self.where = statement.where
            if isinstance(statement, Label):
                block.append(self._label(statement))
            elif isinstance(statement, Assign) and isinstance(note := statement.value, Note):
                site = Site(note.kind, statement.where)
                block.append(
                    Planned.of(statement, Note(note.kind, self.uses(note.args, site, LOOKED_AT)), site)
                )
            elif not isinstance(statement, Assign):
                block.append(Planned(statement))
            elif planned := self._assignment(statement):
                block.append(planned)
        return block

    def _label(self, label: Label) -> Planned:
        site = Site(label.name, label.where)
        inputs, body = self.uses(label.inputs, site, LOOKED_AT), self._block(label.body)
        outputs = self.uses(label.outputs, site, LOOKED_AT)
        return Planned(attrs.evolve(label, inputs=inputs, outputs=outputs), body=body)

    def _assignment(self, statement: Assign) -> Planned | None:
        """None for a statement that only names a hint."""
        match statement.value:
            case OnDevice() as hint:
                return self._hint(statement, hint)
            case Call() | OpaqueCall() as call:
                planned = plan_operator_call(self, statement, call)
            case FunctionCall() as call:
                planned = plan_function_call(self, statement, call)
            case DeviceCopy() as copy:
                planned = plan_copy(self, statement, copy)
            case Compute("item", (sequence, _)) if id(statement) in self.shared.survey.tuples:
                return self._selection(statement, self.value(sequence))
            case Compute() as computation:
                planned = plan_computation(self, statement, computation)
            case operand:
                if statement.names and (operand is None or isinstance(operand, str | Device)):
                    self.devices[statement.names[0]] = operand
                return self._selection(statement, self.value(operand))
        return self._defined(planned, statement)

    def _defined(self, planned: Planned, statement: Assign) -> Planned:
        assert planned.site is not None
        for name in statement.names:
            planned.makes_tensors |= self.define(name, planned.site)
        if statement.annotation is not ANY:
            self.shared.declare(planned.site, statement.annotation, statement.names[0])
        return planned

    def _hint(self, statement: Assign, hint: OnDevice) -> Planned | None:
        value = self.value(hint.value)
        bare = attrs.evolve(statement, value=hint.value)
        if hint.device.is_unknown or (value is None and type(hint.value) is not tuple):
            return None if statement.target is None else self._assignment(bare)
        reason = "the fixed on_device" if hint.fixed else "on_device"
        placement = self.shared.placement(hint.device, reason, statement.where)
        planned = None
        if value is None:  # a list written in place: the statement stays, to make it
            planned = self._selection(bare, None)
            assert planned is not None and planned.site is not None
            value = Value(Var("".join(statement.names[:1])), planned.site, planned.site)
        hinted = self._hinted(value, placement, hint.fixed)
        if planned is None:
            return self._selection(bare, hinted, is_hint=True)
        self._show_through(statement.names, hinted)
        return planned

    def _hinted(self, value: Value, placement: Placement, fixed: bool) -> Value:
        """The value as its consumers see it through a hint."""
        site = value.site
        if site is not value.home:  # the inner hint has placed it, so this one can only ask for a copy
            site = self.site("on_device", placement.where)
        site.pin(placement, str(value))
        if not fixed:
            return attrs.evolve(value, site=self.site("on_device", placement.where), hint=placement)
        site.is_firm = site.has_fixed_hint = True
        return attrs.evolve(value, site=site, hint=None)

    def _selection(self, statement: Assign, value: Value | None, *, is_hint: bool = False) -> Planned | None:
        """Naming a value or its fields. A hint on it passes to them, so that only what is used is copied."""
        is_soft = value is not None and value.site is not value.home
        is_whole = not isinstance(statement.value, Compute) and not isinstance(statement.target, tuple)
        if value is not None and is_whole and (is_soft or is_hint) and statement.annotation == ANY:
            for name in statement.names:
                self.values[name] = value
                self._pass_name_on(name, value)
            return None
        site = self.site(", ".join(statement.names), statement.where)
        role = Role(is_tied=value is None, may_alias=True)
        if isinstance(statement.value, Compute):
            template: Any = Compute("item", self.uses(statement.value.args, site, role))
        else:
            template = self.uses(statement.value, site, role)
        if value is not None:
            site.domain = value.home.domain
            value.home.consumers.append(Use.linking(value.home, site))
        planned = self._defined(Planned.of(statement, template, site), statement)
        if value is not None and is_soft:
            self._show_through(statement.names, value)
        if value is not None and is_whole and statement.target in self.values:
            self.values[statement.names[0]].original = value.original or value.operand
        return planned

    def _pass_name_on(self, name: str, value: Value) -> None:
        """In `rows = on_device(aten.embedding(...), "cpu")`, the call is to keep the name that was chosen."""
        is_unnamed = isinstance(value.operand, Var) and value.operand.name.startswith("_")
        if is_unnamed and str(value) not in self.graph.parameters and not name.startswith("_"):
            self.graph.renamed.setdefault(value.operand, Var(name))

    def _show_through(self, names: Iterable[str], hinted: Value) -> None:
        """Put the values that these names were just given under the same hint."""
        for name in filter(self.holds_tensor, names) if hinted.site is not hinted.home else ():
            site = hinted.site if hinted.site.is_firm else self.site("on_device", hinted.site.where)
            self.values[name] = Value(Var(name), site, self.values[name].home, hinted.hint)
