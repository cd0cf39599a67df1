"""A program as `.sym` text, which reads back as an equal program."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from symshape.devices import Target, VirtualDevice
from symshape.dims import Poly, format_condition
from symshape.program.ir import (
    Assign,
    Call,
    Check,
    Compute,
    DeviceCopy,
    Function,
    FunctionCall,
    Label,
    MetaRef,
    Note,
    OnDevice,
    OpaqueCall,
    Origin,
    Parameter,
    Program,
    Slice,
    Statement,
    Symbol,
    Var,
    statements_in,
)
from symshape.program.names import escaped
from symshape.program.operations import OPERATIONS
from symshape.program.spelling import Speller, call_text, given, quoted
from symshape.program.types import ANY, Type

_INDENT = "    "
_WIDTH = 100


def format_program(program: Program, *, show_meta: bool = True) -> str:
    """The program's text.

    With `show_meta=False` the metadata table is left out, and devices, targets and attributes are
    written inline and in full. References to constants stay: give the parser `meta=program.meta`.
    """
    return Printer(program, show_meta=show_meta).text()


class Printer(Speller):
    """`comment` gives the text to put after a parameter, a statement or a function's `return`."""

    def __init__(
        self,
        program: Program,
        *,
        show_meta: bool = True,
        comment: Callable[[Parameter | Assign | Function], str] = lambda _: "",
        bindings: Mapping[str, int] | None = None,
    ) -> None:
        self._program = program
        self._comment = comment
        self._bindings = bindings or {}
        self._table = program.meta if show_meta else {}
        self._references: dict[str, MetaRef] = {}
        self._variables: set[str] = set()

    def text(self) -> str:
        program = self._program
        header = [self._symbol(symbol) for symbol in program.symbols]
        if program.config is not None:
            header.append(f"config = {self.configuration(program.config)}")
        if self._table:
            header += self._table_lines()
        blocks = [header] if header else []
        blocks += [list(self._function(function)) for function in program.functions]
        return "\n\n\n".join("\n".join(block) for block in blocks) + "\n"

    def _table_lines(self) -> Iterator[str]:
        references: dict[str, MetaRef] = {}
        yield "meta = {"
        for key, entries in self._table.items():
            yield f"{_INDENT}{quoted(key)}: ["
            for index, entry in enumerate(entries):
                text = self.literal(entry)
                if isinstance(entry, VirtualDevice | Target | dict):
                    references.setdefault(text, MetaRef(key, index))
                yield f"{_INDENT * 2}{text},"
            yield f"{_INDENT}],"
        yield "}"
        self._references = references

    def _from_table(self, text: str) -> str | None:
        reference = self._references.get(text)
        return None if reference is None else self.literal(reference)

    def device(self, device: VirtualDevice) -> str:
        reference = self._from_table(self.literal(device)) if self._references else None
        return reference or super().device(device)

    def _symbol(self, symbol: Symbol) -> str:
        if symbol.name in self._bindings:
            return f"{symbol.name} = {self._bindings[symbol.name]}"
        if symbol.is_nested:
            return f"{symbol.name} = nested_int()"
        lowest = {} if symbol.min == 0 else {"min": symbol.min}
        options = lowest | given({"max": symbol.max, "hint": symbol.hint})
        return f"{symbol.name} = {call_text('symbol', self.keywords(options))}"

    def _commented(self, line: str, subject: Parameter | Assign | Function) -> str:
        comment = self._comment(subject)
        return f"{line}  # {comment}" if comment else line

    def _function(self, function: Function) -> Iterator[str]:
        self._variables = {parameter.name for parameter in function.parameters}
        for statement in statements_in(function.body):
            self._variables.update(statement.names if isinstance(statement, Assign) else ())
        texts = {name: self.literal(value) for name, value in function.attributes.items()}
        attributes = [f"{name}={self._from_table(text) or text}" for name, text in texts.items()]
        if not function.result_device.is_unknown:
            attributes.insert(0, f"result_device={self.device(function.result_device)}")
        if attributes:
            yield call_text("@attributes", attributes)
        yield from self._signature(function)
        yield from self._block(function.body, _INDENT)
        result = "" if function.result is None else " " + self._outermost(function.result)
        yield self._commented(f"{_INDENT}return{result}", function)

    def _signature(self, function: Function) -> list[str]:
        parameters = [each.name + self._annotation(": ", each.type) for each in function.parameters]
        ending = self._annotation(" -> ", function.result_type) + ":"
        line = call_text(f"def {function.name}", parameters) + ending
        if len(line) <= _WIDTH and not any(map(self._comment, function.parameters)):
            return [line]
        lines = [
            self._commented(f"{_INDENT}{text},", each) for text, each in zip(parameters, function.parameters)
        ]
        return [f"def {function.name}(", *lines, f"){ending}"]

    def _annotation(self, separator: str, declared: Type) -> str:
        return "" if declared is ANY or declared == ANY else separator + self.declared_type(declared)

    def _block(self, body: Iterable[Statement], indent: str, outer: Origin | None = None) -> Iterator[str]:
        for origin, run in groupby(body, _origin_of):
            if origin is None or origin == outer:
                yield from self._statements(run, indent, outer)
                continue
            module = self.keywords(given({"module": origin.module or None}))
            yield f"{indent}with {call_text('source', [quoted(str(origin)), *module])}:"
            yield from self._statements(run, indent + _INDENT, origin)

    def _statements(self, body: Iterable[Statement], indent: str, origin: Origin | None) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Label):
                yield f"{indent}with {self._label(statement)}:"
                yield from self._block(statement.body, indent + _INDENT, origin)
                if not statement.body:
                    yield f"{indent}{_INDENT}pass"
            elif isinstance(statement, Check):
                yield indent + self._check(statement)
            else:
                yield self._commented(indent + self._assignment(statement), statement)

    def _label(self, label: Label) -> str:
        values = given({"inputs": label.inputs or None, "outputs": label.outputs or None})
        keywords = self.keywords(values | label.attributes)
        return call_text("label" if label.is_observed else "unobserved", [quoted(label.name), *keywords])

    def _check(self, check: Check) -> str:
        condition = check.condition
        text = condition.name if isinstance(condition, Var) else format_condition(condition)
        return call_text("check", [text, quoted(check.message)] if check.message else [text])

    def _assignment(self, statement: Assign) -> str:
        value, target = self.expression(statement.value), statement.target
        if target is None:
            return value
        names = target if isinstance(target, str) else ", ".join(target) + "," * (len(target) == 1)
        return f"{names}{self._annotation(': ', statement.annotation)} = {value}"

    def expression(self, value: Any) -> str:
        match value:
            case Call(operator, args, kwargs, if_needed):
                prefix = "ops." if operator.partition("::")[0] in self._variables else ""
                callee = prefix + ".".join(map(escaped, operator.replace("::", ".").split(".")))
                kwargs = {escaped(name): operand for name, operand in kwargs.items()}
                text = call_text(callee, [*map(self.literal, args), *self.keywords(kwargs)])
                return f"if_needed({text})" if if_needed else text
            case OpaqueCall(operator, args, kwargs, estimate, flops, nbytes):
                estimates = {"estimate": estimate, "estimated_flops": flops, "estimated_bytes": nbytes}
                keywords = self.keywords(kwargs | given(estimates))
                return call_text("opaque", [quoted(operator), *map(self.literal, args), *keywords])
            case Note("del", args):
                return f"del {', '.join(map(self.literal, args))}"
            case FunctionCall(function, args) | Note(function, args):
                return call_text(function, map(self.literal, args))
            case Compute("item", (sequence, index)):
                return f"{self._grouped(sequence)}[{self._index(index)}]"
            case Compute("set_item", (tensor, index, source)):
                return f"{self._grouped(tensor)}[{self._index(index)}] = {self.literal(source)}"
            case Compute(operation, args) if OPERATIONS[operation].function:
                return operation.format(*map(self.literal, args))
            case Compute("size" | "stride" as operation, (tensor, dim)):
                return OPERATIONS[operation].template.format(self._grouped(tensor), self.literal(dim))
            case Compute(operation, args):
                return OPERATIONS[operation].template.format(*map(self._grouped, args))
            case OnDevice(operand, device, fixed):
                return call_text(
                    "on_device", [self.literal(operand), self.device(device), *["fixed=True"] * fixed]
                )
            case DeviceCopy(operand, source, destination):
                return call_text(
                    "device_copy", [self.literal(operand), self.device(source), self.device(destination)]
                )
        return self._outermost(value)

    def _outermost(self, operand: Any) -> str:
        if type(operand) is tuple and len(operand) > 1 and any(isinstance(each, Var) for each in operand):
            return ", ".join(map(self.literal, operand))
        return self.literal(operand)

    def _grouped(self, operand: Any) -> str:
        text = self.literal(operand)
        needs_parentheses = (isinstance(operand, Poly) and not text.isidentifier()) or text.startswith("-")
        return f"({text})" if needs_parentheses else text

    def _index(self, index: Any) -> str:
        if isinstance(index, Slice):
            parts = [
                "" if part is None else self.literal(part) for part in (index.start, index.stop, index.step)
            ]
            return ":".join(parts).removesuffix(":" * (index.step is None))
        if type(index) is tuple:
            items = [self.literal(each) if type(each) is tuple else self._index(each) for each in index]
            return ", ".join(items) + "," * (len(index) == 1) or "()"
        return self.literal(index)


def _origin_of(statement: Statement) -> Origin | None:
    """For a label, the one origin of all that it holds, if there is one."""
    origins = {each.origin for each in statements_in([statement])}
    return origins.pop() if len(origins) == 1 else None
