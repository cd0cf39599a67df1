"""Turn a program into sites, and pin those that it places itself."""

from collections.abc import Iterable
from typing import Any

import attrs

from symshape.base import InputError, Position, SymshapeError
from symshape.devices import CompilationConfig, Device, VirtualDevice
from symshape.ops import Schema, leaves
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    Function,
    FunctionCall,
    Label,
    MetaRef,
    OnDevice,
    OpaqueCall,
    Operand,
    Program,
    Statement,
    Var,
)
from symshape.program.operations import OPERATIONS
from symshape.program.operators import opaque_schema, schemas_taking
from symshape.program.planning.roles import Role, device_argument, is_elementwise, roles
from symshape.program.planning.sites import FunctionGraph, Graph, Placement, Planned, Site, Use, Value
from symshape.program.planning.survey import CallFacts, Survey
from symshape.program.structure import callees_first
from symshape.program.types import ANY, OpenType, TensorType

_PASSED_ON = Role(may_alias=True)
_LOOKED_AT = Role(is_tied=False)
_NO_FACTS = CallFacts(None, set(), set(), set())


def build_graph(program: Program, survey: Survey, config: CompilationConfig) -> Graph:
    shared = _Shared(program, survey, config)
    for function in callees_first(program):
        shared.graph.functions[function.name] = _FunctionBuilder(shared, function).build()
    return shared.graph


class _Shared:
    def __init__(self, program: Program, survey: Survey, config: CompilationConfig) -> None:
        self.graph = Graph(source_order=[function.name for function in program.functions])
        self.survey = survey
        self.table = program.meta
        self.roles: dict[tuple[Any, ...], tuple[list[Schema], dict[int | str, Role]]] = {}
        self._config = config
        self._devices: dict[VirtualDevice, VirtualDevice] = {}
        self._storages: dict[str, Site] = {}

    def placement(self, device: VirtualDevice, reason: str, where: Position | None) -> Placement:
        if device not in self._devices:
            try:
                self._devices[device] = self._config.canonical(device)
            except SymshapeError as error:
                error.where = where
                raise
        return Placement(self._devices[device], reason, where)

    def fix(self, site: Site, device: VirtualDevice, reason: str, where: Position | None, what: str) -> None:
        if not device.is_unknown:
            site.pin(self.placement(device, reason, where), what)
            site.is_firm = True

    def declare(self, site: Site, declared: Any, what: str) -> None:
        """Apply the devices and the shared storages that a type names."""
        for leaf in leaves([declared]):
            if isinstance(leaf, TensorType | OpenType):
                self.fix(site, leaf.device, f"declared for {what}", site.where, what)
            if isinstance(leaf, TensorType) and leaf.storage is not None:
                first = self._storages.setdefault(leaf.storage, site)
                site.pin(first.domain.placement, f"{what}, which shares a storage,")
                first.domain.unify(site.domain)
                first.memory.merge(site.memory)


