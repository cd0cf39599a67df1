"""A program's text: its syntax tree, positions in it, and the matching of a call's attributes."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence

from symshape.base import InputError, LimitError, Position, SymshapeError, did_you_mean, plural, shorten
from symshape.program.parsing.pieces import find_pieces

Located = ast.stmt | ast.expr | ast.keyword | ast.arg


class BadPieces(Exception):
    """The text must be parsed whole: it has a syntax error, or was cut in a wrong place."""


class Source:
    def __init__(self, text: str, name: str, *, in_pieces: bool = False) -> None:
        self.name = name
        self._text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self._lines = self._text.split("\n")
        self._pieces = {piece.start + 1: piece for piece in find_pieces(self._lines)} if in_pieces else {}
        """Those that are not parsed yet, by the number of their first line."""

    def syntax_tree(self) -> ast.Module:
        """A `pass` stands for each piece, until `statements` comes to it."""
        if unreadable := re.search("[\0\ud800-\udfff]", self._text):
            where = Position(self.name, self._text.count("\n", 0, unreadable.start()) + 1)
            raise InputError("syntax", f"{unreadable[0]!r} cannot be part of a program's text", where)
        if self._pieces:
            outline = self._lines.copy()
            for piece in self._pieces.values():
                indent = outline[piece.start].removesuffix(outline[piece.start].lstrip(" \t"))
                outline[piece.start : piece.stop] = [indent + "pass"] + [""] * (len(piece) - 1)
            return _parse_part("\n".join(outline))
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._text)
        except SyntaxError as error:
            where = Position(self.name, error.lineno, max(error.offset or 1, 1) if error.lineno else None)
            if error.msg.startswith(("too many", "Exceeds the limit")):
                raise LimitError(error.msg.partition(";")[0], where) from None
            advice = "; a tensor without dims is f32[()]" if re.search(r"\w\[\s*\]", error.text or "") else ""
            raise InputError("syntax", error.msg + advice, where) from None
        except (RecursionError, MemoryError):
            raise LimitError("the program is too large or nested too deeply", Position(self.name)) from None
        except ValueError as error:
            raise InputError("syntax", str(error), Position(self.name)) from None

    def statements(self, body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
        for node in body:
            if piece := self._pieces.pop(node.lineno, None):
                opening = "\n" * (piece.start - 1) + "if 1:\n"  # keeps the lines' numbers and indentation
                match _parse_part(opening + "\n".join(self._lines[piece.start : piece.stop])).body:
                    case [ast.If(body=statements)]:
                        yield from statements
                    case _:
                        raise BadPieces
            else:
                yield node

    def require_all_read(self) -> None:
        """A piece that is left was no run of statements, but part of a string."""
        if self._pieces:
            raise BadPieces

    def position(self, node: Located) -> Position:
        line, column = self._lines[node.lineno - 1], node.col_offset
        if not line.isascii():  # the tree counts bytes
            column = len(line[:column].encode()[:column].decode(errors="ignore"))
        return Position(self.name, node.lineno, column + 1)

    def quote(self, node: Located) -> str:
        """The node's first line as it was written."""
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return shorten(
            self._lines[node.lineno - 1].encode()[node.col_offset : end].decode(errors="ignore"), 60
        )

    def error(self, node: Located, code: str, message: str) -> InputError:
        return InputError(code, message, self.position(node))

    def expected(self, node: Located, what: str) -> InputError:
        return self.error(node, "bad-program", f"expected {what}, got {self.quote(node)}")

    def blaming(self, node: Located) -> "_Blame":
        """Give this position to any error of the block that has none."""
        return _Blame(self, node)

    def keywords(self, call: ast.Call, callee: str, valid: Sequence[str] | None) -> dict[str, ast.keyword]:
        """A call's keyword arguments, each given once and, unless `valid` is `None`, among those."""
        found: dict[str, ast.keyword] = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                raise self.expected(keyword, "NAME=VALUE")
            if keyword.arg in found:
                raise self.given_twice(keyword, callee, valid)
            if valid is not None and keyword.arg not in valid:
                problem = (
                    f"{callee} has no attribute {shorten(keyword.arg)}{did_you_mean(keyword.arg, valid)}"
                )
                raise self.error(keyword, "unknown-attribute", problem + listing(valid))
            found[keyword.arg] = keyword
        return found

    def given_twice(self, keyword: ast.keyword, callee: str, valid: Sequence[str] | None) -> InputError:
        problem = f"{shorten(keyword.arg or '')} is given twice to {callee}"
        return self.error(keyword, "repeated-attribute", problem + ("" if valid is None else listing(valid)))

    def arguments(
        self, call: ast.Call, callee: str, valid: Sequence[str], *, required: int = 0, positional: int = 0
    ) -> dict[str, ast.expr]:
        """A call's arguments by name. The first `required` must be there; `positional` may go unnamed."""
        keywords = self.keywords(call, callee, valid)
        most = max(required, positional)
        if len(call.args) > most:
            problem = f"{callee} takes {plural(most, 'argument')} by position, got {len(call.args)}"
            raise self.error(call.args[most], "misplaced-attribute", problem + listing(valid))
        found = dict(zip(valid, call.args))
        for name, keyword in keywords.items():
            if name in found:
                raise self.given_twice(keyword, callee, valid)
            found[name] = keyword.value
        for name in valid[:required]:
            if name not in found:
                raise self.error(call, "missing-attribute", f"{callee} needs {name}{listing(valid)}")
        return found


class _Blame:
    """Entered for every statement, where `contextmanager` would take a tenth of the time."""

    def __init__(self, source: Source, node: Located) -> None:
        self._source, self._node = source, node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, SymshapeError):
            error.where = error.where or self._source.position(self._node)
        elif isinstance(error, RecursionError):
            raise LimitError(
                "an expression is nested too deeply", self._source.position(self._node)
            ) from None


def _parse_part(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BadPieces from None


def listing(valid: Sequence[str]) -> str:
    return f"; the valid ones are {shorten(', '.join(valid), 400)}" if valid else "; it takes none"


def dotted_name(node: ast.expr) -> list[str]:
    """The parts of `a.b.c`, or nothing if the node is something else."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else []


def is_docstring(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and type(node.value.value) is str
    )
