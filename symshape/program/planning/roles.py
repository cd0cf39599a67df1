"""What a call does with each of its operands, as far as devices go."""

from collections.abc import Sequence
from typing import NamedTuple

from symshape.ops import OpOverload, Schema, Tag
from symshape.program.ir import Call, OpaqueCall

# These place their result by one argument, and read no data of the others, or copy it themselves.
_PLACED_BY = {
    **dict.fromkeys(("copy_", "copy", "expand_as", "view_as", "reshape_as", "resize_as_"), "self"),
    **dict.fromkeys(("type_as", "to"), "other"),
}


class Role(NamedTuple):
    is_tied: bool = True
    takes_cpu_scalar: bool = False
    writes: bool = False
    may_alias: bool = False


def is_elementwise(op: OpOverload | None) -> bool:
    """Whether even its first operand may be a 0-d CPU tensor, while the result is elsewhere."""
    return op is not None and Tag.ARITHMETIC in op.tags


def roles(call: Call | OpaqueCall, schemas: Sequence[Schema], op: OpOverload | None) -> dict[int | str, Role]:
    """By each argument's position or keyword. Where schemas differ, any write or alias counts."""
    found = {}
    leader = _PLACED_BY.get(schemas[0].base_name.removeprefix("aten::"))
    returns_alias = any(result.may_alias for schema in schemas for result in schema.returns)
    for key in (*range(len(call.args)), *call.kwargs):
        arguments = [
            argument
            for schema in schemas
            for position, argument in enumerate(schema.arguments)
            if key in (position, argument.name)
        ]
        name, writes = arguments[0].name, any(argument.is_written for argument in arguments)
        is_led = any(argument.name == leader for argument in schemas[0].arguments)
        is_first = name == schemas[0].arguments[0].name
        found[key] = Role(
            is_tied=not is_led or name == leader,
            takes_cpu_scalar=not writes and not is_led and (not is_first or is_elementwise(op)),
            writes=writes,
            may_alias=returns_alias and any(argument.may_alias for argument in arguments),
        )
    return found


def device_argument(call: Call, schemas: Sequence[Schema]) -> int | str | None:
    """The position or keyword at which the call gives, or could give, its result's device."""
    for position, argument in enumerate(schemas[0].arguments):
        if argument.name == "device" and argument.element_type == "Device":
            return position if position < len(call.args) else "device"
    return None
