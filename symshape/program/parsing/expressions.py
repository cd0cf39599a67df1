"""Read the expressions of a function. Each call inside another becomes a statement of its own."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from symshape.api import SPELLINGS
from symshape.base import shorten
from symshape.devices import Target, VirtualDevice
from symshape.dims import Poly
from symshape.dims.expr import as_atom, symbol
from symshape.program.ir import (
    Assign,
    Call,
    Compute,
    DeviceCopy,
    FunctionCall,
    MetaRef,
    OnDevice,
    OpaqueCall,
    Operand,
    Origin,
    Slice,
    Statement,
    Var,
)
from symshape.program.names import TORCH_NAMES, Names
from symshape.program.operations import OPERATIONS, Kind
from symshape.program.parsing.constants import Constants
from symshape.program.parsing.folding import NOT_CONSTANT, OPERATION_OF_NODE, fold
from symshape.program.parsing.source import dotted_name
from symshape.program.types import ANY, OpenType, TensorType, Type

_NEEDS_A_NAME = (Call, OpaqueCall, FunctionCall, Compute, OnDevice, DeviceCopy)
_ATTRIBUTES = {"shape": "shape", "ndim": "dim", "dtype": "dtype", "device": "device"}
_VIEWS = {
    name.removeprefix("Tensor."): each.operator
    for name, each in SPELLINGS.items()
    if each.form == "attribute"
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


class Expressions(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.constants = context.constants
        self.source = context.constants.source
        self.names = Names(reserved=self.constants.symbols)
        self.variables: dict[str, Var] = {}
        """What each name of the text stands for at this point."""
        self.constants.variables = self.variables
        self.kinds: dict[str, Kind] = {}
        self.block: list[Statement] = []
        self.origin: Origin | None = None
        """Of the innermost `with source(...)`."""
        self.result_kinds: tuple[Kind, ...] = ()
        """Of the operator call that was read last."""

    def emit(self, target: Any, value: Any, node: ast.expr | ast.stmt, annotation: Type = ANY) -> None:
        self.block.append(Assign(target, value, annotation, self.source.position(node), self.origin))

    def operand(self, node: ast.expr) -> Operand:
        return self.named(self.value(node), node)

    def operands(self, nodes: Sequence[ast.expr]) -> list[Operand]:
        operands = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                operands.append(self.operand(node))
            elif type(items := self.operand(node.value)) is tuple:
                operands += items
            else:
                raise self.source.expected(node, "one value; only sizes and lists of tensors can be spread")
        return operands

    def joined(self, nodes: Sequence[ast.expr]) -> Any:
        """The list of these items. A starred one gives its own, which may be known only when it runs."""
        result: Any = ()
        for is_starred, run in groupby(nodes, lambda node: isinstance(node, ast.Starred)):
            items = list(run)
            if not is_starred and len(items) == len(nodes):
                return tuple(self.operands(items))
            for node in items if is_starred else [ast.copy_location(ast.List(items), items[0])]:
                part = node.value if isinstance(node, ast.Starred) else node
                result = self.compute("+", [self.named(result, node), self.operand(part)], node)
        return result

    def named(self, value: Any, node: ast.expr) -> Operand:
        """The value as an operand, bound to a new name first if it is a call."""
        if not isinstance(value, _NEEDS_A_NAME):
            return value
        name = self.names.fresh(f"_{_stem(value)}")
        self.kinds[name] = self.kind_of(value)
        self.emit(name, value, node)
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
                return self.constants.named(node)
            case ast.Call():
                return self.call(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self.joined(items)
            case ast.Attribute(value=ast.Call(func=info, args=[dtype], keywords=[])) if limit := self._limit(
                info, node.attr
            ):
                return Compute(limit, [self.operand(dtype)])
            case ast.Attribute() if not self.is_global(node):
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
                return self.constant(node)
        raise self.source.expected(node, "a name, a literal, a list, a call or arithmetic")

    def constant(self, node: ast.expr) -> Operand:
        value = self.constants.read(node)
        if not _is_operand(value):
            message = f"{self.source.quote(node)} is not a value that a call can take"
            raise self.source.error(node, "bad-program", message)
        return value

    def is_global(self, node: ast.expr) -> bool:
        parts = dotted_name(node)
        return bool(parts) and not (
            parts[0] in self.variables or type(self.constants.names.get(parts[0])) is MetaRef
        )

    def receiver(self, node: ast.expr) -> Operand:
        operand = self.operand(node)
        if not isinstance(operand, Var | MetaRef):
            raise self.source.expected(node, "a tensor")
        return operand

    def _limit(self, info: ast.expr, field: str) -> str | None:
        """The operation, if this is one such as `torch.finfo(x.dtype).min`."""
        match dotted_name(info):
            case [module, name] if TORCH_NAMES.get(module) == "torch" and f"{name}.{field}" in OPERATIONS:
                return f"{name}.{field}" if self.is_global(info) else None
        return None

    def _attribute(self, node: ast.Attribute) -> Any:
        receiver = self.receiver(node.value)
        fields = self.kind_of(receiver)
        if isinstance(fields, tuple):
            return self._field(node, receiver, fields)
        if node.attr in _VIEWS:
            self.result_kinds = ("tensor",)
            return Call(f"aten::{_VIEWS[node.attr]}", [receiver])
        if node.attr not in _ATTRIBUTES:
            valid = ", ".join([*_ATTRIBUTES, *_VIEWS])
            message = f"a tensor has no attribute {shorten(node.attr)}; the valid ones are {valid}"
            if node.attr in ("values", "indices"):
                message += ", and one of several results is picked by [0] or [1]"
            raise self.source.error(node, "unknown-attribute", message)
        return Compute(_ATTRIBUTES[node.attr], [receiver])

    def _field(self, node: ast.Attribute, results: Operand, fields: tuple[str, ...]) -> Var:
        """By unpacking, which unlike an index fails if the overload turns out to give one tensor."""
        if node.attr not in fields:
            message = f"the result has no field {shorten(node.attr)}; the valid ones are {', '.join(fields)}"
            raise self.source.error(node, "unknown-attribute", message)
        names = [self.names.fresh(f"_{field}") for field in fields]
        self.kinds.update(dict.fromkeys(names, "tensor"))
        self.emit(tuple(names), results, node)
        return Var(names[fields.index(node.attr)])

    def _subscript(self, node: ast.Subscript) -> Any:
        sequence = self.value(node.value)
        is_single = not isinstance(node.slice, ast.Slice | ast.Tuple)
        if is_single and isinstance(sequence, Compute) and sequence.operation == "shape":
            return Compute("size", [*sequence.args, self.operand(node.slice)])
        return Compute("item", self.subscripted(sequence, node))

    def subscripted(self, sequence: Any, node: ast.Subscript) -> list[Operand]:
        """What is indexed, and the index."""
        sequence, index = self.named(sequence, node.value), self._index(node.slice)
        if not isinstance(sequence, Var | MetaRef) and type(sequence) is not tuple:
            raise self.source.expected(node, "a tensor or a list to be indexed")
        is_list = not isinstance(node.slice, ast.Tuple) and type(index) is tuple  # x[[0, 1]] is not x[0, 1]
        return [sequence, (index,) if is_list else index]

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
        self.constants.charge(result, node)
        atom = as_atom(result) if isinstance(result, Poly) else None
        return Var(atom.name) if atom is not None and atom.name in self.kinds else result

    @abstractmethod
    def call(self, call: ast.Call) -> Any: ...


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
            name = OPERATIONS[operation].on_tensors or OPERATIONS[operation].function or operation
            return name.rpartition(".")[2].strip("_")
    return {OnDevice: "placed", DeviceCopy: "copy", OpaqueCall: "opaque"}[type(value)]
