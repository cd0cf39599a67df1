"""Statements while a recording runs, and the naming that turns them into a program's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs

from symshape import program as ir
from symshape.dims import Condition, Poly, SymInt, substitute
from symshape.dims.conditions import Relation, compare_with_zero, map_relations
from symshape.dims.expr import symbol
from symshape.ops import leaves
from symshape.pytorch.recording.symbolic_numbers import Formula
from symshape.pytorch.recording.values import Operator, Value

_TO_NAME = frozenset({Value, tuple, list, dict, SymInt, Poly, Formula})


@attrs.define(eq=False)
class Block:
    name: str
    attributes: dict[str, int] = attrs.Factory(dict)
    is_observed: bool = True
    body: list[Block | Entry] = attrs.Factory(list)


@attrs.define(eq=False, weakref_slot=False)
class Entry:
    """A statement whose operands and targets are still `Value`s."""

    kind: Callable[..., Any]
    """Makes the statement's value from the operands."""
    operands: tuple[Any, ...]
    origin: ir.Origin | None
    result: Any = None
    operator: Operator | None = None


class Namer:
    def __init__(self, symbols: set[str]) -> None:
        self._names = ir.Names(symbols)
        self._symbols = symbols
        self._renamed: dict[str, Poly] = {}
        """Data-dependent sizes whose own name is not free: `u8` is a dtype."""
        self._variables: dict[Any, ir.Var] = {}
        self._before: list[ir.Assign] = []

    def name(self, value: Value) -> str:
        name = self._names.fresh(value.stem.replace(".", "_"))
        self._variables[value] = ir.Var(name)
        return name

    def operand(self, operand: Any) -> Any:
        kind = type(operand)
        if kind is Value:
            return self._variables[operand]
        if kind is tuple or kind is list:
            return tuple([self.operand(each) if type(each) in _TO_NAME else each for each in operand])
        if kind is dict:
            return operand and {name: self.operand(each) for name, each in operand.items()}
        if kind is SymInt:
            return self._expression(operand.form)
        if kind is Poly:
            return substitute(operand, self._renamed)
        if kind is Formula:
            if operand not in self._variables:
                value = ir.Compute(operand.operation, self.operand(operand.operands))
                self._variables[operand] = variable = ir.Var(self._names.fresh("number"))
                self._before.append(ir.Assign(variable.name, value))
            return self._variables[operand]
        return operand

    def _expression(self, form: Poly) -> Any:
        """The parser reads a lone variable as such, and not as an expression."""
        return self._variables.get(form) or substitute(form, self._renamed)

    def _relation(self, relation: Relation) -> Condition:
        return compare_with_zero(relation.op, substitute(relation.expr, self._renamed))

    def statements(self, body: Iterable[Block | Entry]) -> Iterator[ir.Statement]:
        for entry in body:
            if isinstance(entry, Block):
                inner = [*self.statements(entry.body)]
                yield ir.Label(entry.name, inner, entry.attributes, is_observed=entry.is_observed)
            elif entry.kind is ir.Check:
                condition, message = entry.operands
                yield ir.Check(map_relations(condition, self._relation), message, origin=entry.origin)
            else:
                value = entry.kind(*self.operand(entry.operands))
                while self._before:
                    yield attrs.evolve(self._before.pop(0), origin=entry.origin)
                yield from self._assign(entry.result, value, entry.origin)

    def _assign(self, result: Any, value: Any, origin: ir.Origin | None) -> Iterator[ir.Assign]:
        if type(result) is not list:
            if (target := self._target(result)) or not isinstance(value, ir.Compute):
                yield ir.Assign(target, value, origin=origin)
        elif not any(type(each) is Value and each.is_used for each in leaves(result)):
            yield ir.Assign(None, value, origin=origin)
        else:
            names = [self._target(each) or self._names.fresh("unused") for each in result]
            yield ir.Assign(tuple(names), value, origin=origin)
            for name, inner in zip(names, result):
                if type(inner) is list and any(type(each) is Value and each.is_used for each in inner):
                    yield from self._assign(inner, ir.Var(name), origin)

    def _target(self, result: Any) -> str | None:
        if type(result) is SymInt and str(result).isidentifier() and result.form not in self._variables:
            if str(result) in self._symbols:
                return None
            name = self._names.fresh(str(result))
            self._variables[result.form] = ir.Var(name)
            if name != str(result):
                self._renamed[str(result)] = symbol(name)
            return name
        return self.name(result) if type(result) is Value and result.is_used else None
