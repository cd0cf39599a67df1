"""Read a file's top level: symbols, constants, the metadata table, the configuration and functions."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from symshape.base import (
    MIB,
    InputError,
    PathLike,
    Position,
    collector_paused,
    read_text,
    shorten,
    source_name,
)
from symshape.dims import ShapeEnv
from symshape.dims.expr import symbol
from symshape.ops import Tensor
from symshape.program.ir import Program, Symbol
from symshape.program.names import is_reserved
from symshape.program.parsing.constants import Constants
from symshape.program.parsing.expressions import Context, Signature
from symshape.program.parsing.functions import FunctionReader
from symshape.program.parsing.source import BadPieces, Source, dotted_name, is_docstring
from symshape.program.structure import callees_first, require_bounded
from symshape.program.tensors import type_of
from symshape.program.types import TensorType

MetaTable: TypeAlias = Mapping[str, Sequence[Any]]

MAX_PROGRAM_BYTES = 16 * MIB
# A function of one of these names would hide what the printer writes.
_BUILT_IN_FUNCTIONS = (
    *("on_device", "device_copy", "opaque", "opaque_value", "check", "device", "complex", "float"),
    *("min", "max", "len", "if_needed"),
)


def read_program(path: PathLike, *, meta: MetaTable | None = None) -> Program:
    """The program in a file, or on standard input for `-`."""
    return parse_program(read_text(path, MAX_PROGRAM_BYTES), source=source_name(path), meta=meta)


def parse_program(text: str, *, source: str = "<program>", meta: MetaTable | None = None) -> Program:
    """The entries of `meta` come after the text's own under each key. It is copied, never changed."""
    with collector_paused():
        with suppress(BadPieces):
            return _TopLevel(Source(text, source, in_pieces=True), meta or {}).program()
        return _TopLevel(Source(text, source), meta or {}).program()


def read_meta_table(path: PathLike) -> dict[str, tuple[Any, ...]]:
    """An initial table, from a file that holds `meta = {...}` or just the braces."""
    source = Source(read_text(path, MAX_PROGRAM_BYTES), source_name(path))
    match [node for node in source.syntax_tree().body if not is_docstring(node)]:
        case [ast.Assign(targets=[ast.Name(id="meta")], value=node)] | [ast.Expr(value=node)]:
            with source.blaming(node):
                return _table(Constants(source), node)
    raise InputError(
        "bad-program", 'expected one table such as {"Constant": [f32[3]]}', Position(source.name)
    )


def _table(constants: Constants, node: ast.expr) -> dict[str, tuple[Any, ...]]:
    table = constants.read(node)
    if type(table) is not dict or not all(type(entries) is tuple for entries in table.values()):
        raise constants.source.expected(node, 'a list for each key, as in {"Constant": [f32[3]]}')
    return require_bounded(table)


def _copied(table: MetaTable) -> dict[str, tuple[Any, ...]]:
    """A caller's table, with each tensor replaced by its type."""
    if not all(type(key) is str and isinstance(entries, list | tuple) for key, entries in table.items()):
        raise InputError("bad-argument", "meta must map each key, a string, to a list of entries")
    return {key: tuple(map(_entry, entries)) for key, entries in table.items()}


