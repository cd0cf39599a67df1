"""The site of each kind of call, and which of its operands must be there."""

import sys
from collections.abc import Iterable
from typing import Any

import attrs

from symshape.base import InputError, Position, SymshapeError
from symshape.devices import VirtualDevice
from symshape.ops import Schema, leaves
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    FunctionCall,
    MetaRef,
    OpaqueCall,
    Operand,
    Var,
)
from symshape.program.operations import OPERATIONS
from symshape.program.operators import opaque_schema, schemas_taking
from symshape.program.planning.dry_run import CallFacts
from symshape.program.planning.roles import Role, device_argument, is_elementwise, roles
from symshape.program.planning.scope import LOOKED_AT, PASSED_ON, Scope
from symshape.program.planning.sites import FunctionGraph, Planned, Site, Use


def plan_operator_call(scope: Scope, statement: Assign, call: Call | OpaqueCall) -> Planned:
    facts = scope.shared.survey.calls[id(statement)]
    schemas, by_key = _roles(scope, call, facts)
    site = scope.site(sys.intern(schemas[0].base_name.replace("::", ".")), statement.where)
    if isinstance(call, OpaqueCall):
        scope.shared.declare(site, call.estimate, f"the result of {site.title}")
        key, is_placed = None, site.is_firm
    else:
        key = device_argument(call, schemas)
        given = call.args[key] if isinstance(key, int) else call.kwargs.get(key or "")
        is_placed = _follow_device_argument(scope, site, given)
    if is_placed or _is_query(scope, call, schemas, by_key.values()):
        by_key = {each: role._replace(is_tied=role.writes) for each, role in by_key.items()}
    args = [scope.uses(operand, site, by_key[index], facts) for index, operand in enumerate(call.args)]
    kwargs = {name: scope.uses(operand, site, by_key[name], facts) for name, operand in call.kwargs.items()}
    template = attrs.evolve(call, args=args, kwargs=kwargs)
    if isinstance(template, OpaqueCall):
        template = attrs.evolve(template, estimate=scope.uses(template.estimate, site, PASSED_ON))
    planned = Planned.of(statement, template, site)
    if is_placed or not any(use.is_tied and not use.writes for use in site.inputs):
        planned.device_argument = key
    return planned


def _roles(
    scope: Scope, call: Call | OpaqueCall, facts: CallFacts
) -> tuple[list[Schema], dict[int | str, Role]]:
    is_opaque = isinstance(call, OpaqueCall)
    form = (call.operator, is_opaque or facts.op, len(call.args), *call.kwargs)
    if form not in scope.shared.roles:
        if isinstance(call, OpaqueCall):
            schemas = [opaque_schema(call)]
        else:
            schemas = [facts.op.schema] if facts.op else schemas_taking(call)
        scope.shared.roles[form] = schemas, roles(call, schemas, facts.op)
    return scope.shared.roles[form]


def _is_query(scope: Scope, call: Call | OpaqueCall, schemas: list[Schema], given: Iterable[Role]) -> bool:
    """Whether it only reads a size or a number from one tensor, which it can do on any device."""
    if any(result.element_type in ("Tensor", "Any") for schema in schemas for result in schema.returns):
        return False
    operands = leaves([call.args, tuple(call.kwargs.values())])
    count = sum(scope.value(operand) is not None for operand in operands)
    return count == 1 and not any(role.writes for role in given)


def _follow_device_argument(scope: Scope, site: Site, given: Operand) -> bool:
    """Place the call where its `device` argument says. False if there is none."""
    if isinstance(given, MetaRef):
        given = scope.shared.table[given.key][given.index]
    if isinstance(given, Var):
        if given.name not in scope.devices:
            message = f"the planner cannot tell which device {given.name} is; write it out, or use x.device"
            raise InputError("unknown-device", message, site.where)
        given = scope.devices[given.name]
    if isinstance(given, Site):
        site.domain = given.domain
        given.consumers.append(Use.linking(given, site))
    elif given is not None:
        device = _device_of_argument(given, site.where)
        placement = scope.shared.placement(device, f"the device argument of {site.title}", site.where)
        # The argument can name no target, so any target of that device will do.
        site.pin(placement._replace(device=attrs.evolve(placement.device, target=None)), site.title)
        site.is_firm = True
    return given is not None


