"""From an operator's name in a program to its schemas and its overloads."""

from functools import lru_cache

from symshape.base import InputError, UnsupportedError
from symshape.ops import Schema, find_op, overload_names, parse_schema
from symshape.program.ir import OpaqueCall


def schemas_of(operator: str) -> list[Schema]:
    """The schema of `aten::add.Tensor`, or every schema of `aten::add`."""
    names = [] if "." in operator else overload_names(operator)
    try:
        return [find_op(name).schema for name in names or [operator]]
    except UnsupportedError as error:
        raise InputError(error.code, error.message) from None


def opaque_schema(call: OpaqueCall) -> Schema:
    """The schema that the call spells out or names, or else one that takes just its arguments."""
    if "(" in call.operator:
        return _parse_schema(call.operator)
    name = call.operator.removesuffix(".default")
    if name in overload_names(name.partition(".")[0]):
        return find_op(name).schema
    arguments = [f"Any arg{index}" for index in range(len(call.args))] + [f"Any {key}" for key in call.kwargs]
    results = call.estimate if type(call.estimate) is tuple else [call.estimate] * (call.estimate is not None)
    return _parse_schema(f"{name}({', '.join(arguments)}) -> ({', '.join('Any' for _ in results)})")


_parse_schema = lru_cache(256)(parse_schema)
