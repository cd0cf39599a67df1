"""What one assignment computes: its operands, and the call that it makes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from symshape.base import InputError, RejectedError, SymshapeError, plural, shorten
from symshape.base.text import format_values
from symshape.devices import VirtualDevice
from symshape.dims import (
    Int,
    Poly,
    ShapeEnv,
    SymBool,
    SymFloat,
    SymInt,
    format_condition,
    hint_of,
    instantiate,
    instantiate_condition,
)
from symshape.dims.expr import as_atom
from symshape.ops import (
    AttentionKernel,
    OpOverload,
    OpPacket,
    Tag,
    Tensor,
    allowing_attention,
    find_op,
    tensors_in,
)
from symshape.ops.dispatcher import OperatorRule
from symshape.program.ir import (
    Assign,
    Call,
    Check,
    Compute,
    DeviceCopy,
    MetaRef,
    Note,
    OnDevice,
    OpaqueCall,
    Operand,
    Parameter,
    Program,
    Slice,
    Var,
)
from symshape.program.operations import OPERATIONS
from symshape.program.operators import needed_arguments, opaque_schema
from symshape.program.structure import ListBudget, require_bounded, require_bounded_condition
from symshape.program.tensors import TensorMaker, describe, is_on, require_type
from symshape.program.types import OpenType, TensorType, Type, frozen
from symshape.tensor import Storage

Scope = Mapping[str, Any]


class Evaluation(NamedTuple):
    op: OpOverload | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    flops: Int | None = None
    bytes: Int | None = None


class Evaluator:
    def __init__(self, program: Program, symbols: Mapping[str, Int]) -> None:
        self.symbols = symbols
        self.constants: dict[MetaRef, Any] = {}
        self.warnings: dict[str, None] = {}
        self._table = program.meta
        self._config = program.config
        self._maker = TensorMaker(symbols)
        self._packets: dict[str, OpPacket] = {}
        self._lists = ListBudget()
        self._attention: tuple[AttentionKernel, ...] | None = None

    def evaluate(self, statement: Assign, scope: Scope) -> Evaluation:
        match statement.value:
            case Call(operator, args, kwargs, if_needed=True):
                return self._call_if_needed(
                    operator, self.operand(args, scope), self._keywords(kwargs, scope)
                )
            case Call(operator, args, kwargs):
                return self.call(operator, self.operand(args, scope), self._keywords(kwargs, scope))
            case OpaqueCall() as call:
                return self._opaque(call, scope)
            case Compute(operation, args):
                return self._compute(operation, self.operand(args, scope))
            case Note(kind, args):
                return self._note(kind, self.operand(args, scope))
            case OnDevice(operand, device):
                value = self.operand(operand, scope)
                self._note_unplanned_hint(value, device, statement)
                return Evaluation(None, (value,), {}, value)
            case DeviceCopy(operand, source, destination):
                return self.copy(self.operand(operand, scope), source, destination)
        value = require_bounded(self.operand(statement.value, scope))
        return Evaluation(None, (value,), {}, value)

    def operand(self, operand: Operand, scope: Scope) -> Any:
        kind = type(operand)
        if kind is Var:
            return scope[operand.name] if operand.name in scope else self._symbol(operand.name)
        if kind is tuple:
            return tuple([self.operand(item, scope) for item in operand])
        if kind is Poly:
            return self.formula(operand, scope)
        if kind is MetaRef:
            if operand not in self.constants:
                self.constants[operand] = self.operand(self._table[operand.key][operand.index], {})
            return self.constants[operand]
        if kind is Slice:
            return slice(*self.operand((operand.start, operand.stop, operand.step), scope))
        if kind is VirtualDevice:
            return operand.physical
        return self.tensor(operand) if kind is TensorType else operand

    def formula(self, formula: Poly, scope: Scope) -> Any:
        """An `item()` counts as an integer until it is known, so the names may hold floats."""
        if (atom := as_atom(formula)) is not None and atom.name in self.symbols and atom.name not in scope:
            return self.symbols[atom.name]
        return require_bounded(instantiate(formula, self._numbers(formula.symbols, scope, SymFloat, float)))

    def _numbers(self, names: Iterable[str], scope: Scope, *also: type) -> dict[str, Any]:
        values = {name: self.operand(Var(name), scope) for name in names}
        for name, value in values.items():
            if not isinstance(value, (int, SymInt, *also)):
                raise InputError(
                    "bad-expression", f"{name} must be an integer, not {shorten(describe(value))}"
                )
        return values

    def _symbol(self, name: str) -> Int:
        if name not in self.symbols:
            raise InputError("unknown-name", f"{shorten(name)} is not defined")
        return self.symbols[name]

    def _keywords(self, kwargs: Mapping[str, Operand], scope: Scope) -> dict[str, Any]:
        return {name: self.operand(value, scope) for name, value in kwargs.items()}

    def input(self, parameter: Parameter, declared: Type) -> Any:
        if isinstance(declared, tuple):
            return tuple(self.input(parameter, field) for field in declared)
        if isinstance(declared, TensorType):
            return self.tensor(declared)
        name = parameter.name
        advice = f"{name} = symbol() at the top level" if declared.kind == "int" else f"{name}: f32[B, 768]"
        raise InputError("untyped-input", f"nothing says what the input {name} is; write, say, {advice}")

    def check(self, check: Check, scope: Scope, env: ShapeEnv) -> None:
        condition, values = check.condition, {}
        if isinstance(condition, Var):
            question = self.operand(condition, scope)
            if not isinstance(question, bool | SymBool):
                raise InputError("bad-condition", f"a check needs a bool, got {shorten(describe(question))}")
        else:
            values = self._numbers(sorted(check.reads), scope)
            question = instantiate_condition(condition, values)
        try:
            env.check(question)
        except RejectedError as error:
            reason = error.message
            if question is False:
                text = "the condition" if isinstance(condition, Var) else format_condition(condition)
                reason = f"{text} does not hold" + (f" at {format_values(values)}" if values else "")
            if check.origin is not None:
                reason += self._how_to_record()
            raise RejectedError(error.code, ": ".join(filter(None, [check.message, reason]))) from None

    def _how_to_record(self) -> str:
        at = format_values({name: hint_of(value) for name, value in self.symbols.items()}, ",")
        return f"; the code may do something else there, so record it again with --at {at}"

    def tensor(self, declared: TensorType) -> Tensor:
        tensor = self._maker.make(declared)
        self._require_target(tensor)
        return tensor

    def require_type(self, value: Any, declared: Type, what: str) -> None:
        require_type(value, declared, self.symbols, what)

    def fields(self, value: Any, count: int) -> tuple[Any, ...]:
        if type(value) is not tuple or len(value) != count:
            found = plural(len(value), "value") if type(value) is tuple else shorten(describe(value))
            raise RejectedError("unpacking", f"cannot unpack {found} into {plural(count, 'name')}")
        return value

    def _require_target(self, value: Any) -> None:
        """A planned program may use only the devices that it was planned for, and the host."""
        if self._config is not None:
            for tensor in tensors_in(value):
                if tensor.device.type != "cpu":
                    self._config.target_for(tensor.device.type)

    def call(self, operator: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Evaluation:
        op = self.overload(operator, *require_bounded((args, kwargs)))
        if args and isinstance(args[0], int | float | SymInt | SymFloat) and op.schema.is_in_place:
            message = "a number cannot be written to; for `n += 1`, declare `n: int` or write `n = n + 1`"
            raise RejectedError("schema-mismatch", message, operator=op.name)
        if self._attention is not None and op.tags & Tag.ATTENTION:
            with allowing_attention(self._attention):
                result = frozen(op(*args, **kwargs))
        else:
            result = frozen(op(*args, **kwargs))
        self._lists.spend((*args, *kwargs.values(), result))
        if kwargs or op.base_name == "aten::to":
            self._require_target(result)
        return Evaluation(op, args, kwargs, result)

    def _call_if_needed(self, operator: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Evaluation:
        op = self.overload(operator, args, kwargs)
        bound = op.binder.bind(args, kwargs)
        needed = needed_arguments(op, bound)
        if needed is None:
            return Evaluation(None, bound[:1], {}, bound[0])
        return self.call(operator, *op.split_arguments(needed))

    def overload(self, operator: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> OpOverload:
        if "." in operator:
            return find_op(operator)
        if operator not in self._packets:
            self._packets[operator] = OpPacket(operator)
        return self._packets[operator].choose(args, kwargs)

    def _opaque(self, call: OpaqueCall, scope: Scope) -> Evaluation:
        args, kwargs = self.operand(call.args, scope), self._keywords(call.kwargs, scope)
        estimate = self.operand(call.estimate, scope)
        rule = OperatorRule(
            lambda *_: estimate, Tag.OPAQUE, is_pure=False, mixes_devices=True, accepts_any_layout=True
        )
        op = OpOverload(opaque_schema(call), rule)
        costs = self.operand((call.flops, call.bytes), scope)
        return Evaluation(op, args, kwargs, frozen(op(*args, **kwargs)), *costs)

    def _compute(self, name: str, args: tuple[Any, ...]) -> Evaluation:
        operation = OPERATIONS[name]
        if operation.on_tensors and isinstance(args[0], Tensor):
            return self.call(f"aten::{operation.on_tensors}", args, {})
        if operation.on_tensors and isinstance(args[-1], Tensor):
            if operation.reflected:
                return self.call(f"aten::{operation.reflected}", args[::-1], {})
            return self.call(f"aten::{operation.on_tensors}", args, {})
        try:
            result = require_bounded(frozen(operation.apply(*args)))
        except SymshapeError:
            raise
        except (TypeError, ValueError, AttributeError, LookupError, OverflowError) as error:
            shown = operation.template.format(*(shorten(describe(each), 60) for each in args))
            reason = "" if isinstance(error, AttributeError) else f": {shorten(str(error))}"
            raise RejectedError("bad-expression", f"cannot compute {shown}{reason}") from None
        if isinstance(result, SymBool):
            require_bounded_condition(result)
        return Evaluation(None, args, {}, result)

    def _note(self, kind: str, args: tuple[Any, ...]) -> Evaluation:
        if kind in ("mark", "resize_storage"):
            self.require_type(args[0], OpenType("Tensor"), f"the first argument of {kind}")
        if kind == "resize_storage":
            self.require_type(args[1], OpenType("int"), "the size of a storage")
            if isinstance(args[0], Tensor) and isinstance(args[1], int | SymInt):
                args[0].impl.storage.extent = Storage.of_size(args[1]).extent
        if kind == "attention_kernels":
            names = args[0].upper().replace(",", " ").split()
            self._attention = None if args[0] == "default" else tuple(AttentionKernel[name] for name in names)
        return Evaluation(None, args, {}, None)

    def _note_unplanned_hint(self, value: Any, device: VirtualDevice, statement: Assign) -> None:
        for tensor in tensors_in(value):
            if not is_on(tensor, device):
                problem = f"on_device asks for {device}, but the value is on {tensor.device}"
                place = f"{statement.where}: " if statement.where else ""
                self.warnings[f"{place}{problem}; hints take effect through `symshape plan`"] = None

    def copy(self, value: Any, source: VirtualDevice, destination: VirtualDevice) -> Evaluation:
        """As `tensor.to(device)`, for each tensor in the value."""
        if type(value) is tuple:
            copies = tuple(self.copy(field, source, destination).result for field in value)
            return Evaluation(None, (value,), {}, copies)
        if not isinstance(value, Tensor):
            return Evaluation(None, (value,), {}, value)
        if not is_on(value, source):
            problem = f"device_copy reads from {source}, but the value is on {value.device}"
            raise RejectedError("device", f"{problem}; declare its device, or plan the program first")
        if is_on(value, destination) and (destination.index is not None or source.index is None):
            return Evaluation(None, (value,), {}, value)
        options = {"dtype": value.dtype, "layout": value.layout, "device": destination.physical}
        return self.call("aten::to.dtype_layout", (value,), options)
