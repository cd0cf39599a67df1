"""Check an operator call's attributes against its schemas, before anything runs."""

import ast
from collections.abc import Sequence

from symshape.base import plural
from symshape.ops import Schema
from symshape.program.operations import Kind
from symshape.program.parsing.source import Source, listing

_KIND_OF_TYPE: dict[str, Kind] = {
    "Tensor": "tensor",
    "int": "int",
    "SymInt": "int",
    "Scalar": "int",
    "int[]": "ints",
    "SymInt[]": "ints",
    "float": "number",
}


def fitting_schemas(
    source: Source, call: ast.Call, callee: str, schemas: Sequence[Schema], positional: int
) -> list[Schema]:
    """The schemas whose argument names and counts allow the call. Types are checked when it runs."""
    valid = list(dict.fromkeys(argument.name for schema in schemas for argument in schema.arguments))
    keywords = source.keywords(call, callee, valid)
    problems = [_problem(schema, positional, keywords) for schema in schemas]
    if None in problems:
        return [schema for schema, problem in zip(schemas, problems) if problem is None]
    _, code, text, keyword = max(filter(None, problems), key=lambda problem: problem[0])
    raise source.error(keyword or call, code, f"{callee} {text}{listing(valid)}")


def _problem(
    schema: Schema, positional: int, keywords: dict[str, ast.keyword]
) -> tuple[int, str, str, ast.keyword | None] | None:
    """How far the call gets with this schema, the error code, the reason and the keyword at fault."""
    names = [argument.name for argument in schema.arguments]
    for name, keyword in keywords.items():
        if name not in names:
            return 0, "misplaced-attribute", f"has no overload that takes {name} with the others", keyword
    most = sum(not argument.keyword_only for argument in schema.arguments)
    if positional > most:
        by_name = f"; {names[most]} must be given by name" if most < len(names) else ""
        is_list = most > 0 and schema.arguments[most - 1].type == "SymInt[]"
        advice = f"; {names[most - 1]} is one list, in brackets" if is_list else by_name
        problem = f"takes {plural(most, 'argument')} by position, got {positional}{advice}"
        return 1, "misplaced-attribute", problem, None
    for name in names[:positional]:
        if name in keywords:
            return 3, "repeated-attribute", f"is given {name} twice, by position and by name", keywords[name]
    for argument in schema.arguments[positional:]:
        if not argument.has_default and argument.name not in keywords:
            return 2, "missing-attribute", f"needs {argument.name}", None
    return None


def result_kinds(schemas: Sequence[Schema]) -> tuple[Kind, ...]:
    """The kind of each result, where the schemas agree on them."""
    options = {tuple(_KIND_OF_TYPE.get(each.type, "other") for each in schema.returns) for schema in schemas}
    return options.pop() if len(options) == 1 else ("other",)


def takes_one_list(schemas: Sequence[Schema]) -> bool:
    """Whether its method may be written `x.view(2, 3)` for `x.view([2, 3])`."""
    return any(
        [argument.type for argument in schema.arguments[1:] if not argument.keyword_only]
        in (["int[]"], ["SymInt[]"])
        for schema in schemas
    )
