"""Run a program on metadata.

    run = run_program(program, {"B": 8})
    run.result.shape, run.env.guards

Calls go through the dispatcher, so observers see them. To follow the statements too:

    steps = []
    run = run_program(program, on_step=steps.append)

A `Step` holds the very tensors that a statement read and made. So a storage is live from the first
step whose `result` holds it to the last whose `args` or `kwargs` do, and throughout if it belongs to
`run.inputs` or `run.constants`.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any, TypeAlias

import attrs

from symshape.base import InputError, Position, RejectedError, SymshapeError, did_you_mean, plural, shorten
from symshape.devices import targeting
from symshape.dims import Int, ShapeEnv
from symshape.ops import OpOverload, record_function
from symshape.ops.hooks import unwatched
from symshape.ops.inner_calls import saved_by
from symshape.program.evaluation import Evaluation, Evaluator
from symshape.program.ir import (
    SAVED_BY,
    Assign,
    Check,
    Function,
    FunctionCall,
    Label,
    MetaRef,
    Parameter,
    Program,
    Statement,
    Symbol,
)
from symshape.program.structure import require_bounded, require_short_run
from symshape.program.types import ANY, OpenType, Type

Work: TypeAlias = Generator["Work", Any, Any]
"""Yields the work of each call that it makes, and is sent that call's result."""
LabelOpener: TypeAlias = Callable[[Label, tuple[Any, ...], list[Any]], AbstractContextManager[Any]]
"""Takes a label, its inputs, and a list that will hold its outputs once the body has run."""


@attrs.frozen
class Step:
    """One assignment, just after it ran. A function call's step follows those of its body."""

    statement: Assign
    function: Function
    labels: tuple[Label, ...]
    """Those around it, its callers' included, from the outermost."""
    op: OpOverload | None
    """The overload that it called, unless unobserved. A `device_copy` of one tensor calls `aten::to`."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    flops: Int | None = None
    bytes: Int | None = None
    """The cost that an opaque call states."""


@attrs.frozen
class Run:
    env: ShapeEnv
    """Holds the guards, the deferred checks, and the symbols that data-dependent operators made."""
    symbols: Mapping[str, Int]
    """The program's own: an `int` for each that was given a value."""
    inputs: Mapping[str, Any]
    constants: Mapping[MetaRef, Any]
    """The entries of the metadata table that were used."""
    result: Any
    warnings: tuple[str, ...]


def run_program(
    program: Program,
    bindings: Mapping[str, int] | None = None,
    *,
    entry: str | None = None,
    on_input: Callable[[Parameter, Any], None] | None = None,
    on_step: Callable[[Step], None] | None = None,
    open_label: LabelOpener | None = None,
) -> Run:
    """Run `main`, or the only function, on the inputs that its parameters describe.

    A symbol that `bindings` leaves out stays symbolic. `open_label` is entered around each label's
    body in place of `record_function(label.name)`, for a caller that wants the label's attributes.
    """
    function = program.entry(entry)
    require_short_run(program, [function])
    env = ShapeEnv()
    symbols = declare_symbols(env, program, bindings or {})
    evaluator = Evaluator(program, symbols)
    return Interpreter(program, env, evaluator, on_step, open_label).run(function, on_input)


def declare_symbols(env: ShapeEnv, program: Program, bindings: Mapping[str, int]) -> dict[str, Int]:
    declared = {symbol.name: symbol for symbol in program.symbols}
    for name in bindings:
        if name not in declared:
            advice = did_you_mean(name, declared)
            known = f"it has {shorten(', '.join(declared), 200)}" if declared else "it has none"
            message = f"the program has no symbol {shorten(name)}{advice}; {known}"
            raise InputError("unknown-symbol", message, Position(program.source))
    return {name: _declare(env, symbol, bindings.get(name)) for name, symbol in declared.items()}


def _declare(env: ShapeEnv, symbol: Symbol, value: int | None) -> Int:
    name = symbol.name
    if value is None and symbol.is_nested:
        return env.nested_int(name)
    if value is None:
        return env.symbol(name, min=symbol.min, max=symbol.max, hint=symbol.hint)
    if symbol.is_nested:
        problem = "it is a ragged size, which has no one value"
    elif type(value) is not int:
        problem = "a symbol is an integer"
    elif symbol.min is not None and value < symbol.min:
        problem = f"it is declared with min={symbol.min}"
    elif symbol.max is not None and value > symbol.max:
        problem = f"it is declared with max={symbol.max}"
    else:
        return value
    raise InputError("bad-binding", f"{name} cannot be {value!r}: {problem}", symbol.where)


