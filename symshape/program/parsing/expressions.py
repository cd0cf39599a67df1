"""Read the expressions of a function. Each call inside another becomes a statement of its own."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from symshape.base import did_you_mean, shorten
from symshape.devices import Target, VirtualDevice
from symshape.dims import Poly
from symshape.dims.expr import as_atom, symbol
from symshape.ops import Schema, overload_names
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    FunctionCall,
    OnDevice,
    OpaqueCall,
    Operand,
    Slice,
    Statement,
    Var,
)
from symshape.program.names import BUILTINS, MODULES, Names
from symshape.program.operations import OPERATIONS, Kind
from symshape.program.operators import SKIPPABLE, opaque_schema, schemas_of
from symshape.program.parsing.constants import Constants
from symshape.program.parsing.folding import NOT_CONSTANT, OPERATION_OF_NODE, fold
from symshape.program.parsing.signatures import fitting_schemas, result_kinds, takes_one_list
from symshape.program.parsing.source import dotted_name
from symshape.program.types import OpenType, TensorType

_NEEDS_A_NAME = (Call, OpaqueCall, FunctionCall, Compute, OnDevice, DeviceCopy)
_ATTRIBUTES = {"shape": "shape", "ndim": "dim", "dtype": "dtype", "device": "device"}
_TRANSPOSES = {"T": "aten::numpy_T", "mT": "aten::mT"}
# By a method's name and how many arguments it has.
_ACCESSORS = {
    **{(name, 0): name for name in ("dim", "numel", "storage_offset")},
    **{(name, 1): name for name in ("size", "stride")},
    ("size", 0): "shape",
    ("stride", 0): "strides",
}


class Signature(NamedTuple):
    parameters: list[str]
    defaults: list[ast.expr]


class Context:
    """What the functions of one program share."""

    def __init__(self, constants: Constants, signatures: Mapping[str, Signature]) -> None:
        self.constants = constants
        self.signatures = signatures
        self.checked_calls: dict[tuple[Any, ...], tuple[Kind, ...]] = {}


class Expressions:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.constants = context.constants
        self.source = context.constants.source
        self.names = Names(reserved=self.constants.symbols)
        self.variables: dict[str, Var] = {}
        """What each name of the text stands for at this point."""
        self.kinds: dict[str, Kind] = {}
        self.block: list[Statement] = []
        self.result_kinds: tuple[Kind, ...] = ()
        """Of the operator call that was read last."""

    def operand(self, node: ast.expr) -> Operand:
        return self.named(self.value(node), node)

    def operands(self, nodes: Sequence[ast.expr]) -> list[Operand]:
        operands = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                raise self.source.expected(node, "one value; join lists with +")
            operands.append(self.operand(node))
        return operands

    def named(self, value: Any, node: ast.expr) -> Operand:
        """The value as an operand, bound to a new name first if it is a call."""
        if not isinstance(value, _NEEDS_A_NAME):
            return value
        name = self.names.fresh(f"_{_stem(value)}")
        self.kinds[name] = self.kind_of(value)
        self.block.append(Assign(name, value, where=self.source.position(node)))
        return Var(name)

    def kind_of(self, value: Any) -> Kind:
        match value:
            case Var(name):
                return self.kinds[name]
            case Call():
                return self.result_kinds[0] if len(self.result_kinds) == 1 else "other"
            case Compute("item", (sequence, index)) if self.kind_of(sequence) == "ints":
                return "ints" if isinstance(index, Slice) else "int"
            case Compute(operation):
                return OPERATIONS[operation].kind
            case OpaqueCall(estimate=inner) | OnDevice(inner) | DeviceCopy(inner):
                return self.kind_of(inner)
        if type(value) is tuple:
            return "ints" if all(self.kind_of(item) == "int" for item in value) else "other"
        return "int" if type(value) in (int, Poly) else "number" if type(value) is float else "other"

    def value(self, node: ast.expr) -> Any:
        """An operand, or a call whose own arguments are operands."""
        match node:
            case ast.Name(id=name) if name in self.variables:
                return self.variables[name]
            case ast.Name(id=name) if name not in self.constants.names:
                return self.constants.named(node, self.variables)
            case ast.Call():
                return self._call(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return tuple(self.operands(items))
            case ast.Attribute() if not self._is_global(node):
                return self._attribute(node)
            case ast.Subscript():
                return self.constants.reference(node) or self._subscript(node)
            case ast.BinOp(op=op) if type(op) in OPERATION_OF_NODE:
                return self._chain(node)
            case ast.UnaryOp(op=op, operand=inner):
                return self.compute(OPERATION_OF_NODE[type(op)], [self.operand(inner)], node)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in OPERATION_OF_NODE:
                return self.compute(OPERATION_OF_NODE[type(op)], self.operands([left, right]), node)
            case ast.BoolOp(op=op, values=values):
                return self._reduce(OPERATION_OF_NODE[type(op)], values, node)
            case ast.Constant() | ast.Name() | ast.Attribute():
                return self._constant(node)
        raise self.source.expected(node, "a name, a literal, a list, a call or arithmetic")

    def _constant(self, node: ast.expr) -> Operand:
        value = self.constants.read(node)
        if not _is_operand(value):
            message = f"{self.source.quote(node)} is not a value that a call can take"
            raise self.source.error(node, "bad-program", message)
        return value

    def _is_global(self, node: ast.expr) -> bool:
        parts = dotted_name(node)
        return bool(parts) and parts[0] not in self.variables

    def _attribute(self, node: ast.Attribute) -> Any:
        receiver = self.operand(node.value)
        if node.attr in _TRANSPOSES:
            self.result_kinds = ("tensor",)
            return Call(_TRANSPOSES[node.attr], [receiver])
        if node.attr not in _ATTRIBUTES:
            valid = ", ".join([*_ATTRIBUTES, *_TRANSPOSES])
            message = f"a tensor has no attribute {shorten(node.attr)}; the valid ones are {valid}"
            raise self.source.error(node, "unknown-attribute", message)
        return Compute(_ATTRIBUTES[node.attr], [receiver])

    def _subscript(self, node: ast.Subscript) -> Any:
        sequence = self.value(node.value)
        is_single = not isinstance(node.slice, ast.Slice | ast.Tuple)
        if is_single and isinstance(sequence, Compute) and sequence.operation == "shape":
            return Compute("size", [*sequence.args, self.operand(node.slice)])
        return Compute("item", [self.named(sequence, node.value), self._index(node.slice)])

    def _index(self, node: ast.expr) -> Operand:
        if isinstance(node, ast.Slice):
            return Slice(*(part and self.operand(part) for part in (node.lower, node.upper, node.step)))
        return tuple(map(self._index, node.elts)) if isinstance(node, ast.Tuple) else self.operand(node)

    def _chain(self, node: ast.expr) -> Any:
        # A long sum leans left. Walking down that side in a loop keeps its length off the stack.
        steps = []
        while isinstance(node, ast.BinOp) and type(node.op) in OPERATION_OF_NODE:
            steps.append(node)
            node = node.left
        result = self.value(node)
        for step in reversed(steps):
            operands = [self.named(result, step.left), self.operand(step.right)]
            result = self.compute(OPERATION_OF_NODE[type(step.op)], operands, step)
        return result

    def _reduce(self, operation: str, nodes: Sequence[ast.expr], whole: ast.expr) -> Any:
        result = self.value(nodes[0])
        for node in nodes[1:]:
            result = self.compute(operation, [self.named(result, whole), self.operand(node)], whole)
        return result

    def compute(self, operation: str, operands: list[Operand], node: ast.expr | ast.stmt) -> Any:
        """A literal or one integer expression if the operands allow it, and else a statement's work."""
        as_integers = [
            symbol(each.name) if isinstance(each, Var) and self.kinds[each.name] == "int" else each
            for each in operands
        ]
        with self.source.blaming(node):
            result = fold(operation, as_integers)
        if result is NOT_CONSTANT:
            return Compute(operation, operands)
        atom = as_atom(result) if isinstance(result, Poly) else None
        return Var(atom.name) if atom is not None and atom.name in self.kinds else result

    def _call(self, call: ast.Call) -> Any:
        parts = dotted_name(call.func)
        if len(parts) == 1:
            return self._plain_call(call, parts[0])
        if parts[:1] == ["ops"] or (parts[1:2] == ["ops"] and parts[0] in MODULES):
            return self._operator_call(call, parts[parts.index("ops") + 1 :])
        if parts == ["math", "sqrt"] and len(call.args) == 1 and not call.keywords:
            return self.compute("sqrt", self.operands(call.args), call)
        if parts and parts[0] not in self.variables:
            return (
                self._constant(call) if self.constants.builder_for(call) else self._operator_call(call, parts)
            )
        if isinstance(call.func, ast.Attribute):
            return self._method_call(call, self.operand(call.func.value), call.func.attr)
        raise self.source.expected(call, "a call of an operator or a function")

    def _plain_call(self, call: ast.Call, name: str) -> Any:
        if name in self.context.signatures:
            return self._function_call(call, name)
        if name == "on_device":
            given = self.source.arguments(call, name, ("value", "device", "fixed"), required=2, positional=3)
            fixed = "fixed" in given and self.constants.read_as(given["fixed"], "True or False", bool)
            value, device = self.operand(given["value"]), self.constants.device(given["device"])
            return value if device.is_unknown else OnDevice(value, device, fixed)
        if name == "device_copy":
            given = self.source.arguments(call, name, ("value", "source", "destination"), required=3)
            ends = [self.constants.device(given[end]) for end in ("source", "destination")]
            value = self.operand(given["value"])
            return value if all(end.is_unknown for end in ends) else DeviceCopy(value, *ends)
        if name == "opaque":
            return self._opaque_call(call)
        if name == "if_needed":
            return self._call_if_needed(call)
        if name in ("min", "max") and len(call.args) > 1 and not call.keywords:
            return self._reduce(name, call.args, call)
        if name == "len" and len(call.args) == 1 and not call.keywords:
            return Compute("len", self.operands(call.args))
        if self.constants.builder_for(call):
            return self._constant(call)
        if name in BUILTINS:
            raise self.source.error(call, "bad-program", f"{self.source.quote(call)} cannot be used here")
        advice = did_you_mean(name, [*self.context.signatures, *sorted(BUILTINS)])
        advice = f" (did you mean aten.{name}?)" if overload_names(f"aten::{name}") else advice
        raise self.source.error(call, "unknown-function", f"there is no function {shorten(name)}{advice}")

    def _call_if_needed(self, call: ast.Call) -> Call:
        inner = self.value(self.source.arguments(call, "if_needed", ["call"], required=1)["call"])
        if not isinstance(inner, Call) or inner.operator.partition(".")[0] not in SKIPPABLE:
            raise self.source.expected(call, "a call of aten.contiguous or aten.sum inside if_needed")
        return attrs.evolve(inner, if_needed=True)

    def _function_call(self, call: ast.Call, name: str) -> FunctionCall:
        parameters, defaults = self.context.signatures[name]
        required = len(parameters) - len(defaults)
        given = self.source.arguments(call, name, parameters, required=required, positional=len(parameters))
        values = dict(zip(given, self.operands(list(given.values()))))
        for parameter, default in zip(parameters[required:], defaults):
            if parameter not in values:
                values[parameter] = self._constant(default)
        return FunctionCall(name, [values[parameter] for parameter in parameters])

    def _operator_call(self, call: ast.Call, parts: list[str]) -> Call:
        if len(parts) not in (2, 3) or parts[0] in (*MODULES, "F"):
            raise self.source.expected(call.func, "an operator such as aten.add or aten.add.Tensor")
        return self._checked(call, f"{parts[0]}::{'.'.join(parts[1:])}", self.operands(call.args))

    def _method_call(self, call: ast.Call, receiver: Operand, method: str) -> Any:
        args = self.operands(call.args)
        if not call.keywords and (accessor := _ACCESSORS.get((method, len(args)))):
            return Compute(accessor, [receiver, *args])
        operator = f"aten::{method}"
        are_sizes = len(args) > 1 or (len(args) == 1 and self.kind_of(args[0]) == "int")
        if are_sizes and takes_one_list(self._schemas(operator, call)):
            args = [tuple(args)]
        return self._checked(call, operator, [receiver, *args])

    def _schemas(self, operator: str, call: ast.Call) -> list[Schema]:
        with self.source.blaming(call):
            return schemas_of(operator)

    def _checked(self, call: ast.Call, operator: str, args: list[Operand]) -> Call:
        form = (operator, len(args), *[keyword.arg for keyword in call.keywords])
        if form not in self.context.checked_calls:
            schemas, callee = self._schemas(operator, call), operator.replace("::", ".")
            fitting = fitting_schemas(self.source, call, callee, schemas, len(args))
            self.context.checked_calls[form] = result_kinds(fitting)
        kwargs = {str(keyword.arg): self.operand(keyword.value) for keyword in call.keywords}
        self.result_kinds = self.context.checked_calls[form]
        return Call(operator, args, kwargs)

    def _opaque_call(self, call: ast.Call) -> OpaqueCall:
        if not call.args:
            raise self.source.expected(call, 'opaque("namespace::name", ARGUMENTS, estimate=TYPE)')
        operator = self.constants.read_as(call.args[0], "an operator's name or schema, as a string", str)
        args, keywords = self.operands(call.args[1:]), self.source.keywords(call, "opaque", None)
        estimate = self._estimate(keywords.pop("estimate").value) if "estimate" in keywords else None
        kwargs = {name: self.operand(keyword.value) for name, keyword in keywords.items()}
        result = OpaqueCall(operator, args, kwargs, estimate)
        with self.source.blaming(call):
            schema = opaque_schema(result)
        bare = ast.copy_location(ast.Call(call.func, [], list(keywords.values())), call)
        fitting_schemas(self.source, bare, schema.name, [schema], len(args))
        return result

    def _estimate(self, node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return tuple(map(self._estimate, node.elts))
        base = node.func if isinstance(node, ast.Call) else node
        if isinstance(base, ast.Subscript) and self._is_global(base.value):
            return self.constants.declared_type(node)
        return self.operand(node)


def _is_operand(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_operand, value))
    return not isinstance(value, dict | TensorType | OpenType | Target | VirtualDevice)


def _stem(value: Any) -> str:
    """What to call a value that the text left unnamed."""
    match value:
        case Call(operator):
            return operator.rpartition(":")[2].partition(".")[0].strip("_")
        case FunctionCall(function):
            return function.lstrip("_")
        case Compute(operation):
            return (OPERATIONS[operation].on_tensors or operation).strip("_")
    return {OnDevice: "placed", DeviceCopy: "copy", OpaqueCall: "opaque"}[type(value)]
