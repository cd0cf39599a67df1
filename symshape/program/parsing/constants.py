"""Read what is known before a program runs: literals, sizes, types, devices and table entries."""

import ast
import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar, cast

from symshape.base import InputError, LimitError, did_you_mean, plural, shorten
from symshape.devices import CompilationConfig, Device, Target, VirtualDevice, device
from symshape.dims import Expr, Poly
from symshape.program.ir import MetaRef, OpaqueValue, Symbol
from symshape.program.names import CONSTANTS, DTYPES, MODULES
from symshape.program.parsing.folding import NOT_CONSTANT, OPERATION_OF_NODE, fold
from symshape.program.parsing.source import Located, Source, dotted_name
from symshape.program.spelling import Speller
from symshape.program.structure import require_bounded
from symshape.program.types import OVERRIDES, OpenType, TensorType, Type
from symshape.tensor import MAX_RANK, DType, Layout, SizesStridesPolicy

Value = TypeVar("Value")

MAX_EXPANSION = 8_000_000

_OPEN_TYPES: dict[str, Any] = {
    **{kind: kind for kind in ("Any", "Tensor", "int", "float", "bool")},
    **dict.fromkeys(("tuple", "list"), "Any"),
    "SymInt": "int",
}
_TYPE_OPTIONS = (
    *("strides", "offset", "device", "layout", "storage", "storage_nbytes", "python_policy", "custom_policy"),
    *OVERRIDES,
)
_TARGET_FIELDS = ("kind", "device_type", "external", "tag", "keys", "attributes", "host")