def _entry(value: Any) -> Any:
    if type(value) is dict:
        return {key: _entry(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return tuple(map(_entry, value))
    return type_of(value) if isinstance(value, Tensor) else value


class _TopLevel:
    def __init__(self, source: Source, initial_table: MetaTable) -> None:
        self._source = source
        self._initial_table = _copied(initial_table)
        self._constants = Constants(source)
        self._constants.table = self._initial_table
        self._functions: dict[str, ast.FunctionDef] = {}
        self._defined: dict[str, ast.stmt | ast.expr] = {}
        self._env = ShapeEnv()

    def program(self) -> Program:
        for node in self._source.syntax_tree().body:
            with self._source.blaming(node):
                self._statement(node)
        if not self._functions:
            message = "it defines no function; a program needs one such as def main(x: f32[2, 3]): ..."
            raise InputError("bad-program", message, Position(self._source.name))
        constants = self._constants
        context = Context(constants, {name: self._signature(node) for name, node in self._functions.items()})
        functions = []
        for node in self._functions.values():
            with self._source.blaming(node):
                functions.append(FunctionReader(context, node).read())
        self._source.require_all_read()
        symbols = constants.symbols.values()
        program = Program(symbols, functions, constants.table, constants.config, self._source.name)
        callees_first(program)
        return program

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef(name=name):
                self._define(f"the function {shorten(name)}", node)
                if name in _BUILT_IN_FUNCTIONS:
                    raise self._source.error(
                        node, "reserved-name", f"{name} is built in; choose another name"
                    )
                self._functions[name] = node
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._assign(target, value)
            case ast.Import() | ast.ImportFrom():
                problem = (
                    "a program imports nothing; remove this line, or run `symprof record` on PyTorch code"
                )
                raise self._source.error(node, "bad-program", problem)
            case _ if not is_docstring(node):
                raise self._source.expected(node, "a function, a symbol or a constant at the top level")

    def _define(self, what: str, node: ast.stmt | ast.expr) -> None:
        first = self._defined.setdefault(what, node)
        if first is not node:
            raise self._source.error(
                node, "repeated-name", f"{what} is already defined, on line {first.lineno}"
            )

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
                for pair in zip(targets, values):
                    self._assign(*pair)
            case ast.Name(id="meta"), _:
                self._define("the metadata table", target)
                if self._constants.has_used_table:
                    raise self._source.error(
                        target, "bad-program", "the metadata table must come before its uses"
                    )
                own, initial = _table(self._constants, value), self._initial_table
                self._constants.table = {
                    key: own.get(key, ()) + initial.get(key, ()) for key in own | initial
                }
            case ast.Name(), ast.Call(func=ast.Name(id="compilation_config")) as call:
                self._define("the configuration", target)
                self._constants.configure(call)
            case ast.Name(id=name), _:
                self._define(name, target)
                if is_reserved(name):
                    raise self._source.error(
                        target, "reserved-name", f"{name} is built in; choose another name"
                    )
                self._constants.names[name] = self._value(name, value)
            case _:
                raise self._source.expected(target, "a name")

    def _value(self, name: str, node: ast.expr) -> Any:
        callee = "".join(dotted_name(node.func)[-1:]) if isinstance(node, ast.Call) else ""
        reference = self._constants.reference(node) if isinstance(node, ast.Subscript) else None
        if reference is not None and isinstance(self._constants.read(node), TensorType):
            return reference
        if not isinstance(node, ast.Call) or callee not in ("symbol", "nested_int"):
            return require_bounded(self._constants.read(node))
        given = self._source.arguments(node, callee, ("min", "max", "hint") if callee == "symbol" else ())
        options: dict[str, Any] = {
            key: self._constants.read_as(value, "an integer or None", int, type(None))
            for key, value in given.items()
        }
        self._env.symbol(name, **options)  # refuses an empty range, and a hint outside it
        where = self._source.position(node)
        self._constants.symbols[name] = Symbol(name, **options, is_nested=callee != "symbol", where=where)
        return symbol(name)

    def _signature(self, node: ast.FunctionDef) -> Signature:
        arguments = node.args
        if extra := arguments.vararg or arguments.kwarg or next(iter(arguments.kwonlyargs), None):
            raise self._source.error(
                extra, "bad-program", "a function takes plain parameters, without * or **"
            )
        if type_parameters := getattr(node, "type_params", None):
            raise self._source.expected(type_parameters[0], "symbols to be declared at the top level")
        for default in arguments.defaults:
            with self._source.blaming(default):
                self._constants.read(default)
        return Signature([each.arg for each in (*arguments.posonlyargs, *arguments.args)], arguments.defaults)
