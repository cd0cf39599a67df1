"""A program as `.sym` text, which reads back as an equal program."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from symshape.devices import CompilationConfig, Device, Target, VirtualDevice
from symshape.dims import Poly, format_condition, format_expr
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
    OnDevice,
    OpaqueCall,
    OpaqueValue,
    Parameter,
    Program,
    Slice,
    Statement,
    Symbol,
    Var,
    statements_in,
)
from symshape.program.names import SHORT_DTYPE_NAMES
from symshape.program.operations import OPERATIONS
from symshape.program.types import ANY, OpenType, TensorType, Type
from symshape.tensor import strided

_INDENT = "    "
_WIDTH = 100


def format_program(program: Program, *, show_meta: bool = True) -> str:
    """The program's text.

    With `show_meta=False` the metadata table is left out, and devices, targets and attributes are
    written inline and in full. References to constants stay: give the parser `meta=program.meta`.
    """
    return Printer(program, show_meta=show_meta).text()


def quoted(text: str) -> str:
    """A string literal in double quotes, with whatever is not printable escaped."""
    body = repr('"\'' + text)[4:-1]
    return '"' + "\\\\".join(part.replace("\\'", "'") for part in body.split("\\\\")).replace('"', '\\"') + '"'


def _call(callee: str, parts: Iterable[str]) -> str:
    return f"{callee}({', '.join(parts)})"


class Speller:
    """Writes constants, types and devices."""

    def __init__(self, config: CompilationConfig | None = None) -> None:
        self._config = config
        self._devices: dict[VirtualDevice, str] = {}

    def literal(self, value: Any) -> str:
        match value:
            case Var(name):
                return name
            case Poly():
                return format_expr(value)
            case str():
                return quoted(value)
            case Device():
                return f'device("{value}")'
            case tuple():
                return f"[{', '.join(map(self.literal, value))}]"
            case dict():
                return "{" + ", ".join(f"{quoted(k)}: {self.literal(v)}" for k, v in value.items()) + "}"
            case complex():
                return f"complex({value.real}, {value.imag})"
            case MetaRef(key, index):
                return f"meta[{quoted(key)}][{index}]"
            case OpaqueValue(kind):
                return f"opaque_value({quoted(kind)})"
            case TensorType() | OpenType():
                return self.declared_type(value)
            case VirtualDevice():
                return self._virtual_device(value)
            case Target():
                return self._target(value)
        return "..." if value is ... else str(value)

    def keywords(self, values: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.literal(value)}" for name, value in values.items()]

    def declared_type(self, declared: Type) -> str:
        if isinstance(declared, tuple):
            return f"tuple[{', '.join(map(self.declared_type, declared)) or '()'}]"
        device = [] if declared.device.is_unknown else [f"device={self.device(declared.device)}"]
        if isinstance(declared, OpenType):
            return _call(declared.kind, device) if device else declared.kind
        dtype = SHORT_DTYPE_NAMES.get(declared.dtype, declared.dtype.name)
        text = f"{dtype}[{', '.join(map(format_expr, declared.sizes)) or '()'}]"
        options = {
            "strides": declared.strides,
            "offset": declared.offset or None,
            "layout": None if declared.layout is strided else declared.layout,
            "storage": declared.storage,
            "storage_nbytes": declared.storage_nbytes,
            "python_policy": declared.python_policy.spelling if declared.python_policy else None,
            "custom_policy": declared.custom_policy.spelling if declared.custom_policy else None,
        }
        parts = [*self.keywords(_given(options) | declared.overrides), *device]
        return _call(text, parts) if parts else text

    def device(self, device: VirtualDevice) -> str:
        """A string where that is enough to say which device it is."""
        if device not in self._devices:
            self._devices[device] = self._short_device(device) or self._virtual_device(device)
        return self._devices[device]

    def _short_device(self, device: VirtualDevice) -> str | None:
        if device.type is None or (self._config and device.type not in self._config.target_map):
            return None
        for short in (VirtualDevice(device.type), VirtualDevice(device.type, device.index)):
            if device == short or (self._config and device == self._config.canonical(short)):
                return f'"{Device(device.type, short.index)}"'
        return None

    def _virtual_device(self, device: VirtualDevice) -> str:
        fields = {"index": device.index, "target": device.target, "memory_scope": device.memory_scope}
        kind = [] if device.type is None else [quoted(device.type)]
        return _call("virtual_device", [*kind, *self.keywords(_given(fields))])

    def _target(self, target: Target, *, with_host: bool = True) -> str:
        fields = {
            "device_type": None if target.has_built_in_kind else target.device_type,
            "external": target.external or None,
            "tag": target.tag or None,
            "keys": target.keys or None,
            "attributes": dict(target.attributes) or None,
            "host": target.host if with_host else None,
        }
        return _call("target", [quoted(target.kind), *self.keywords(_given(fields))])

    def configuration(self, config: CompilationConfig) -> str:
        targets = ", ".join(self._target(target, with_host=False) for target in config.targets)
        default = quoted(str(config.default_device.physical))
        return f"compilation_config([{targets}], host={self._target(config.host)}, default={default})"


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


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
        super().__init__(program.config if show_meta else None)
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
        yield "meta = {"
        for key, entries in self._table.items():
            yield f"{_INDENT}{quoted(key)}: ["
            for index, entry in enumerate(entries):
                text = self.literal(entry)
                if isinstance(entry, VirtualDevice | Target | dict):
                    self._references.setdefault(text, MetaRef(key, index))
                yield f"{_INDENT * 2}{text},"
            yield f"{_INDENT}],"
        yield "}"
        self._devices.clear()
        self._refers_to_table = True

    _refers_to_table = False

    def _from_table(self, text: str) -> str | None:
        reference = self._references.get(text) if self._refers_to_table else None
        return reference and self.literal(reference)

    def _short_device(self, device: VirtualDevice) -> str | None:
        return self._from_table(self.literal(device)) or super()._short_device(device)

    def _symbol(self, symbol: Symbol) -> str:
        if symbol.name in self._bindings:
            return f"{symbol.name} = {self._bindings[symbol.name]}"
        if symbol.is_nested:
            return f"{symbol.name} = nested_int()"
        lowest = {} if symbol.min == 0 else {"min": symbol.min}
        options = lowest | _given({"max": symbol.max, "hint": symbol.hint})
        return f"{symbol.name} = {_call('symbol', self.keywords(options))}"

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
            yield _call("@attributes", attributes)
        yield from self._signature(function)
        yield from self._block(function.body, _INDENT)
        result = "" if function.result is None else " " + self._outermost(function.result)
        yield self._commented(f"{_INDENT}return{result}", function)

    def _signature(self, function: Function) -> list[str]:
        parameters = [each.name + self._annotation(": ", each.type) for each in function.parameters]
        ending = self._annotation(" -> ", function.result_type) + ":"
        line = _call(f"def {function.name}", parameters) + ending
        if len(line) <= _WIDTH and not any(map(self._comment, function.parameters)):
            return [line]
        lines = [self._commented(f"{_INDENT}{text},", each) for text, each in zip(parameters, function.parameters)]
        return [f"def {function.name}(", *lines, f"){ending}"]

    def _annotation(self, separator: str, declared: Type) -> str:
        return "" if declared is ANY or declared == ANY else separator + self.declared_type(declared)

    def _block(self, body: Iterable[Statement], indent: str) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Label):
                label = _call("label", [quoted(statement.name), *self.keywords(statement.attributes)])
                yield f"{indent}with {label}:"
                yield from self._block(statement.body, indent + _INDENT)
                if not statement.body:
                    yield f"{indent}{_INDENT}pass"
            elif isinstance(statement, Check):
                yield indent + self._check(statement)
            else:
                yield self._commented(indent + self._assignment(statement), statement)

    def _check(self, check: Check) -> str:
        condition = check.condition
        text = condition.name if isinstance(condition, Var) else format_condition(condition)
        return _call("check", [text, quoted(check.message)] if check.message else [text])

    def _assignment(self, statement: Assign) -> str:
        value, target = self.expression(statement.value), statement.target
        if target is None:
            return value
        names = target if isinstance(target, str) else ", ".join(target) + "," * (len(target) == 1)
        return f"{names}{self._annotation(': ', statement.annotation)} = {value}"

    def expression(self, value: Any) -> str:
        match value:
            case Call(operator, args, kwargs):
                prefix = "ops." if operator.partition("::")[0] in self._variables else ""
                callee = prefix + operator.replace("::", ".")
                return _call(callee, [*map(self.literal, args), *self.keywords(kwargs)])
            case OpaqueCall(operator, args, kwargs, estimate):
                keywords = self.keywords(kwargs | _given({"estimate": estimate}))
                return _call("opaque", [quoted(operator), *map(self.literal, args), *keywords])
            case FunctionCall(function, args):
                return _call(function, map(self.literal, args))
            case Compute("item", (sequence, index)):
                return f"{self._grouped(sequence)}[{self._index(index)}]"
            case Compute("size" | "stride" as operation, (tensor, dim)):
                return OPERATIONS[operation].template.format(self._grouped(tensor), self.literal(dim))
            case Compute(operation, args):
                return OPERATIONS[operation].template.format(*map(self._grouped, args))
            case OnDevice(operand, device, fixed):
                return _call("on_device", [self.literal(operand), self.device(device), *["fixed=True"] * fixed])
            case DeviceCopy(operand, source, destination):
                return _call("device_copy", [self.literal(operand), self.device(source), self.device(destination)])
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
            parts = ["" if part is None else self.literal(part) for part in (index.start, index.stop, index.step)]
            return ":".join(parts).removesuffix(":" * (index.step is None))
        if type(index) is tuple and index:
            items = [self.literal(each) if type(each) is tuple else self._index(each) for each in index]
            return ", ".join(items) + "," * (len(index) == 1)
        return self.literal(index)
