"""What the planner knows while it reads a function: its values, and what the whole program shares."""

from typing import Any

from symshape.base import Position, SymshapeError
from symshape.devices import CompilationConfig, Device, VirtualDevice
from symshape.ops import Schema, leaves
from symshape.program.ir import (
    Function,
    MetaRef,
    Operand,
    Program,
    Var,
)
from symshape.program.planning.dry_run import CallFacts, Survey
from symshape.program.planning.roles import Role
from symshape.program.planning.sites import FunctionGraph, Graph, Placement, Site, Use, Value
from symshape.program.types import OpenType, TensorType

PASSED_ON = Role(may_alias=True)
LOOKED_AT = Role(is_tied=False)
_NO_FACTS = CallFacts()


class Shared:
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


class Scope:
    def __init__(self, shared: Shared, function: Function) -> None:
        self.shared = shared
        self.graph = FunctionGraph(function, Site(f"the result of {function.name}", function.returns_at))
        self.where: Position | None = None
        self.values: dict[str, Value] = {}
        self.devices: dict[str, Site | str | Device | None] = {}
        """The variables that may be given as a `device` argument."""

    def site(self, title: str, where: Position | None) -> Site:
        self.graph.sites.append(site := Site(title, where))
        return site

    def holds_tensor(self, name: str) -> bool:
        return name in self.shared.survey.tensors[self.graph.function.name]

    def define(self, name: str, site: Site) -> bool:
        if self.holds_tensor(name):
            _ = site.owners  # found now, so that a long chain of views needs no recursion
            self.values[name] = Value(Var(name), site, site)
        return name in self.values

    def value(self, operand: Operand) -> Value | None:
        """None for whatever lives on the host."""
        if type(operand) is Var:
            return self.values.get(operand.name)
        if type(operand) is not MetaRef:
            return None
        entry, constants = self.shared.table[operand.key][operand.index], self.shared.graph.constants
        if operand not in constants:
            if not any(isinstance(leaf, TensorType) for leaf in leaves([entry])):
                return None
            constants[operand] = site = self.site(f"meta[{operand.key!r}][{operand.index}]", self.where)
            site.is_external = True
            self.shared.declare(site, entry, site.title)
        return Value(operand, constants[operand], constants[operand])

    def uses(self, operand: Operand, site: Site, role: Role, facts: CallFacts = _NO_FACTS) -> Any:
        """The operand, with a `Use` for each part of it that holds tensors."""
        if type(operand) is tuple:
            return tuple([self.uses(item, site, role, facts) for item in operand])
        value = self.value(operand)
        if value is None:
            return operand
        is_aliased = operand in facts.aliased or (role.may_alias and operand not in facts.converted)
        is_scalar = role.takes_cpu_scalar and operand in facts.scalars
        use = Use(value, site, self.where, role.is_tied, is_scalar, role.writes, is_aliased)
        site.inputs.append(use)
        if role.is_tied:
            value.site.consumers.append(use)
        if is_aliased and not site.is_external:
            site.aliased += (use,)
        if role.writes:
            self.note_write(site, value.home)
        return use

    def note_write(self, site: Site, target: Site) -> None:
        site.written += target.owners
        self.graph.written.update(owner for owner in target.owners if owner.is_external)
