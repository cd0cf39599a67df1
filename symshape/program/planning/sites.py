"""The planner's graph: places where values meet, and the sets of them that share a device or memory."""

from __future__ import annotations

import logging
from itertools import chain
from typing import Any, NamedTuple, Self

import attrs

from symshape.base import InputError, Position
from symshape.devices import UNKNOWN_DEVICE, VirtualDevice
from symshape.program.ir import Assign, Function, MetaRef, Statement, Var

logger = logging.getLogger("symshape.plan")


class Placement(NamedTuple):
    """A device, and what in the program asked for it."""

    device: VirtualDevice
    reason: str
    where: Position | None = None

    def __str__(self) -> str:
        return f"{self.device} ({self.reason}{f' at {self.where}' if self.where else ''})"


_NOWHERE = Placement(UNKNOWN_DEVICE, "")


class Group:
    """One of a family of disjoint sets, which can be merged."""

    __slots__ = ("_parent",)

    def __init__(self) -> None:
        self._parent: Any = None

    def find(self) -> Self:
        member: Self = self
        while member._parent is not None:
            member._parent = member._parent._parent or member._parent
            member = member._parent
        return member

    def merge(self, other: Self) -> None:
        if (mine := self.find()) is not (theirs := other.find()):
            theirs._parent = mine


class Domain(Group):
    """The values that must be on one device."""

    __slots__ = ("_placement",)

    def __init__(self, placement: Placement = _NOWHERE) -> None:
        super().__init__()
        self._placement = placement

    @property
    def placement(self) -> Placement:
        return self.find()._placement

    @property
    def device(self) -> VirtualDevice:
        return self.find()._placement.device

    def unify(self, other: Domain) -> bool:
        """Merge the two unless their devices clash. The reason kept is the one that says the most."""
        mine, theirs = self.placement, other.placement
        joined = mine.device.join(theirs.device)
        if joined is None:
            return False
        if joined is not mine.device and joined != mine.device:
            mine = theirs._replace(device=joined)
        self.merge(other)
        self.find()._placement = mine
        return True

    def settle(self, placement: Placement) -> None:
        self.find()._placement = placement


@attrs.define(eq=False)
class Site:
    """A call, a parameter, a result or a hint: its inputs and what it makes are on one device."""

    title: str
    where: Position | None
    domain: Domain = attrs.Factory(Domain)
    memory: Group = attrs.Factory(Group)
    """For an owner: the others that may be the same storage, as two parameters may."""
    aliased: tuple[Use, ...] = ()
    """The operands, in its own function, that its result may be a view of."""
    written: tuple[Site, ...] = ()
    """The owners of what it writes to."""
    inputs: list[Use] = attrs.Factory(list)
    consumers: list[Use] = attrs.Factory(list)
    is_firm: bool = False
    """Whether its consumers must be on its device. Otherwise a copy may serve one of them."""
    has_fixed_hint: bool = False
    is_in_signature: bool = False
    is_external: bool = False
    """Whether it is a parameter or a constant, and so outlives a call of its function."""
    _owners: tuple[Site, ...] | None = None

    @property
    def owners(self) -> tuple[Site, ...]:
        """The sites that made the storages which its result may be in. Ask once `aliased` is complete."""
        if self._owners is None:
            sets = [use.value.home.owners for use in self.aliased] or [(self,)]
            self._owners = sets[0] if len(sets) == 1 else tuple(dict.fromkeys(chain(*sets)))
        return self._owners

    def pin(self, placement: Placement, what: str) -> None:
        if not self.domain.unify(Domain(placement)):
            message = f"{what} cannot be on both {self.domain.placement} and {placement}"
            raise InputError("device-conflict", message, placement.where)


@attrs.define(eq=False)
class Value:
    operand: Var | MetaRef
    site: Site
    """What its consumers see. For a soft hint this is not where it lives."""
    home: Site
    hint: Placement | None = None
    original: Var | MetaRef | None = None
    """What it is just another name for."""

    def __str__(self) -> str:
        operand = self.operand
        return operand.name if isinstance(operand, Var) else f"meta[{operand.key!r}][{operand.index}]"


@attrs.define(eq=False)
class Use:
    """One operand that holds tensors. In a step's template it stands where that operand was."""

    value: Value
    site: Site
    where: Position | None = None
    is_tied: bool = True
    """Whether it must be on the site's device."""
    is_scalar: bool = False
    """Whether it may stay on the CPU all the same."""
    writes: bool = False
    is_aliased: bool = False
    written_by: Site | None = None
    """The call that writes to it, directly or through an alias."""

    @classmethod
    def linking(cls, source: Site, site: Site, *, is_aliased: bool = False) -> Use:
        """For a site that takes its device or its memory from another, with no operand between them."""
        return cls(Value(Var(source.title), source, source), site, is_tied=False, is_aliased=is_aliased)


@attrs.define(eq=False)
class Planned:
    """A statement, with a `Use` in place of each operand that holds tensors."""

    statement: Statement
    site: Site | None = None
    body: list[Planned] | None = None
    """For a label."""
    source: Site | None = None
    """For a `device_copy`."""
    makes_tensors: bool = False
    device_argument: int | str | None = None
    """Which argument of a call is to name its device."""

    @classmethod
    def of(cls, statement: Assign, template: Any, site: Site) -> Planned:
        return cls(attrs.evolve(statement, value=template), site)


@attrs.define(eq=False)
class FunctionGraph:
    function: Function
    result: Site
    parameters: dict[str, Site] = attrs.Factory(dict)
    sites: list[Site] = attrs.Factory(list)
    """In the order of the text, with the result last."""
    body: list[Planned] = attrs.Factory(list)
    returned: object = None
    renamed: dict[Var | MetaRef, Var] = attrs.Factory(dict)
    calls: list[list[Use]] = attrs.Factory(list)
    """The arguments of each call that it makes of another function."""
    written: set[Site] = attrs.Factory(set)
    """The parameters and constants that it writes to, itself or through a call."""


@attrs.define(eq=False)
class Graph:
    functions: dict[str, FunctionGraph] = attrs.Factory(dict)
    """Callees first."""
    constants: dict[MetaRef, Site] = attrs.Factory(dict)
    source_order: list[str] = attrs.Factory(list)