class Constants:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.names: dict[str, Any] = {}
        """Symbols, and the names that the top level has bound."""
        self.symbols: dict[str, Symbol] = {}
        self.table: dict[str, tuple[Any, ...]] = {}
        self.config: CompilationConfig | None = None
        self.variables: Collection[str] = ()
        """Those of the function that is being read, for the wording of errors."""
        self.has_used_table = False
        self._expansion = 0

    def read(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value) if not isinstance(value, bytes):
                return require_bounded(value)
            case ast.Name() | ast.Attribute():
                return self.named(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return tuple(map(self.read, items))
            case ast.Dict():
                return self._dictionary(node)
            case ast.Subscript():
                reference = self.reference(node)
                if reference is None:
                    return self.declared_type(node)
                return self.charge(self.table[reference.key][reference.index], node)
            case ast.Call(func=ast.Subscript()):
                return self.declared_type(node)
            case ast.Call() if builder := self.builder_for(node):
                with self.source.blaming(node):
                    return builder(node)
        return self._arithmetic(node)

    def read_as(self, node: ast.expr, what: str, *kinds: type[Value]) -> Value:
        value: Value = self.read(node)
        if type(value) not in kinds:
            raise self.source.expected(node, what)
        return value

    def builder_for(self, call: ast.Call) -> Callable[[ast.Call], Any] | None:
        parts = dotted_name(call.func)
        is_plain = len(parts) == 1 or (len(parts) == 2 and parts[0] in MODULES)
        return partial(_BUILDERS[parts[-1]], self) if is_plain and parts[-1] in _BUILDERS else None

    def charge(self, value: Any, node: Located) -> Any:
        """Count what a name or folded arithmetic stands for, so that a short text cannot grow unbounded."""
        if type(value) not in (int, float, DType):
            with self.source.blaming(node):
                self._expansion += len(Speller().literal(value))
                if self._expansion > MAX_EXPANSION:
                    raise LimitError(f"constants expand to more than {MAX_EXPANSION:,} characters")
        return value

    def named(self, node: ast.expr) -> Any:
        match dotted_name(node):
            case [name] if name in self.names:
                return self.charge(self.names[name], node)
            case [name] if name in CONSTANTS:
                return CONSTANTS[name]
            case [module, name] if module in MODULES and name in CONSTANTS:
                return CONSTANTS[name]
            case [name, *_] if name in self.variables:
                message = f"{shorten(name)} is a variable, and only symbols and constants can be used here"
                raise self.source.error(node, "bad-program", message)
            case [name, *_] if name not in (*self.names, *MODULES, "aten"):
                advice = did_you_mean(name, [*self.variables, *self.names, *CONSTANTS])
                advice = advice or (f"; declare a size with {name} = symbol()" if name.isupper() else "")
                raise self.source.error(node, "unknown-name", f"{shorten(name)} is not defined{advice}")
        raise self.source.expected(node, "a value")

    def _arithmetic(self, node: ast.expr) -> Any:
        match node:
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATION_OF_NODE:
                operation, operands = OPERATION_OF_NODE[type(op)], [left, right]
            case ast.UnaryOp(op=op, operand=operand):
                operation, operands = OPERATION_OF_NODE[type(op)], [operand]
            case ast.Call(func=ast.Name(id="min" | "max" as operation), args=[_, _, *_], keywords=[]):
                operands = node.args
            case _:
                raise self.source.expected(node, "a constant")
        with self.source.blaming(node):
            value = fold(operation, [self.read(operand) for operand in operands])
        if value is NOT_CONSTANT:
            raise self.source.expected(node, "integers and symbols joined by + - * // % **, min or max")
        return self.charge(value, node)

    def _dictionary(self, node: ast.Dict) -> dict[str, Any]:
        entries = {}
        for key_node, value in zip(node.keys, node.values):
            if key_node is None:
                raise self.source.expected(value, "KEY: VALUE")
            key = self.read_as(key_node, "a string as the key", str)
            if key in entries:
                raise self.source.error(key_node, "repeated-attribute", f"{shorten(key)!r} is given twice")
            entries[key] = self.read(value)
        return entries

    def reference(self, node: ast.Subscript) -> MetaRef | None:
        """The entry that `meta[K][i]` names, or `None` if the node is of another form."""
        match node.value:
            case ast.Subscript(value=ast.Name(id="meta"), slice=key_node):
                key = ".".join(dotted_name(key_node)) or self.read_as(key_node, "a key of the table", str)
            case ast.Name(id="meta"):
                raise self.source.expected(node, 'a key and an index, as in meta["Constant"][0]')
            case _:
                return None
        if key not in self.table:
            keys = f"its keys are {shorten(', '.join(self.table), 200)}" if self.table else "it is empty"
            message = f"the metadata table has no key {shorten(key)!r}; {keys}"
            raise self.source.error(key_node, "unknown-meta-key", message)
        index = self.read_as(node.slice, "an integer index", int)
        if not 0 <= index < len(self.table[key]):
            message = f"index {index} is out of range: meta[{shorten(key)!r}] holds"
            raise self.source.error(
                node.slice, "meta-index", f"{message} {plural(len(self.table[key]), 'item')}"
            )
        self.has_used_table = True
        return MetaRef(key, index)

    def size(self, node: ast.expr) -> Expr:
        return cast(Expr, self.read_as(node, "an integer or an expression in symbols", int, Poly))

    def sizes(self, node: ast.expr) -> tuple[Expr, ...]:
        value = self.read(node)
        sizes = value if type(value) is tuple else (value,)
        if not all(type(size) in (int, Poly) for size in sizes):
            raise self.source.expected(node, "integers or expressions in symbols")
        if len(sizes) > MAX_RANK:
            message = f"a tensor may have {MAX_RANK} dims, got {len(sizes):,}"
            raise LimitError(message, self.source.position(node))
        return sizes

    def declared_type(self, node: ast.expr) -> Type:
        match node:
            case ast.Subscript(value=ast.Name(id="tuple" | "Tuple"), slice=fields):
                return (
                    self.declared_type(fields)
                    if isinstance(fields, ast.Tuple)
                    else (self.declared_type(fields),)
                )
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return tuple(map(self.declared_type, items))
            case ast.Subscript(value=ast.Name() | ast.Attribute()) | ast.Call(func=ast.Subscript()):
                return self._tensor_type(node)
            case ast.Call(func=ast.Name(id="Any" | "Tensor" as kind)):
                options = self.source.arguments(node, kind, ["device"])
                return OpenType(_OPEN_TYPES[kind], self.device(options["device"]) if options else None)
            case ast.Constant(value=None):
                return OpenType()
        name = "".join(dotted_name(node)[-1:])
        if name in _OPEN_TYPES and name not in self.names:
            return OpenType(_OPEN_TYPES[name])
        return self.read_as(node, "a type such as f32[B, 768], or f32[()] for no dims", TensorType)

    def _tensor_type(self, node: ast.expr) -> TensorType:
        base = node.func if isinstance(node, ast.Call) else node
        assert isinstance(base, ast.Subscript)
        dtype, sizes = self._dtype(base.value), self.sizes(base.slice)
        if not isinstance(node, ast.Call):
            return TensorType(dtype, sizes)
        given = self.source.arguments(node, "a tensor type", _TYPE_OPTIONS)
        options = {name: self._type_option(name, value) for name, value in given.items()}
        overrides = {name: options.pop(name) for name in OVERRIDES if name in options}
        if len(options.get("strides", sizes)) != len(sizes):
            raise self.source.expected(given["strides"], f"{plural(len(sizes), 'stride')}, one for each size")
        if overrides and not options.get("python_policy"):
            name = next(iter(overrides))
            message = f'{name} is never called without python_policy="sizes" or "strides"'
            raise self.source.error(given[name], "misplaced-attribute", message)
        return TensorType(dtype, sizes, overrides=overrides, **options)

    def _dtype(self, node: ast.expr) -> DType:
        name = "".join(dotted_name(node)[-1:])
        if isinstance(self.names.get(name), DType):
            return self.read_as(node, "a dtype", DType)
        if name not in DTYPES:
            message = f"{self.source.quote(node)} is no dtype such as f32, i64 or bool"
            raise self.source.error(node, "unknown-dtype", message + did_you_mean(name, DTYPES))
        return DTYPES[name]

    def _type_option(self, name: str, node: ast.expr) -> Any:
        match OVERRIDES.get(name, name):
            case "strides" | "sizes":
                return self.sizes(node)
            case "device":
                return self.device(node)
            case "layout":
                return self.read_as(node, "a layout such as strided", Layout)
            case "storage":
                return self.read_as(node, "a string that names the storage", str)
            case "python_policy" | "custom_policy":
                with self.source.blaming(node):
                    return SizesStridesPolicy.parse(
                        self.read_as(node, '"default", "strides" or "sizes"', str)
                    )
            case "count":
                return self.read_as(node, "an integer", int)
            case "flag":
                return self.read_as(node, "True or False", bool)
        return self.size(node)

    def device(self, node: ast.expr) -> VirtualDevice:
        return self.as_device(self.read(node), node)

    def as_device(self, spec: Any, node: ast.expr) -> VirtualDevice:
        if spec is not None and not isinstance(spec, str | Device | VirtualDevice):
            raise self.source.expected(node, 'a device such as "cpu" or "cuda:0"')
        with self.source.blaming(node):
            return VirtualDevice.parse(spec)

    def configure(self, call: ast.Call) -> None:
        given = self.source.arguments(call, "compilation_config", ("targets", "host", "default"), required=1)
        targets: Any = self.read_as(given.pop("targets"), "a list of targets", tuple, dict)
        listed = targets.values() if isinstance(targets, dict) else targets
        if not all(isinstance(target, str | Target) for target in listed):
            raise self.source.expected(call, "a list of targets")
        options: dict[str, Any] = {
            name: self.read_as(node, "a target", str, Target) for name, node in given.items()
        }
        self.config = CompilationConfig(targets, **options)

    def _physical_device(self, call: ast.Call) -> Device:
        given = self.source.arguments(call, "device", ("type", "index"), required=1, positional=2)
        index = self.read_as(given["index"], "an integer", int) if "index" in given else None
        return device(self.read_as(given["type"], "a string", str), index)

    def _virtual_device(self, call: ast.Call) -> VirtualDevice:
        kinds = {"type": str, "index": int, "target": Target, "memory_scope": str}
        given = self.source.arguments(call, "virtual_device", list(kinds), positional=2)
        fields: dict[str, Any] = {
            name: self.read_as(node, f"a {kinds[name].__name__} or None", kinds[name], type(None))
            for name, node in given.items()
        }
        if ":" in (fields.get("type") or "") and "index" not in fields:
            fields["type"], fields["index"] = device(fields["type"])
        return VirtualDevice(**fields)

    def _target(self, call: ast.Call) -> Target:
        given = self.source.arguments(call, "target", _TARGET_FIELDS, required=1)
        kind = self.read_as(given.pop("kind"), "a string", str)
        if not given:
            return Target.parse(kind)
        return Target(kind, **{name: self._target_field(name, node) for name, node in given.items()})

    def _target_field(self, name: str, node: ast.expr) -> Any:
        value = self.read(node)
        match name, value:
            case ("device_type" | "tag", str()) | ("external", bool()) | ("host", Target() | str() | None):
                return value
            case "keys", tuple() if all(type(key) is str for key in value):
                return value
            case "attributes", dict() if all(isinstance(item, str | int) for item in value.values()):
                return value
        raise self.source.error(node, "bad-target", f"{self.source.quote(node)} cannot be a target's {name}")

    def _opaque_value(self, call: ast.Call) -> OpaqueValue:
        given = self.source.arguments(call, "opaque_value", ["kind"], required=1)
        return OpaqueValue(self.read_as(given["kind"], "a string", str))

    def _float(self, call: ast.Call) -> float:
        node = self.source.arguments(call, "float", ["value"], required=1)["value"]
        value: Any = self.read_as(node, "a number or a string", int, float, str)
        try:
            return float(value)
        except ValueError:
            raise InputError("bad-program", f"{self.source.quote(node)} is no float") from None
        except OverflowError:
            return math.inf if value > 0 else -math.inf

    def _complex(self, call: ast.Call) -> complex:
        given = self.source.arguments(call, "complex", ("real", "imag"), required=2)
        parts: list[Any] = [self.read_as(given[name], "a number", int, float) for name in ("real", "imag")]
        return complex(*(fold("*", [part, 1.0]) for part in parts))


_BUILDERS: dict[str, Callable[[Constants, ast.Call], Any]] = {
    "device": Constants._physical_device,
    "virtual_device": Constants._virtual_device,
    "target": Constants._target,
    "opaque_value": Constants._opaque_value,
    "float": Constants._float,
    "complex": Constants._complex,
}
