"""One call, as each trace has it, becomes a statement: its rule's if that holds, else an opaque one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import attrs

from profiler.lifting.data_flow import Records, Variable
from profiler.lifting.errors import UnsettledError
from profiler.lifting.numbers import Numbers
from profiler.lifting.operands import Column, Operands, Scope, Use, constant
from profiler.lifting.spelling import (
    Callee,
    callee_of,
    name_for_input,
    spell_arguments,
    spell_operator,
)
from profiler.lifting.verdict import why_not_derived
from profiler.replay.values import NUMBER_OF_DTYPE, run_call
from profiler.trace import Node, TensorValue, tensors_in
from symshape.base import Position, SymshapeError
from symshape.dims import Expr
from symshape.ops import Argument, Tensor, leaves
from symshape.program import Assign, Call, Names, OpaqueCall, Operand, Var

_SHAPES = ("size", "shape", "sizes")
_CUTS = ("start", "end", "length", "index")
_NUMBERS = ("SymInt", "Scalar")

LookInside: TypeAlias = Callable[[list[Variable], Records, bool], Variable | None]
"""Given a call's arguments, derives one of its results from the calls inside it. See `calls_for`."""


class Written(NamedTuple):
    statement: Assign
    arguments: list[Variable]
    results: list[Variable]
    doubt: str | None
    """Why the call is opaque, if it is."""


@attrs.define
class _Draft:
    callee: Callee
    title: str
    results: Column
    doubt: str | None = None
    operands: list[Operand] = attrs.Factory(list)
    arguments: list[Variable] = attrs.Factory(list)
    made: list[Variable] = attrs.Factory(list)
    symbolic: dict[Records, Tensor | None] = attrs.Factory(dict)
    """Its results at any size, as far as they are known."""