class Interpreter:
    def __init__(
        self,
        program: Program,
        env: ShapeEnv,
        evaluator: Evaluator,
        on_step: Callable[[Step], None] | None = None,
        open_label: LabelOpener | None = None,
    ) -> None:
        self._functions = {function.name: function for function in program.functions}
        self._source = program.source
        self._targets = program.config.targets if program.config else ()
        self._env = env
        self._evaluator = evaluator
        self._on_step = on_step
        self._open_label = open_label or (lambda label, *values: record_function(label.name))
        self._labels: tuple[Label, ...] = ()

    def run(self, function: Function, on_input: Callable[[Parameter, Any], None] | None = None) -> Run:
        env, evaluator = self._env, self._evaluator
        try:
            with env, targeting(*self._targets):
                inputs = {}
                for parameter in function.parameters:
                    self._at(parameter.where)
                    inputs[parameter.name] = evaluator.input(parameter, parameter.type)
                    if on_input is not None:
                        on_input(parameter, inputs[parameter.name])
                result = _drive(self._function(function, dict(inputs)))
        except SymshapeError as error:
            error.where = error.where or env.position
            error.message = error.message.replace("with env.check(", "with check(")  # a program has no env
            raise
        except ZeroDivisionError as error:
            raise RejectedError("division-by-zero", str(error), env.position) from None
        finally:
            env.position = None
        return Run(env, evaluator.symbols, inputs, evaluator.constants, result, tuple(evaluator.warnings))

    def _at(self, where: Position | None) -> None:
        self._env.position = where or Position(self._source)

    def _function(self, function: Function, scope: dict[str, Any]) -> Work:
        yield from self._block(function.body, function, scope)
        self._at(function.returns_at)
        result = require_bounded(self._evaluator.operand(function.result, scope))
        for declared in (function.result_type, OpenType(device=function.result_device)):
            self._require(result, declared, f"the result of {function.name}")
        return result

    def _require(self, value: Any, declared: Type, what: str) -> None:
        if declared is not ANY and declared != ANY:
            self._evaluator.require_type(value, declared, what)

    def _block(self, body: Sequence[Statement], function: Function, scope: dict[str, Any]) -> Work:
        for statement, following in zip_longest(body, body[1:]):
            origin = None if isinstance(statement, Label) else statement.origin
            self._at(statement.where if origin is None else origin.position)
            if isinstance(statement, Label):
                yield self._labelled(statement, function, scope)
            elif isinstance(statement, Check):
                self._evaluator.check(statement, scope, self._env)
            else:
                if isinstance(statement.value, FunctionCall):
                    done = yield from self._call(statement.value, scope)
                    self._at(statement.where)
                elif isinstance(following, Label) and following.name.startswith(SAVED_BY):
                    with saved_by(following.name.removeprefix(SAVED_BY)):
                        done = self._evaluator.evaluate(statement, scope)
                else:
                    done = self._evaluator.evaluate(statement, scope)
                self._bind(statement, done.result, scope)
                if self._on_step is not None:
                    op = done.op if all(label.is_observed for label in self._labels) else None
                    self._on_step(Step(statement, function, self._labels, op, *done[1:]))

    def _labelled(self, label: Label, function: Function, scope: dict[str, Any]) -> Work:
        outer, self._labels = self._labels, (*self._labels, label)
        inputs = self._evaluator.operand(label.inputs, scope)
        outputs: list[Any] = []
        with self._open_label(label, inputs, outputs) if label.is_observed else unwatched():
            yield self._block(label.body, function, scope)
            outputs += self._evaluator.operand(label.outputs, scope)
        self._labels = outer

    def _call(self, call: FunctionCall, scope: dict[str, Any]) -> Work:
        callee = self._functions[call.function]
        args = require_bounded(self._evaluator.operand(call.args, scope))
        if len(args) != len(callee.parameters):
            message = f"{callee.name} takes {plural(len(callee.parameters), 'argument')}, got {len(args)}"
            raise InputError("bad-program", message)
        for parameter, value in zip(callee.parameters, args):
            self._require(value, parameter.type, f"the parameter {parameter.name} of {callee.name}")
        result = yield self._function(
            callee, {each.name: value for each, value in zip(callee.parameters, args)}
        )
        return Evaluation(None, args, {}, result)

    def _bind(self, statement: Assign, value: Any, scope: dict[str, Any]) -> None:
        target = statement.target
        if isinstance(target, str):
            self._require(value, statement.annotation, target)
            scope[target] = value
        elif target is not None:
            scope.update(zip(target, self._evaluator.fields(value, len(target))))


def _drive(work: Work) -> Any:
    """Finish the work and all that it yields, on a stack of our own, so that calls may nest deeply."""
    stack, result = [work], None
    try:
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as finished:
                stack.pop()
                result = finished.value
    finally:
        for unfinished in reversed(stack):
            unfinished.close()  # leaves its labels
    return result
