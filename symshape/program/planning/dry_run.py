"""A dry run that ignores devices, to learn which values are tensors, which are 0-d and which alias.

It goes on past what it cannot compute: an input without sizes, a call without a rule, an open question.
"""

import enum
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from symshape.base import RejectedError, UndecidableError, UnsupportedError
from symshape.devices import CPU, VirtualDevice
from symshape.dims import Int, Poly, ShapeEnv
from symshape.ops import OpOverload, Tensor, find_op, leaves, tensors_in
from symshape.ops.hooks import unwatched
from symshape.program.evaluation import Evaluation, Evaluator, Scope
from symshape.program.interpreter import Interpreter, Step, declare_symbols
from symshape.program.ir import (
    Assign,
    Call,
    Check,
    Compute,
    FunctionCall,
    MetaRef,
    OnDevice,
    OpaqueCall,
    Parameter,
    Program,
    Var,
)
from symshape.program.operations import OPERATIONS
from symshape.program.operators import schemas_taking
from symshape.program.structure import require_bounded, require_short_run, uncalled_functions
from symshape.program.types import OpenType, TensorType, Type, with_devices
from symshape.tensor import TensorMeta, make_meta


class Unknown(enum.Enum):
    """Stands for a value that the dry run could not compute."""

    TENSOR = "a tensor"
    OTHER = "no tensor"


class CallFacts(NamedTuple):
    """What held of one statement's operands, over all the times that it ran."""

    op: OpOverload | None = None
    scalars: frozenset[Var | MetaRef] = frozenset()
    """Always 0-d tensors."""
    aliased: frozenset[Var | MetaRef] = frozenset()
    """At times sharing a storage with the result."""
    converted: frozenset[Var | MetaRef] = frozenset()
    """Always of another dtype than the result, and apart from it."""


@attrs.define
class Survey:
    tensors: defaultdict[str, set[str]] = attrs.Factory(lambda: defaultdict(set))
    """The variables that may hold a tensor, by their function's name."""
    tuples: set[int] = attrs.Factory(set)
    """The statements, by `id`, that pick from a tuple."""
    calls: dict[int, CallFacts] = attrs.Factory(dict)


def survey(program: Program) -> Survey:
    found, env = Survey(), ShapeEnv()
    functions = {function.name: function for function in program.functions}
    evaluator = _DryEvaluator(program, declare_symbols(env, program, {}), found)

    def note(function: str, name: str, value: Any) -> None:
        if _holds_tensor(value):
            found.tensors[function].add(name)

    def note_step(step: Step) -> None:
        statement = step.statement
        is_unpacked = isinstance(statement.target, tuple)
        values = evaluator.fields(step.result, len(statement.names)) if is_unpacked else [step.result]
        for name, value in zip(statement.names, values):
            note(step.function.name, name, value)
        if isinstance(statement.value, FunctionCall):
            for parameter, value in zip(functions[statement.value.function].parameters, step.args):
                note(statement.value.function, parameter.name, value)

    entries = uncalled_functions(program)
    require_short_run(program, entries)
    interpreter = Interpreter(program, env, evaluator, note_step)
    with unwatched():
        for entry in entries:
            for name, value in interpreter.run(entry).inputs.items():
                note(entry.name, name, value)
    return found


def _holds_tensor(value: Any) -> bool:
    return any(isinstance(leaf, Tensor) or leaf is Unknown.TENSOR for leaf in leaves([value]))


def _is_unknown(value: Any) -> bool:
    return any(type(leaf) is Unknown for leaf in leaves([value]))


def _with_examples(value: Any) -> Any:
    """The value with something of the likeliest type in place of each unknown."""
    if type(value) is tuple:
        return tuple(map(_with_examples, value))
    return Tensor([]) if value is Unknown.TENSOR else 1 if value is Unknown.OTHER else value


def _anywhere(declared: Any) -> Any:
    return with_devices(declared, lambda _: VirtualDevice())