def plan_computation(scope: Scope, statement: Assign, computation: Compute) -> Planned:
    name, operands = computation.operation, computation.args
    operation, facts = OPERATIONS[name], scope.shared.survey.calls[id(statement)]
    title = f"aten.{operation.on_tensors}" if operation.on_tensors else operation.function or "an index"
    site = scope.site(title, statement.where)
    device = None if operation.device is None else operands[operation.device]
    is_placed = _follow_device_argument(scope, site, device)
    if operation.on_tensors and facts.op is not None:
        role = Role(takes_cpu_scalar=is_elementwise(facts.op))
    elif operation.on_tensors or operation.kind == "tensor" or name in ("item", "set_item", "and", "or"):
        role = PASSED_ON._replace(is_tied=not is_placed)
    else:
        role = LOOKED_AT
    args = [
        scope.uses(operand, site, role._replace(writes=True) if index in operation.writes else role, facts)
        for index, operand in enumerate(operands)
    ]
    if operation.kind == "tensor" and not site.inputs and not is_placed:
        _follow_device_argument(scope, site, "cpu")  # as `torch.tensor(data)` does
    if name == "device" and isinstance(args[0], Use):
        scope.devices.update(dict.fromkeys(statement.names, args[0].value.home))
    return Planned.of(statement, Compute(name, args), site)


def plan_function_call(scope: Scope, statement: Assign, call: FunctionCall) -> Planned:
    callee = scope.shared.graph.functions[call.function]
    args = []
    for parameter, operand in zip(callee.function.parameters, call.args):
        target = callee.parameters.get(parameter.name)
        args.append(operand if target is None else scope.uses(operand, target, PASSED_ON))
    site = scope.site(f"the call of {call.function}", statement.where)
    site.domain = callee.result.domain
    returned = Use.linking(callee.result, site, is_aliased=True)
    site.inputs.append(returned)
    callee.result.consumers.append(returned)
    _apply_effects(scope, callee, site, [use for use in leaves(args) if isinstance(use, Use)])
    return Planned.of(statement, FunctionCall(call.function, args), site)


def _apply_effects(scope: Scope, callee: FunctionGraph, site: Site, arguments: list[Use]) -> None:
    """What the callee writes to and returns views of, in terms of this call's arguments."""
    scope.graph.calls.append(arguments)
    returned = set(callee.result.owners)
    for use in arguments:
        if use.site in callee.written:
            scope.note_write(site, use.value.home)
        if use.site in returned:
            site.aliased += (use,)
    parameters = set(callee.parameters.values())
    for constant in callee.written - parameters:
        scope.note_write(site, constant)
    constants = (owner for owner in callee.result.owners if owner.is_external and owner not in parameters)
    site.aliased += tuple(Use.linking(constant, site, is_aliased=True) for constant in constants)


def plan_copy(scope: Scope, statement: Assign, copy: DeviceCopy) -> Planned:
    where, shared = statement.where, scope.shared
    source, site = scope.site("device_copy", where), scope.site("device_copy", where)
    value = scope.value(copy.value)
    if value is not None and value.site is value.home:
        shared.fix(value.site, copy.source, "the source of device_copy", where, str(value))
    shared.fix(source, copy.source, "the source of device_copy", where, source.title)
    shared.fix(site, copy.destination, "the destination of device_copy", where, site.title)
    operand = scope.uses(copy.value, source, PASSED_ON)
    if source.domain.device.join(site.domain.device) is not None:  # it may turn out to copy nothing
        site.inputs.append(Use.linking(source, site, is_aliased=True))
        site.aliased += tuple(site.inputs)
    planned = Planned.of(statement, attrs.evolve(copy, value=operand), site)
    planned.source = source
    return planned


def _device_of_argument(given: Any, where: Position | None) -> VirtualDevice:
    """As in PyTorch, a bare `cuda` here is `cuda:0`."""
    try:
        device = VirtualDevice.parse(given)
    except SymshapeError as error:
        error.where = where
        raise
    return attrs.evolve(device, index=device.index or 0)
