"""Write the planned program: devices in signatures, no hints, and one copy for each value and destination."""

import logging
from typing import Any

import attrs

from symshape.devices import CompilationConfig, VirtualDevice
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    Function,
    FunctionCall,
    Label,
    MetaRef,
    Note,
    OpaqueCall,
    Operand,
    Parameter,
    Program,
    Statement,
    Var,
    statements_in,
)
from symshape.program.names import Names
from symshape.program.planning.memory import WriteLog
from symshape.program.planning.sites import FunctionGraph, Graph, Planned, Site, Use, logger
from symshape.program.types import ANY, with_devices


def rewrite(program: Program, graph: Graph, config: CompilationConfig) -> Program:
    writer = _Writer(program, graph, config)
    written = {name: writer.function(function) for name, function in graph.functions.items()}
    functions = [written[name] for name in graph.source_order]
    table = {key: list(entries) for key, entries in program.meta.items()}
    for reference, site in graph.constants.items():
        entries = table[reference.key]
        entries[reference.index] = writer.placed(entries[reference.index], site)
        writer.explain(site.title, site)
    return Program(program.symbols, functions, table, config, program.source)


class _Writer:
    def __init__(self, program: Program, graph: Graph, config: CompilationConfig) -> None:
        self._graph = graph
        self._config = config
        self._symbols = {symbol.name for symbol in program.symbols}
        self._spellings: dict[VirtualDevice, VirtualDevice] = {}
        self._log = WriteLog(graph)
        self._copied: list[Use] = []
        """The operands of the current statement that a copy stands in for."""
        self._copies: dict[tuple[Operand, VirtualDevice], tuple[Var, int]] = {}
        self._copies_by_owner: dict[Site, list[Var]] = {}
        self._renamed: dict[Operand, Operand] = {}
        self._names = Names()

    def _device(self, site: Site) -> VirtualDevice:
        """The site's device, without the fields that the configuration implies."""
        device = site.domain.device
        if device not in self._spellings:
            self._spellings[device] = self._config.abbreviated(device)
        return self._spellings[device]

    def placed(self, declared: Any, site: Site) -> Any:
        return with_devices(declared, lambda _: self._device(site))

    def explain(self, what: str, site: Site) -> None:
        logger.info("%s: %s is on %s", site.where, what, site.domain.placement)

    def function(self, graph: FunctionGraph) -> Function:
        function = graph.function
        self._copies, self._renamed, self._names = {}, dict(graph.renamed), Names(self._symbols)
        self._names.take(parameter.name for parameter in function.parameters)
        for statement in statements_in(function.body):
            self._names.take(statement.names if isinstance(statement, Assign) else ())
        parameters = [self._parameter(each, graph.parameters.get(each.name)) for each in function.parameters]
        body = self._block(graph.body)
        result = self._operand(graph.returned, body)
        self._finish(graph.result)
        function = attrs.evolve(function, parameters=parameters, body=body, result=result)
        if not graph.result.inputs:
            return function
        self.explain(graph.result.title, graph.result)
        return attrs.evolve(function, result_device=self._device(graph.result))

    def _finish(self, site: Site) -> None:
        self._log.record(site, self._copied)
        self._copied = []

    def _parameter(self, parameter: Parameter, site: Site | None) -> Parameter:
        if site is None:
            return parameter
        self.explain(site.title, site)
        return attrs.evolve(parameter, type=self.placed(parameter.type, site))

    def _block(self, body: list[Planned]) -> list[Statement]:
        block: list[Statement] = []
        body.reverse()
        while body:
            planned = body.pop()  # each is freed as its statement is written
            statement = planned.statement
            if isinstance(statement, Label):
                inputs, inner = self._operand(statement.inputs, block), self._block(planned.body or [])
                outputs = self._operand(statement.outputs, inner)
                block.append(attrs.evolve(statement, body=inner, inputs=inputs, outputs=outputs))
            elif isinstance(statement, Assign) and isinstance(statement.value, Note):
                block.append(attrs.evolve(statement, value=self._note(statement.value, block)))
            elif isinstance(statement, Assign):
                self._assignment(statement, planned, block)
            else:
                block.append(statement)
        return block

    def _note(self, note: Note, block: list[Statement]) -> Note:
        """A copy dies with its original."""
        args = self._operand(note.args, block)
        if note.kind == "del":
            owners = [owner for use in note.args if type(use) is Use for owner in use.value.home.owners]
            args += tuple(copy for owner in owners for copy in self._copies_by_owner.pop(owner, ()))
        return Note(note.kind, args)

    def _assignment(self, statement: Assign, planned: Planned, block: list[Statement]) -> None:
        site = planned.site
        assert site is not None
        _keep_one_operand_on_the_device(site)
        if planned.source is None:
            value = self._call(statement.value, planned, site, block)
        else:
            value = self._explicit_copy(statement.value, planned.source, site, block)
        self._finish(site)
        is_idle_copy = (
            planned.source is not None and bool(planned.source.inputs) and type(value) in (Var, MetaRef)
        )
        if is_idle_copy and statement.annotation == ANY and not isinstance(statement.target, tuple):
            self._renamed.update((Var(name), value) for name in statement.names)
            return
        has_effect = isinstance(value, Call | OpaqueCall | FunctionCall | Compute | DeviceCopy)
        if statement.target is None and not has_effect:
            return
        names = [self._renamed.get(Var(name), Var(name)).name for name in statement.names]
        target = names[0] if isinstance(statement.target, str) else statement.target and tuple(names)
        block.append(attrs.evolve(statement, target=target, value=value))
        if planned.makes_tensors and logger.isEnabledFor(logging.INFO):
            self.explain(", ".join(names), site)

    def _explicit_copy(self, copy: Any, source: Site, site: Site, block: list[Statement]) -> Any:
        operand = self._operand(copy.value, block)
        self._finish(source)
        if source.domain.device == site.domain.device or not source.inputs:
            return operand
        return DeviceCopy(operand, self._device(source), self._device(site))

    def _call(self, call: Any, planned: Planned, site: Site, block: list[Statement]) -> Any:
        if not isinstance(call, Call | OpaqueCall | FunctionCall | Compute):
            return self._operand(call, block)
        args = list(self._operand(call.args, block))
        if isinstance(call, FunctionCall | Compute):
            return attrs.evolve(call, args=args)
        kwargs = {name: self._operand(operand, block) for name, operand in call.kwargs.items()}
        if isinstance(call, OpaqueCall):
            estimate = self.placed(self._operand(call.estimate, block), site)
            return attrs.evolve(call, args=args, kwargs=kwargs, estimate=estimate)
        if isinstance(planned.device_argument, int):
            args[planned.device_argument] = str(site.domain.device.physical)
        elif planned.device_argument is not None:
            kwargs[planned.device_argument] = str(site.domain.device.physical)
        return Call(call.operator, args, kwargs, call.if_needed)

    def _operand(self, template: Any, block: list[Statement]) -> Operand:
        if type(template) is tuple:
            return tuple([self._operand(item, block) for item in template])
        if type(template) is not Use:
            return template
        if template.is_tied or template.is_aliased:
            self._log.require_current(template)
        operand = self._renamed.get(template.value.operand, template.value.operand)
        return self._copy_of(operand, template, block) if _needs_copy(template) else operand

    def _copy_of(self, operand: Var | MetaRef, use: Use, block: list[Statement]) -> Var:
        home, site = use.value.home, use.site
        self._log.require_no_write_through(use)
        self._copied.append(use)
        version = self._log.version(home)
        key = (use.value.original or use.value.operand, site.domain.device)
        if key not in self._copies or self._copies[key][1] != version:
            stem = operand.name if isinstance(operand, Var) else f"{operand.key}_{operand.index}"
            name = self._names.fresh(f"{stem}_{site.domain.device.type}")
            copy = DeviceCopy(operand, self._device(home), self._device(site))
            block.append(Assign(name, copy, where=use.where))
            self._copies[key] = Var(name), version
            if len(home.owners) == 1:
                self._copies_by_owner.setdefault(home.owners[0], []).append(Var(name))
            message = "%s: %s is a copy of %s, since %s is on %s"
            logger.info(message, use.where, name, use.value, site.title, site.domain.placement)
        return self._copies[key][0]


def _needs_copy(use: Use) -> bool:
    device, wanted = use.value.home.domain.device, use.site.domain.device
    if not use.is_tied or device is wanted or device == wanted:
        return False
    return not (use.is_scalar and device.type == "cpu")


def _keep_one_operand_on_the_device(site: Site) -> None:
    """A call whose operands all stayed on the CPU would run there, so the first must move."""
    tied = [use for use in site.inputs if use.is_tied]
    if tied and all(use.is_scalar and use.value.home.domain.device.type == "cpu" for use in tied):
        tied[0].is_scalar = False