class _DryEvaluator(Evaluator):
    def __init__(self, program: Program, symbols: Mapping[str, Int], found: Survey) -> None:
        super().__init__(attrs.evolve(program, config=None), symbols)
        self._found = found
        self._interned: dict[CallFacts, CallFacts] = {}

    def input(self, parameter: Parameter, declared: Type) -> Any:
        if isinstance(declared, OpenType):
            return Unknown.TENSOR if declared.kind in ("Any", "Tensor") else Unknown.OTHER
        return super().input(parameter, declared)

    def tensor(self, declared: TensorType) -> Any:
        return super().tensor(_anywhere(declared))

    def require_type(self, value: Any, declared: Type, what: str) -> None:
        if not _is_unknown(value):
            super().require_type(value, _anywhere(declared), what)

    def fields(self, value: Any, count: int) -> tuple[Any, ...]:
        return (value,) * count if type(value) is Unknown else super().fields(value, count)

    def formula(self, formula: Poly, scope: Scope) -> Any:
        return (
            Unknown.OTHER if self._reads_unknown(formula.symbols, scope) else super().formula(formula, scope)
        )

    def check(self, check: Check, scope: Scope, env: ShapeEnv) -> None:
        if not self._reads_unknown(check.reads, scope):
            super().check(check, scope, env)

    def _reads_unknown(self, names: Iterable[str], scope: Scope) -> bool:
        return any(type(scope.get(name)) is Unknown for name in names)

    def copy(self, value: Any, source: VirtualDevice, destination: VirtualDevice) -> Evaluation:
        return Evaluation(None, (value,), {}, _moved(value))

    def evaluate(self, statement: Assign, scope: Scope) -> Evaluation:
        call = statement.value
        if isinstance(call, OnDevice):
            return Evaluation(None, (), {}, require_bounded(self.operand(call.value, scope)))
        if not isinstance(call, Call | OpaqueCall | Compute):
            return super().evaluate(statement, scope)
        operands = (call.args, () if isinstance(call, Compute) else tuple(call.kwargs.values()))
        values = {
            each: self.operand(each, scope) for each in leaves(operands) if type(each) in (Var, MetaRef)
        }
        tensors = {operand: value for operand, value in values.items() if isinstance(value, Tensor)}
        scalars = {operand for operand, tensor in tensors.items() if not tensor.impl.meta.sizes}
        arguments = self.operand(operands, scope)
        if isinstance(call, Compute) and call.operation == "item" and type(arguments[0][0]) is tuple:
            self._found.tuples.add(id(statement))
        done = self._attempt(statement, scope, arguments)
        self._remember(statement, done, tensors, scalars)
        return done

    def _attempt(self, statement: Assign, scope: Scope, arguments: Any) -> Evaluation:
        call = statement.value
        picks_a_field = id(statement) in self._found.tuples and not _is_unknown(arguments[0][1])
        if picks_a_field or not _is_unknown(arguments):
            try:
                done = super().evaluate(statement, scope)
                for tensor in tensors_in(done.result):
                    if tensor.device != CPU:
                        tensor.impl.meta = _on_cpu(tensor)
                return done
            except (UnsupportedError, UndecidableError):
                pass
            except RejectedError as error:
                if error.code != "device":
                    raise
        op = self._likely_overload(call, arguments) if isinstance(call, Call) else None
        return Evaluation(op, (), {}, self._guess(call, op, arguments, scope))

    def _likely_overload(self, call: Call, arguments: Any) -> OpOverload | None:
        args, keyword_values = _with_examples(arguments)
        try:
            return self.overload(call.operator, args, dict(zip(call.kwargs, keyword_values)))
        except RejectedError:
            return None

    def _guess(self, call: Any, op: OpOverload | None, arguments: Any, scope: Scope) -> Any:
        if isinstance(call, OpaqueCall):
            return self.operand(call.estimate, scope)
        if isinstance(call, Call):
            schemas = schemas_taking(call) if op is None else [op.schema]
            results = [each.type for schema in schemas for each in schema.returns]
            gives_tensor = any("Tensor" in result for result in results)
        else:
            keeps_tensors = call.operation == "item" or OPERATIONS[call.operation].on_tensors is not None
            gives_tensor = OPERATIONS[call.operation].kind == "tensor" or (
                keeps_tensors and _holds_tensor(arguments)
            )
        return Unknown.TENSOR if gives_tensor else Unknown.OTHER

    def _remember(
        self, statement: Assign, done: Evaluation, tensors: dict[Any, Tensor], scalars: set[Any]
    ) -> None:
        results = tensors_in(done.result)
        storages = {id(result.impl.storage) for result in results}
        dtypes = {result.dtype for result in results}
        aliased = {operand for operand, tensor in tensors.items() if id(tensor.impl.storage) in storages}
        converted = {each for each, tensor in tensors.items() if results and tensor.dtype not in dtypes}
        op, converted = done.op, converted - aliased
        if earlier := self._found.calls.get(id(statement)):
            op = earlier.op or op
            scalars, aliased = scalars & earlier.scalars, aliased | earlier.aliased
            converted &= earlier.converted
        facts = CallFacts(op, frozenset(scalars), frozenset(aliased), frozenset(converted))
        self._found.calls[id(statement)] = self._interned.setdefault(facts, facts)


def _on_cpu(tensor: Tensor) -> TensorMeta:
    meta = tensor.impl.meta
    return make_meta(meta.sizes, meta.strides, meta.offset, meta.dtype, CPU, meta.layout)


def _moved(value: Any) -> Any:
    """What a copy to another device would give, as far as sizes and strides go."""
    if type(value) is tuple:
        return tuple(map(_moved, value))
    try:
        return find_op("aten::_to_copy")(value) if isinstance(value, Tensor) else value
    except (UnsupportedError, UndecidableError):
        return Unknown.TENSOR