class _FunctionBuilder:
    def __init__(self, shared: _Shared, function: Function) -> None:
        self._shared = shared
        self._function = function
        self._graph = FunctionGraph(function, Site(f"the result of {function.name}", function.returns_at))
        self._where: Position | None = None
        self._values: dict[str, Value] = {}
        self._devices: dict[str, Site | str | Device | None] = {}
        """The variables that may be given as a `device` argument."""

    def build(self) -> FunctionGraph:
        function, graph, shared = self._function, self._graph, self._shared
        for parameter in function.parameters:
            site = self._site(f"the parameter {parameter.name} of {function.name}", parameter.where)
            if self._define(parameter.name, site):
                graph.parameters[parameter.name] = site
                shared.declare(site, parameter.type, parameter.name)
        graph.body = self._block(function.body)
        result, self._where = graph.result, function.returns_at
        graph.returned = self._uses(function.result, result, _PASSED_ON)
        shared.declare(result, function.result_type, result.title)
        shared.fix(result, function.result_device, "result_device", function.where, result.title)
        if isinstance(graph.returned, Use) and (hint := graph.returned.value.hint):
            shared.fix(result, hint.device, "the returned on_device", hint.where, result.title)
        graph.sites.append(result)
        return graph

    def _site(self, title: str, where: Position | None) -> Site:
        self._graph.sites.append(site := Site(title, where))
        return site

    def _holds_tensor(self, name: str) -> bool:
        return (self._function.name, name) in self._shared.survey.tensors

    def _define(self, name: str, site: Site) -> bool:
        if self._holds_tensor(name):
            self._values[name] = Value(Var(name), site, site)
        return name in self._values

    def _value(self, operand: Operand) -> Value | None:
        """None for whatever lives on the host."""
        if type(operand) is Var:
            return self._values.get(operand.name)
        if type(operand) is not MetaRef:
            return None
        entry, constants = self._shared.table[operand.key][operand.index], self._shared.graph.constants
        if operand not in constants:
            if not any(isinstance(leaf, TensorType) for leaf in leaves([entry])):
                return None
            constants[operand] = site = self._site(f"meta[{operand.key!r}][{operand.index}]", self._where)
            self._shared.declare(site, entry, site.title)
        return Value(operand, constants[operand], constants[operand])

    def _uses(self, operand: Operand, site: Site, role: Role, facts: CallFacts = _NO_FACTS) -> Any:
        """The operand, with a `Use` for each part of it that holds tensors."""
        if type(operand) is tuple:
            return tuple([self._uses(item, site, role, facts) for item in operand])
        value = self._value(operand)
        if value is None:
            return operand
        is_aliased = operand in facts.aliased or (role.may_alias and operand not in facts.converted)
        is_scalar = role.takes_cpu_scalar and operand in facts.scalars
        use = Use(value, site, self._where, role.is_tied, is_scalar, role.writes, is_aliased)
        site.inputs.append(use)
        if role.is_tied:
            value.site.consumers.append(use)
        if is_aliased:
            value.home.memory.merge(site.memory)
        self._graph.writes |= role.writes
        return use

    def _block(self, body: Iterable[Statement]) -> list[Planned]:
        block = []
        for statement in body:
            self._where = statement.where
            if isinstance(statement, Label):
                block.append(self._label(statement))
            elif not isinstance(statement, Assign):
                block.append(Planned(statement))
            elif planned := self._assignment(statement):
                block.append(planned)
        return block

    def _label(self, label: Label) -> Planned:
        site = Site(label.name, label.where)
        inputs, body = self._uses(label.inputs, site, _LOOKED_AT), self._block(label.body)
        outputs = self._uses(label.outputs, site, _LOOKED_AT)
        return Planned(attrs.evolve(label, inputs=inputs, outputs=outputs), body=body)

    def _assignment(self, statement: Assign) -> Planned | None:
        """None for a statement that only names a hint."""
        match statement.value:
            case OnDevice() as hint:
                return self._hint(statement, hint)
            case Call() | OpaqueCall() as call:
                planned = self._operator_call(statement, call)
            case FunctionCall() as call:
                planned = self._function_call(statement, call)
            case DeviceCopy() as copy:
                planned = self._copy(statement, copy)
            case Compute("item", (sequence, _)) if id(statement) in self._shared.survey.tuples:
                return self._selection(statement, self._value(sequence))
            case Compute() as computation:
                planned = self._computation(statement, computation)
            case operand:
                if statement.names and (operand is None or isinstance(operand, str | Device)):
                    self._devices[statement.names[0]] = operand
                return self._selection(statement, self._value(operand))
        return self._defined(planned, statement)

    def _defined(self, planned: Planned, statement: Assign) -> Planned:
        assert planned.site is not None
        for name in statement.names:
            planned.makes_tensors |= self._define(name, planned.site)
        if statement.annotation is not ANY:
            self._shared.declare(planned.site, statement.annotation, statement.names[0])
        return planned

    def _hint(self, statement: Assign, hint: OnDevice) -> Planned | None:
        value = self._value(hint.value)
        bare = Assign(statement.target, hint.value, statement.annotation, statement.where)
        if hint.device.is_unknown or (value is None and type(hint.value) is not tuple):
            return None if statement.target is None else self._assignment(bare)
        reason = "the fixed on_device" if hint.fixed else "on_device"
        placement = self._shared.placement(hint.device, reason, statement.where)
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
            site = self._site("on_device", placement.where)
        site.pin(placement, str(value))
        if not fixed:
            return Value(value.operand, self._site("on_device", placement.where), value.home, placement)
        site.is_firm = site.has_fixed_hint = True
        return Value(value.operand, site, value.home)

    def _selection(self, statement: Assign, value: Value | None, *, is_hint: bool = False) -> Planned | None:
        """Naming a value or its fields. A hint on it passes to them, so that only what is used is copied."""
        is_soft = value is not None and value.site is not value.home
        if value is not None and (is_soft or is_hint) and not isinstance(statement.value, Compute):
            if statement.annotation == ANY and not isinstance(statement.target, tuple):
                self._values.update(dict.fromkeys(statement.names, value))
                return None
        site = self._site(", ".join(statement.names), statement.where)
        role = Role(is_tied=value is None, may_alias=True)
        if isinstance(statement.value, Compute):
            template: Any = Compute("item", self._uses(statement.value.args, site, role))
        else:
            template = self._uses(statement.value, site, role)
        if value is not None:
            site.domain = value.home.domain
            value.home.consumers.append(Use(Value(value.operand, value.home, value.home), site))
        planned = self._defined(_planned(statement, template, site), statement)
        if value is not None and is_soft:
            self._show_through(statement.names, value)
        return planned

    def _show_through(self, names: Iterable[str], hinted: Value) -> None:
        """Put the values that these names were just given under the same hint."""
        for name in filter(self._holds_tensor, names) if hinted.site is not hinted.home else ():
            site = hinted.site if hinted.site.is_firm else self._site("on_device", hinted.site.where)
            self._values[name] = Value(Var(name), site, self._values[name].home, hinted.hint)

    def _operator_call(self, statement: Assign, call: Call | OpaqueCall) -> Planned:
        facts = self._shared.survey.calls[id(statement)]
        schemas, by_key = self._roles(call, facts)
        site = self._site(schemas[0].base_name.replace("::", "."), statement.where)
        if isinstance(call, OpaqueCall):
            self._shared.declare(site, call.estimate, f"the result of {site.title}")
            key, is_placed = None, site.is_firm
        else:
            key = device_argument(call, schemas)
            given = call.args[key] if isinstance(key, int) else call.kwargs.get(key or "")
            is_placed = self._follow_device_argument(site, given)
        if is_placed or self._is_query(call, schemas, by_key.values()):
            by_key = {each: role._replace(is_tied=role.writes) for each, role in by_key.items()}
        args = [self._uses(operand, site, by_key[index], facts) for index, operand in enumerate(call.args)]
        kwargs = {
            name: self._uses(operand, site, by_key[name], facts) for name, operand in call.kwargs.items()
        }
        template = attrs.evolve(call, args=args, kwargs=kwargs)
        if isinstance(template, OpaqueCall):
            template = attrs.evolve(template, estimate=self._uses(template.estimate, site, _PASSED_ON))
        planned = _planned(statement, template, site)
        if is_placed or not any(use.is_tied and not use.writes for use in site.inputs):
            planned.device_argument = key
        return planned

    def _roles(self, call: Call | OpaqueCall, facts: CallFacts) -> tuple[list[Schema], dict[int | str, Role]]:
        is_opaque = isinstance(call, OpaqueCall)
        form = (call.operator, is_opaque or facts.op, len(call.args), *call.kwargs)
        if form not in self._shared.roles:
            if isinstance(call, OpaqueCall):
                schemas = [opaque_schema(call)]
            else:
                schemas = [facts.op.schema] if facts.op else schemas_taking(call)
            self._shared.roles[form] = schemas, roles(call, schemas, facts.op)
        return self._shared.roles[form]

    def _is_query(self, call: Call | OpaqueCall, schemas: list[Schema], given: Iterable[Role]) -> bool:
        """Whether it only reads a size or a number from one tensor, which it can do on any device."""
        if any(result.element_type in ("Tensor", "Any") for schema in schemas for result in schema.returns):
            return False
        operands = leaves([call.args, tuple(call.kwargs.values())])
        count = sum(self._value(operand) is not None for operand in operands)
        return count == 1 and not any(role.writes for role in given)

    def _follow_device_argument(self, site: Site, given: Operand) -> bool:
        """Place the call where its `device` argument says. False if there is none."""
        if isinstance(given, MetaRef):
            given = self._shared.table[given.key][given.index]
        if isinstance(given, Var):
            if given.name not in self._devices:
                message = (
                    f"the planner cannot tell which device {given.name} is; write it out, or use x.device"
                )
                raise InputError("unknown-device", message, site.where)
            given = self._devices[given.name]
        if isinstance(given, Site):
            site.domain = given.domain
            given.consumers.append(Use(Value(Var(""), given, given), site))
        elif given is not None:
            device = _device_of_argument(given, site.where)
            self._shared.fix(site, device, f"the device argument of {site.title}", site.where, site.title)
        return given is not None

    def _computation(self, statement: Assign, computation: Compute) -> Planned:
        operation, facts = OPERATIONS[computation.operation], self._shared.survey.calls[id(statement)]
        site = self._site(
            f"aten.{operation.on_tensors}" if operation.on_tensors else "an index", statement.where
        )
        if operation.on_tensors and facts.op is not None:
            role = Role(takes_cpu_scalar=is_elementwise(facts.op))
        elif operation.on_tensors or computation.operation in ("item", "and", "or"):
            role = _PASSED_ON
        else:
            role = _LOOKED_AT
        args = self._uses(computation.args, site, role, facts)
        if computation.operation == "device" and isinstance(args[0], Use):
            self._devices.update(dict.fromkeys(statement.names, args[0].value.home))
        return _planned(statement, Compute(computation.operation, args), site)

    def _function_call(self, statement: Assign, call: FunctionCall) -> Planned:
        callee = self._shared.graph.functions[call.function]
        args = []
        for parameter, operand in zip(callee.function.parameters, call.args):
            target = callee.parameters.get(parameter.name)
            args.append(operand if target is None else self._uses(operand, target, _PASSED_ON))
        site = self._site(f"the call of {call.function}", statement.where)
        site.domain, site.memory = callee.result.domain, callee.result.memory
        returned = Use(Value(Var(""), callee.result, callee.result), site, is_aliased=True)
        site.inputs.append(returned)
        callee.result.consumers.append(returned)
        self._graph.writes |= callee.writes
        return _planned(statement, FunctionCall(call.function, args), site)

    def _copy(self, statement: Assign, copy: DeviceCopy) -> Planned:
        where, shared = statement.where, self._shared
        source, site = self._site("device_copy", where), self._site("device_copy", where)
        value = self._value(copy.value)
        if value is not None and value.site is value.home:
            shared.fix(value.site, copy.source, "the source of device_copy", where, str(value))
        shared.fix(source, copy.source, "the source of device_copy", where, source.title)
        shared.fix(site, copy.destination, "the destination of device_copy", where, site.title)
        operand = self._uses(copy.value, source, _PASSED_ON)
        if source.domain.device.join(site.domain.device) is not None:  # it may turn out to copy nothing
            site.inputs.append(Use(Value(Var(""), source, source), site, is_tied=False, is_aliased=True))
            site.memory.merge(source.memory)
        planned = _planned(statement, attrs.evolve(copy, value=operand), site)
        planned.source = source
        return planned


def _planned(statement: Assign, template: Any, site: Site) -> Planned:
    return Planned(Assign(statement.target, template, statement.annotation, statement.where), site)


def _device_of_argument(given: Any, where: Position | None) -> VirtualDevice:
    """As in PyTorch, a bare `cuda` here is `cuda:0`."""
    try:
        device = VirtualDevice.parse(given)
    except SymshapeError as error:
        error.where = where
        raise
    return attrs.evolve(device, index=device.index or 0)
