"""Which operator a node calls, and how a person would write the call."""

import keyword
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from profiler.replay.values import recorded_call, recorded_schema
from profiler.trace import Node, Trace, Value
from symshape.base import UnsupportedError
from symshape.ops import Argument, OpOverload, Schema, find_op, overload_names, parse_schema
from symshape.program import Operand
from symshape.tensor import DType, Layout, MemoryFormat

_ENUMS: dict[str, Any] = {"ScalarType": DType, "Layout": Layout, "MemoryFormat": MemoryFormat}
_MEMBERS = {name: {member.code: member for member in kind} for name, kind in _ENUMS.items()}
_BROADCAST_GRADIENTS = ("autograd::engine::evaluate_function", "ExpandBackward")


class Callee(NamedTuple):
    schema: Schema
    op: OpOverload | None
    """None unless it is PyTorch 2.13's, or one that was registered."""
    arguments: list[list[Value]]
    """In each trace, one for each argument of the schema."""


def callee_of(nodes: Sequence[Node]) -> Callee:
    try:
        calls = list(map(recorded_call, nodes))
        return Callee(calls[0][0].schema, calls[0][0], [arguments for _, arguments in calls])
    except UnsupportedError as error:
        if error.code not in ("no-rule", "other-schema"):
            raise
    arguments = [node.arguments() for node in nodes]
    return Callee(_own_schema(nodes[0], len(arguments[0]), len(nodes[0].outputs.values)), None, arguments)


def _own_schema(node: Node, arguments: int, results: int) -> Schema:
    schema = recorded_schema(node.op_schema)
    if schema and (len(schema.arguments), len(schema.returns)) == (arguments, results):
        return schema
    listed = ", ".join(f"Any arg{index}" for index in range(arguments))
    return parse_schema(f"{node.name}({listed}) -> ({', '.join(['Any'] * results)})")


def name_for_input(argument: Argument) -> str:
    return "x" if argument.name in ("self", "") else argument.name


@lru_cache(maxsize=1024)
def spell_operator(name: str) -> str:
    """A default overload needs no `.default` if the others are only its `out=` forms."""
    others = (find_op(other).schema for other in overload_names(name) if other != name)
    return name if all(schema.outs for schema in others) else f"{name}.default"


def spell_arguments(schema: Schema, operands: Sequence[Operand]) -> tuple[list[Operand], dict[str, Operand]]:
    """Defaults are left out, enums are named, and an optional flag gets its keyword."""
    args: list[Operand] = []
    kwargs: dict[str, Operand] = {}
    for index, (argument, operand) in enumerate(zip(schema.arguments, operands)):
        if argument.has_default and repr(operand) == repr(argument.default):
            continue
        if type(operand) is int:
            operand = _MEMBERS.get(argument.element_type, {}).get(operand, operand)
        is_flag = argument.has_default and argument.type == "bool"
        if len(args) < index or argument.keyword_only or is_flag:
            kwargs[argument.name] = operand
        else:
            args.append(operand)
    if any(keyword.iskeyword(name) or name == "estimate" for name in kwargs):
        count = sum(not argument.keyword_only for argument in schema.arguments)
        return list(operands[:count]), {
            a.name: kwargs[a.name] for a in schema.arguments[count:] if a.name in kwargs
        }
    return args, kwargs


def is_made_only_if_needed(trace: Trace, node: Node) -> bool:
    """A `contiguous` that copied, or the sum with which autograd undoes a broadcast of equal rank."""
    if node.overload == "aten::contiguous":
        return node.arguments()[:1] != node.results()
    parent = trace.parent(node)
    if (
        node.overload != "aten::sum.dim_IntList"
        or not parent
        or not parent.name.startswith(_BROADCAST_GRADIENTS)
    ):
        return False
    following = next((each for each in trace.children(parent) if each.id > node.id), None)
    return following is None or following.name != "aten::view"
