"""Read the statements of a function's body."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from symshape.base import LimitError
from symshape.dims import Condition, Expr, conditions
from symshape.dims.expr import symbol
from symshape.program.ir import (
    ROLES,
    Call,
    Check,
    Compute,
    DeviceCopy,
    FunctionCall,
    Label,
    Note,
    OnDevice,
    OpaqueCall,
    Operand,
    Origin,
    Var,
)
from symshape.program.operations import OPERATIONS, Kind
from symshape.program.parsing.calls import Calls
from symshape.program.parsing.expressions import Context
from symshape.program.parsing.folding import OPERATION_OF_NODE
from symshape.program.parsing.source import dotted_name, is_docstring
from symshape.program.types import ANY, OpenType, Type

MAX_LABEL_DEPTH = 96

_LABELS = ("label", "record_function", "unobserved")
_KERNEL_LIST = re.compile(r"default|((math|flash|efficient|cudnn)(, *|$))*")
_NOTES = {
    "mark": ("tensor", "role", "name"),
    "resize_storage": ("tensor", "nbytes"),
    "assume": ("text",),
    "attention_kernels": ("names",),
}
_RELATIONS: dict[str, Callable[[Expr, Expr], Condition]] = {
    "==": conditions.equal,
    "!=": conditions.unequal,
    ">=": conditions.at_least,
    ">": conditions.greater,
    "<=": lambda a, b: conditions.at_least(b, a),
    "<": lambda a, b: conditions.greater(b, a),
}
_NO_CONTROL_FLOW = "a program has no branches or loops: write out each call"


class Statements(Calls):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._label_depth = 0
        self.result: Operand = None
        self.returned_by: ast.Return | None = None

    def bind(self, written: str, kind: Kind) -> str:
        name = self.names.fresh(written)
        self.variables[written], self.kinds[name] = Var(name), kind
        return name

    def statements(self, nodes: Sequence[ast.stmt]) -> None:
        for node in self.source.statements(nodes):
            if self.returned_by is not None:
                raise self.source.error(node, "bad-program", "this would never run: it follows the return")
            with self.source.blaming(node):
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[target], value=value):
                self._assign(target, self.value(value), value)
            case ast.AnnAssign(target=ast.Name() as target, annotation=annotation, value=ast.expr() as value):
                self._assign(target, self.value(value), value, self.constants.declared_type(annotation))
            case ast.AugAssign(target=ast.Name() as target, op=op) if type(op) in OPERATION_OF_NODE:
                self._assign(target, self._augmented(self.operand(target), node), node)
            case ast.AugAssign(target=ast.Subscript() as target, op=op) if type(op) in OPERATION_OF_NODE:
                place = self.subscripted(self.receiver(target.value), target)
                changed = self._augmented(self.named(Compute("item", place), target), node)
                self._set_item(place, self.named(changed, target), target)
            case ast.Expr(value=ast.Call(func=ast.Name(id="check")) as call):
                given = self.source.arguments(
                    call, "check", ("condition", "message"), required=1, positional=2
                )
                self._check(given["condition"], given.get("message"), node)
            case ast.Assert(test=test, msg=message):
                self._check(test, message, node)
            case ast.Delete(targets=targets) if all(isinstance(each, ast.Name) for each in targets):
                self.emit(None, Note("del", self.operands(targets)), node)
                for name in targets:
                    self.variables.pop(dotted_name(name)[0], None)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name)) as call) if (
                name in _NOTES and name not in self.context.signatures
            ):
                self.emit(None, self._read_note(name, call), node)
            case ast.Expr(value=ast.Call() as call):
                self._bare_call(call)
            case ast.With(items=[ast.withitem(ast.Call(func=ast.Name(id="source")) as call, None)]):
                self._with_origin(call, node.body)
            case ast.With(items=items, body=body):
                self._labelled(items, body)
            case ast.Return(value=value):
                self.result = None if value is None else self.operand(value)
                self.returned_by = node
            case ast.If() | ast.For() | ast.While():
                raise self.source.error(node, "bad-program", _NO_CONTROL_FLOW)
            case _ if _says_nothing(node):
                pass
            case _:
                raise self.source.expected(node, "an assignment, a call, a check, a label or return")

    def _assign(
        self, target: ast.expr, value: Any, node: ast.expr | ast.stmt, annotation: Type = ANY
    ) -> None:
        if isinstance(target, ast.Name):
            is_bare = annotation is ANY or annotation == ANY
            kind = self.kind_of(value) if is_bare else kind_of_type(annotation)
            self.emit(self.bind(target.id, kind), value, node, annotation)
            return
        if isinstance(target, ast.Subscript):
            source = self.named(value, target)
            self._set_item(self.subscripted(self.receiver(target.value), target), source, target)
            return
        if not isinstance(target, ast.Tuple | ast.List) or not target.elts:
            raise self.source.expected(target, "a name or a tuple of names")
        fields = target.elts
        kind = "int" if self.kind_of(value) == "ints" else "other"
        names = [self.bind(field.id if isinstance(field, ast.Name) else "_fields", kind) for field in fields]
        self.emit(tuple(names), value, node)
        for field, name in zip(fields, names):
            if not isinstance(field, ast.Name):
                self._assign(field, Var(name), field)

    def _set_item(self, place: list[Operand], value: Operand, node: ast.expr) -> None:
        self.emit(None, Compute("set_item", [*place, value]), node)

    def _read_note(self, kind: Any, call: ast.Call) -> Note:
        names = _NOTES[kind]
        given = self.source.arguments(call, kind, names, required=len(names), positional=len(names))
        args = [
            self.operand(given[name])
            if name in ("tensor", "nbytes")
            else self.constants.read_as(given[name], "a string", str)
            for name in names
        ]
        if kind == "mark" and args[1] not in ROLES:
            raise self.source.expected(given["role"], f"one of {', '.join(ROLES)}")
        if kind == "attention_kernels" and not _KERNEL_LIST.fullmatch(str(args[0])):
            raise self.source.expected(given["names"], "default, or some of math, flash, efficient, cudnn")
        return Note(kind, args)

    def _bare_call(self, call: ast.Call) -> None:
        value = self.value(call)
        calls_operators = isinstance(value, Compute) and OPERATIONS[value.operation].kind == "tensor"
        if calls_operators or isinstance(value, Call | OpaqueCall | FunctionCall | OnDevice | DeviceCopy):
            self.emit(None, value, call)
        elif not isinstance(value, Var):  # a hint of the unknown device leaves just its operand
            raise self.source.error(
                call, "bad-program", f"{self.source.quote(call)} has no effect; assign it"
            )

    def _augmented(self, target: Operand, node: ast.AugAssign) -> Any:
        """`n += 1` makes a new number, and `x += y` writes to a tensor."""
        operation = OPERATION_OF_NODE[type(node.op)]
        operands = [target, self.operand(node.value)]
        if self.kind_of(operands[0]) in ("int", "ints", "number") or operation == "@":
            return self.compute(operation, operands, node)
        operator = str(OPERATIONS[operation].on_tensors)
        self.result_kinds = ("tensor",)
        return Call(
            f"aten::__i{operator[2:]}" if operator.startswith("__") else f"aten::{operator}_", operands
        )

    def _check(self, test: ast.expr, message: ast.expr | None, node: ast.stmt) -> None:
        text = "" if message is None else self.constants.read_as(message, "a string", str)
        for part in self._conjuncts(test):
            self.block.append(Check(part, text, self.source.position(node), self.origin))

    def _conjuncts(self, node: ast.expr) -> list[Condition | Var]:
        """One condition if it is all about integers, and else a variable for each part that is not."""
        match node:
            case ast.BoolOp(op=ast.And(), values=values):
                parts = [part for value in values for part in self._conjuncts(value)]
            case ast.BoolOp(values=values):
                return [conditions.any_of(map(self._integer_condition, values))]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                match self._conjuncts(operand):
                    case [Var() as variable]:
                        return [self.named(self.compute("not", [variable], node), node)]
                    case negated:
                        return [conditions.negate(self._only_condition(negated, operand))]
            case ast.Compare(ops=ops) if all(type(op) in OPERATION_OF_NODE for op in ops):
                operands = self.operands([node.left, *node.comparators])
                parts = [
                    self._relation(OPERATION_OF_NODE[type(op)], a, b, node)
                    for op, a, b in zip(ops, operands, operands[1:])
                ]
            case _:
                value = self.operand(node)
                if not isinstance(value, Var | bool):
                    raise self.source.expected(node, "a condition such as B % 4 == 0")
                return [value]
        variables = [part for part in parts if isinstance(part, Var)]
        others = [part for part in parts if not isinstance(part, Var)]
        return [conditions.all_of(others), *variables] if others else [*variables]

    def _integer_condition(self, node: ast.expr) -> Condition:
        return self._only_condition(self._conjuncts(node), node)

    def _only_condition(self, parts: list[Condition | Var], node: ast.expr) -> Condition:
        if len(parts) > 1 or isinstance(parts[0], Var):
            raise self.source.expected(node, "comparisons of integers here")
        return parts[0]

    def _relation(self, operation: str, a: Operand, b: Operand, node: ast.expr) -> Condition | Var:
        if self.kind_of(a) == self.kind_of(b) == "int":
            sides: list[Expr] = [symbol(each.name) if isinstance(each, Var) else each for each in (a, b)]
            return _RELATIONS[operation](*sides)
        result: bool | Var = self.named(self.compute(operation, [a, b], node), node)
        return result

    def _with_origin(self, call: ast.Call, body: Sequence[ast.stmt]) -> None:
        given = self.source.arguments(call, "source", ("place", "module"), required=1)
        texts = {name: self.constants.read_as(node, "a string", str) for name, node in given.items()}
        outer, self.origin = self.origin, _origin(texts["place"], texts.get("module", ""))
        self.statements(body)
        self.origin = outer

    def _labelled(self, items: Sequence[ast.withitem], body: Sequence[ast.stmt]) -> None:
        call = items[0].context_expr
        is_label = isinstance(call, ast.Call) and "".join(dotted_name(call.func)[-1:]) in _LABELS
        if not isinstance(call, ast.Call) or not is_label or len(call.args) != 1 or items[0].optional_vars:
            raise self.source.expected(call, 'label("name")')
        name = self.constants.read_as(call.args[0], "a string", str)
        keywords = self.source.keywords(call, "label", None)
        inputs, outputs = self._label_values(keywords.pop("inputs", None)), keywords.pop("outputs", None)
        attributes: dict[str, Any] = {
            key: self.constants.read_as(keyword.value, "an integer or a string", int, str)
            for key, keyword in keywords.items()
        }
        outer, self.block = self.block, []
        self._label_depth += 1
        if self._label_depth > MAX_LABEL_DEPTH:
            raise LimitError(
                f"labels are nested more than {MAX_LABEL_DEPTH} deep", self.source.position(call)
            )
        if items[1:]:
            self._labelled(items[1:], body)
        else:
            self.statements(body)
        self._label_depth -= 1
        results, is_observed = self._label_values(outputs), dotted_name(call.func)[-1] != "unobserved"
        where = self.source.position(call)
        outer.append(Label(name, self.block, attributes, where, inputs, results, is_observed))
        self.block = outer

    def _label_values(self, keyword: ast.keyword | None) -> list[Operand]:
        if keyword is None:
            return []
        if not isinstance(keyword.value, ast.List | ast.Tuple):
            raise self.source.expected(keyword.value, "a list")
        return self.operands(keyword.value.elts)


@lru_cache(1024)
def _origin(text: str, module: str) -> Origin:
    place = re.fullmatch(r"(.*?)(?::([0-9]{1,9}))?", text, re.DOTALL)
    assert place is not None
    return Origin(place[1], int(place[2]) if place[2] else None, module)


def _says_nothing(node: ast.stmt) -> bool:
    is_ellipsis = isinstance(node, ast.Expr) and getattr(node.value, "value", None) is ...
    return isinstance(node, ast.Pass) or is_docstring(node) or is_ellipsis


def kind_of_type(declared: Type) -> Kind:
    kinds: dict[str, Kind] = {"int": "int", "float": "number"}
    return kinds.get(declared.kind, "other") if isinstance(declared, OpenType) else "other"