class CallWriter:
    def __init__(self, operands: Operands, numbers: Numbers, names: Names) -> None:
        self._operands = operands
        self._numbers = numbers
        self._names = names

    def write(
        self,
        nodes: Sequence[Node],
        scope: Scope,
        *,
        if_needed: bool = False,
        look_inside: LookInside | None = None,
    ) -> Written:
        """Append the call to the scope's body."""
        draft = _Draft(callee_of(nodes), str(nodes[0]), tuple(node.results() for node in nodes))
        schema = draft.callee.schema
        self._operands.require_alike(tuple(draft.callee.arguments), f"the argument list of {draft.title}")
        self._operands.require_alike(draft.results, f"the result list of {draft.title}")
        numbers, draft.doubt = _reading(draft, scope.knows)
        for index, (argument, column) in enumerate(zip(schema.arguments, zip(*draft.callee.arguments))):
            if index in numbers:
                draft.operands.append(NUMBER_OF_DTYPE[column[0].dtype])
            else:
                self._add_operand(draft, argument, column, scope)
        args, kwargs = spell_arguments(schema, draft.operands)
        value: Call | OpaqueCall
        if draft.doubt is None:
            value = Call(spell_operator(schema.name), args, kwargs, if_needed)
            self._derive(draft)
        else:
            estimates = self._estimate(draft, draft.results, look_inside)
            estimate = estimates[0] if len(estimates) == 1 else estimates or None
            value = OpaqueCall(schema.name if draft.callee.op else schema.text, args, kwargs, estimate)
        where = Position(f"node {nodes[0].id} of the first trace")
        statements = [attrs.evolve(each, where=where) for each in self._bind(draft, value)]
        self._learn(draft)
        scope.body.extend(statements)
        return Written(statements[0], draft.arguments, draft.made, draft.doubt)

    def _add_operand(self, draft: _Draft, argument: Argument, column: Column, scope: Scope) -> None:
        place, is_shape = f"`{argument.name}` of {draft.title}", argument.name in _SHAPES
        own_sizes = self._own_sizes(draft) if is_shape or argument.element_type in _NUMBERS else ()
        bounds = self._size_of_dim(draft) if argument.name in _CUTS else None
        use = Use(place, name_for_input(argument), own_sizes, is_shape, bounds)
        operand = self._operands.of(column, use, scope)
        values = [self._operands.values[each.name] for each in leaves([operand]) if isinstance(each, Var)]
        draft.arguments += [value for value in values if isinstance(value, Variable)]
        draft.operands.append(operand)

    def _own_sizes(self, draft: _Draft) -> list[Expr]:
        return [size for variable in draft.arguments[:4] for size in self._numbers.sizes_of(variable)]

    def _size_of_dim(self, draft: _Draft) -> Expr | None:
        sizes = self._numbers.sizes_of(draft.arguments[0]) if draft.arguments else []
        names = (argument.name for argument in draft.callee.schema.arguments)
        dim = dict(zip(names, draft.operands)).get("dim")
        return sizes[dim] if type(dim) is int and -len(sizes) <= dim < len(sizes) else None

    def _derive(self, draft: _Draft) -> None:
        """Symbolic results only suggest formulas, so a rule may fail to give them."""
        assert draft.callee.op
        with suppress(SymshapeError, LookupError, ArithmeticError):
            results = run_call(draft.callee.op, self._operands.symbolic(tuple(draft.operands)))
            tensors = (each for each in leaves(results) if isinstance(each, Tensor))
            draft.symbolic.update(zip(zip(*map(tensors_in, draft.results)), tensors))

    def _estimate(self, draft: _Draft, column: Column, look_inside: LookInside | None) -> Any:
        first = column[0]
        if isinstance(first, list | tuple):
            return tuple(self._estimate(draft, items, look_inside) for items in zip(*column))
        if isinstance(first, TensorValue):
            return self._estimate_tensor(draft, column, look_inside) if first.is_defined else None
        if type(first) is int:
            with suppress(UnsettledError):
                return self._numbers.integer(column, f"a result of {draft.title}")
        return constant(first)

    def _estimate_tensor(self, draft: _Draft, records: Records, look_inside: LookInside | None) -> Operand:
        """If rules alone lead to it through the calls inside, as under autocast, that beats a fit."""

        def made_inside(rules_only: bool) -> Variable | None:
            return look_inside(draft.arguments, records, rules_only) if look_inside else None

        known = next((each for each in draft.arguments if each.records == records), None) or made_inside(True)
        if known is None:
            try:
                return self._numbers.tensor_type(
                    records, f"a result of {draft.title} ({draft.doubt})", self._own_sizes(draft)
                )
            except UnsettledError:
                if (known := made_inside(False)) is None:
                    raise
        draft.symbolic[records] = known.symbolic
        return Var(known.name)

    def _bind(self, draft: _Draft, value: Call | OpaqueCall) -> Iterator[Assign]:
        """Name the results. A list is always unpacked: were it longer, the calls after it would differ."""
        returns = draft.callee.schema.returns
        columns = list(zip(*draft.results))
        if all(each.is_written for each in returns):
            by_ids = {_ids(each.records): each for each in draft.arguments}
            written = list(zip(*map(tensors_in, draft.results)))
            if all(_ids(records) in by_ids for records in written):
                for records in written:
                    draft.made.append(by_ids[_ids(records)])
                    draft.made[-1].records = records
                yield Assign(None, value)
                return
        yield from self._unpack(draft, columns[0] if len(columns) == 1 else draft.results, value)

    def _unpack(self, draft: _Draft, column: Column, value: Any) -> Iterator[Assign]:
        if not isinstance(column[0], list | tuple):
            yield Assign(self._name(draft, column), value)
            return
        fields = list(zip(*column))
        names = [self._name(draft, field) for field in fields]
        yield Assign(tuple(names) or None, value)
        for name, field in zip(names, fields):
            if isinstance(field[0], list | tuple) and field[0]:
                yield from self._unpack(draft, field, Var(name))

    def _name(self, draft: _Draft, column: Column) -> str:
        name = self._names.fresh(draft.callee.schema.base_name.partition("::")[2].strip("_") or "y")
        if isinstance(column[0], TensorValue) and column[0].is_defined:
            draft.made.append(Variable(name, column, None))
        return name

    def _learn(self, draft: _Draft) -> None:
        for variable in draft.made:
            tensor = draft.symbolic.get(variable.records)
            if tensor is None or not self._numbers.adopt(tensor, variable.records):
                tensor = self._numbers.guess_tensor(variable.records, self._own_sizes(draft))
            variable.symbolic = tensor


def _ids(records: Records) -> tuple[int, ...]:
    return tuple(record.id for record in records)


def _reading(draft: _Draft, is_known: Callable[[Records], bool]) -> tuple[set[int], str | None]:
    """Which 0-d operands stand for Python numbers, and why the rule will not do, if it will not."""
    op, arguments = draft.callee.op, draft.callee.arguments
    possible = {
        index: column
        for index, (declared, column) in enumerate(zip(draft.callee.schema.arguments, zip(*arguments)))
        if declared.type == "Tensor" and not declared.is_written and _could_be_number(column[0])
    }
    if len(list(tensors_in(arguments[0]))) < 2:
        possible = {}
    likely = {index for index, column in possible.items() if not is_known(column)}
    if op is None:
        return likely, "it has no rule"
    doubt = why_not_derived(op, arguments, draft.results, likely)
    for numbers in (set(), set(possible)) if doubt else ():
        if numbers != likely and why_not_derived(op, arguments, draft.results, numbers) is None:
            return numbers, None
    return likely, doubt


def _could_be_number(value: object) -> bool:
    is_scalar = isinstance(value, TensorValue) and value.shape == () and value.device == "cpu"
    return is_scalar and getattr(value, "dtype", None) in NUMBER_OF_DTYPE
