"""One call, as each trace has it, becomes a statement: its rule's if that holds, else an opaque one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import attrs

from profiler.lifting.data_flow import Records, Variable
from profiler.lifting.data_sizes import DataSizes
from profiler.lifting.errors import UnsettledError
from profiler.lifting.numbers import Numbers
from profiler.lifting.operands import Column, Operands, Scope, Use, constant
from profiler.lifting.spelling import Callee, callee_of, name_for_input, spell_arguments, spell_operator
from profiler.replay.comparison import SHAPE_FROM_DATA
from profiler.replay.rules import judge
from profiler.replay.values import number_operands, python_number, run_call
from profiler.trace import Node, TensorValue, tensors_in
from symshape import ops
from symshape.base import Position, SymshapeError, UnsupportedError
from symshape.dims import Expr, form_of, product
from symshape.ops import Argument, Tensor, leaves, map_values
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
    opaque_reason: str | None
    """Why the call is opaque, if it is."""


@attrs.define
class _PendingCall:
    callee: Callee
    title: str
    results: Column
    opaque_reason: str | None = None
    operands: list[Operand] = attrs.Factory(list)
    arguments: list[Variable] = attrs.Factory(list)
    made: list[Variable] = attrs.Factory(list)
    symbolic: dict[Records, Tensor | None] = attrs.Factory(dict)
    """Its results at any size, as far as they are known."""


class CallWriter:
    def __init__(self, operands: Operands, numbers: Numbers, data: DataSizes, names: Names) -> None:
        self._operands = operands
        self._numbers = numbers
        self._data = data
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
        call = _PendingCall(callee_of(nodes), str(nodes[0]), tuple(node.results() for node in nodes))
        schema = call.callee.schema
        self._operands.require_alike(tuple(call.callee.arguments), f"the argument list of {call.title}")
        self._operands.require_alike(call.results, f"the result list of {call.title}")
        numbers, call.opaque_reason = _reading(call, scope.knows)
        for index, (argument, column) in enumerate(zip(schema.arguments, zip(*call.callee.arguments))):
            if index in numbers:
                call.operands.append(python_number(column[0]))
            else:
                self._add_operand(call, argument, column, scope)
        args, kwargs = spell_arguments(schema, call.operands)
        value: Call | OpaqueCall
        if call.opaque_reason is None:
            value = Call(spell_operator(schema.name), args, kwargs, if_needed)
            self._derive(call)
        else:
            estimates = self._estimate(call, call.results, look_inside)
            estimate = estimates[0] if len(estimates) == 1 else estimates or None
            value = OpaqueCall(schema.name if call.callee.op else schema.text, args, kwargs, estimate)
        where = Position(f"node {nodes[0].id} of the first trace")
        statements = [attrs.evolve(each, where=where) for each in self._bind(call, value)]
        self._learn(call)
        self._data.note_reads(nodes)
        scope.body.extend(statements)
        return Written(statements[0], call.arguments, call.made, call.opaque_reason)

    def _add_operand(self, call: _PendingCall, argument: Argument, column: Column, scope: Scope) -> None:
        place, is_shape = f"`{argument.name}` of {call.title}", argument.name in _SHAPES
        own_sizes = self._own_sizes(call) if is_shape or argument.element_type in _NUMBERS else ()
        bounds = self._size_of_dim(call) if argument.name in _CUTS else None
        whole = self._size_of_dim(call) if argument.name == "split_sizes" else None
        use = Use(place, name_for_input(argument), own_sizes, is_shape, bounds, whole)
        operand = self._operands.of(column, use, scope)
        values = [self._operands.values[each.name] for each in leaves([operand]) if isinstance(each, Var)]
        call.arguments += [value for value in values if isinstance(value, Variable)]
        call.operands.append(operand)

    def _own_sizes(self, call: _PendingCall) -> list[Expr]:
        return [size for variable in call.arguments[:4] for size in self._numbers.sizes_of(variable)]

    def _size_of_dim(self, call: _PendingCall) -> Expr | None:
        sizes = self._numbers.sizes_of(call.arguments[0]) if call.arguments else []
        names = (argument.name for argument in call.callee.schema.arguments)
        dim = dict(zip(names, call.callee.arguments[0])).get("dim")
        return sizes[dim] if type(dim) is int and -len(sizes) <= dim < len(sizes) else None

    def _derive(self, call: _PendingCall) -> None:
        """Symbolic results only suggest formulas, so a rule may fail to give them."""
        assert call.callee.op
        with suppress(SymshapeError, LookupError, ArithmeticError):
            results = run_call(call.callee.op, map_values(self._operands.symbolic, call.operands))
            call.symbolic.update(zip(zip(*map(tensors_in, call.results)), ops.tensors_in(results)))

    def _estimate(self, call: _PendingCall, column: Column, look_inside: LookInside | None) -> Any:
        first = column[0]
        if isinstance(first, list | tuple):
            return tuple(self._estimate(call, items, look_inside) for items in zip(*column))
        if isinstance(first, TensorValue):
            return self._estimate_tensor(call, column, look_inside) if first.is_defined else None
        if type(first) is int:
            with suppress(UnsettledError):
                return self._numbers.integer(column, f"a result of {call.title}")
        return constant(first)

    def _estimate_tensor(
        self, call: _PendingCall, records: Records, look_inside: LookInside | None
    ) -> Operand:
        """If rules alone lead to it through the calls inside, as under autocast, that beats a fit."""

        def made_inside(rules_only: bool) -> Variable | None:
            return look_inside(call.arguments, records, rules_only) if look_inside else None

        known = next((each for each in call.arguments if each.records == records), None) or made_inside(True)
        if known is None:
            own_sizes = self._own_sizes(call)
            if call.opaque_reason == SHAPE_FROM_DATA and call.arguments:
                scale = form_of(product(map(self._numbers.value, self._numbers.sizes_of(call.arguments[0]))))
                for dim, values in enumerate(zip(*(record.shape or () for record in records))):
                    self._data.of_result(values, f"size {dim} of a result of {call.title}", own_sizes, scale)
            try:
                place = f"a result of {call.title} ({call.opaque_reason})"
                return self._numbers.tensor_type(records, place, own_sizes)
            except UnsettledError:
                if (known := made_inside(False)) is None:
                    raise
        call.symbolic[records] = known.symbolic
        return Var(known.name)

    def _bind(self, call: _PendingCall, value: Call | OpaqueCall) -> Iterator[Assign]:
        """Name the results. A list is always unpacked: were it longer, the calls after it would differ."""
        returns = call.callee.schema.returns
        columns = list(zip(*call.results))
        if all(each.is_written for each in returns):
            by_ids = {_ids(each.records): each for each in call.arguments}
            written = list(zip(*map(tensors_in, call.results)))
            if all(_ids(records) in by_ids for records in written):
                for records in written:
                    call.made.append(by_ids[_ids(records)])
                    call.made[-1].records = records
                yield Assign(None, value)
                return
        yield from self._unpack(call, columns[0] if len(columns) == 1 else call.results, value)

    def _unpack(self, call: _PendingCall, column: Column, value: Any) -> Iterator[Assign]:
        if not isinstance(column[0], list | tuple):
            yield Assign(self._name(call, column), value)
            return
        fields = list(zip(*column))
        names = [self._name(call, field) for field in fields]
        yield Assign(tuple(names) or None, value)
        for name, field in zip(names, fields):
            if isinstance(field[0], list | tuple) and field[0]:
                yield from self._unpack(call, field, Var(name))

    def _name(self, call: _PendingCall, column: Column) -> str:
        name = self._names.fresh(call.callee.schema.base_name.partition("::")[2].strip("_") or "y")
        if isinstance(column[0], TensorValue) and column[0].is_defined:
            call.made.append(Variable(name, column, None))
        return name

    def _learn(self, call: _PendingCall) -> None:
        for variable in call.made:
            tensor = call.symbolic.get(variable.records)
            if tensor is None or not self._numbers.adopt(tensor, variable.records):
                tensor = self._numbers.guess_tensor(variable.records, self._own_sizes(call))
            variable.symbolic = tensor


def _ids(records: Records) -> tuple[int, ...]:
    return tuple(record.id for record in records)


def _reading(call: _PendingCall, is_known: Callable[[Records], bool]) -> tuple[set[int], str | None]:
    """Which 0-d operands stand for Python numbers, and why the rule will not do, if it will not."""
    arguments = call.callee.arguments
    has_several_tensors = len(list(tensors_in(arguments[0]))) > 1
    possible = set(number_operands(call.callee.schema, arguments[0]) if has_several_tensors else ())
    columns: list[Column] = list(zip(*arguments))
    likely = {index for index in possible if not is_known(columns[index])}
    reason = _opaque_reason(call, likely)
    for numbers in (set(), possible) if reason else ():
        if numbers != likely and _opaque_reason(call, numbers) is None:
            return numbers, None
    return likely, reason


def _opaque_reason(call: _PendingCall, numbers: set[int]) -> str | None:
    """None if the operator's rule gives what the call returned in every trace."""
    op = call.callee.op
    if op is None or op.rule is None:
        return "it has no rule"
    for arguments, results in zip(call.callee.arguments, call.results):
        try:
            verdict = judge(op, arguments, results, numbers)
        except UnsupportedError as error:
            return error.message
        if verdict.reads_data:
            return "its result depends on the data"
        if verdict.discrepancies:
            return verdict.discrepancies[0].text
    return None
