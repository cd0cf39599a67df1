"""From an operator's name in a program to its schemas and its overloads."""

from functools import lru_cache
from typing import Any

from symshape.base import InputError, UnsupportedError
from symshape.ops import OpOverload, Schema, find_op, overload_names, parse_schema
from symshape.program.ir import Call, OpaqueCall

SKIPPABLE = ("aten::contiguous", "aten::sum")


def schemas_of(operator: str) -> list[Schema]:
    """The schema of `aten::add.Tensor`, or every schema of `aten::add`."""
    names = [] if "." in operator else overload_names(operator)
    try:
        return [find_op(name).schema for name in names or [operator]]
    except UnsupportedError as error:
        raise InputError(error.code, error.message) from None


def schemas_taking(call: Call) -> list[Schema]:
    """The schemas that have every argument that the call gives."""
    schemas = [
        schema
        for schema in schemas_of(call.operator)
        if sum(not argument.keyword_only for argument in schema.arguments) >= len(call.args)
        and call.kwargs.keys() <= {argument.name for argument in schema.arguments}
        and all(each.has_default or each.name in call.kwargs for each in schema.arguments[len(call.args) :])
    ]
    if not schemas:
        raise InputError("schema-mismatch", f"no overload of {call.operator} takes these arguments")
    return schemas


def needed_arguments(op: OpOverload, bound: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The arguments of a call under `if_needed`, or None if it need not be made.

    Python does not dispatch `contiguous` on a tensor that is, and autograd sums no dim of size 1.
    """
    tensor, *rest = bound
    if op.name == "aten::contiguous":
        return None if tensor.is_contiguous(*rest) else bound
    if op.name != "aten::sum.dim_IntList" or not rest[0] or not rest[1]:
        return bound
    dims = tuple(dim for dim in rest[0] if tensor.size(dim) != 1)
    return (tensor, dims, *rest[1:]) if dims else None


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
