"""Nodes that the fast decoder turns down: the flat layout of schema 1.0.1, and unknown fields."""

from typing import Any

import msgspec

from profiler.trace.model import Attr, Node

FLAT_SCHEMA = "1.0.1"

_FLAT_ATTRS = ("rf_id", "fw_parent", "seq_id", "scope", "tid", "fw_tid", "op_schema")
_SIDES = ("input", "output")
_NODE_KEYS = ("id", "name", "ctrl_deps", "inputs", "outputs", "attrs")
_OPERAND_KEYS = ("values", "shapes", "types", "strides")
_ATTR_KEYS = ("name", "type", "value")


def node_from_json(record: object) -> Node:
    """Raises msgspec.ValidationError, which names the field at fault."""
    fields = msgspec.convert(record, dict[str, Any])
    if "parent" in fields and "ctrl_deps" not in fields:
        fields = _nest(fields)
    fields = _set_aside_unknown({"attrs": [], **fields}, _NODE_KEYS)
    for side in ("inputs", "outputs"):
        if side in fields:
            fields[side] = _set_aside_unknown(fields[side], _OPERAND_KEYS)
    if isinstance(fields["attrs"], list):
        fields["attrs"] = [_set_aside_unknown(attr, _ATTR_KEYS) for attr in fields["attrs"]]
    return msgspec.convert(fields, Node)


def _set_aside_unknown(fields: Any, known: tuple[str, ...]) -> Any:
    if not isinstance(fields, dict):
        return fields
    unknown = {key: value for key, value in fields.items() if key not in known}
    return {key: fields[key] for key in known if key in fields} | {"<unknown fields>": unknown or None}


def _nest(flat: dict[str, Any]) -> dict[str, Any]:
    nested = dict(flat)
    nested["ctrl_deps"] = nested.pop("parent")
    attrs = [Attr.of(name, nested.pop(name)) for name in _FLAT_ATTRS if name in nested]
    nested["attrs"] = [{"name": attr.name, "type": attr.type, "value": attr.value} for attr in attrs]
    for side in _SIDES:
        nested[f"{side}s"] = {
            "values": nested.get(f"{side}s"),
            "shapes": nested.pop(f"{side}_shapes", None),
            "types": nested.pop(f"{side}_types", None),
        }
    return nested


def flat_json(node: Node) -> dict[str, Any]:
    """A node in the layout of schema 1.0.1."""
    fields: dict[str, Any] = {"name": node.name, "id": node.id, "parent": node.parent}
    fields |= {attr.name: attr.value for attr in node.attrs if attr.name in _FLAT_ATTRS}
    for side, operands in zip(_SIDES, (node.inputs, node.outputs)):
        fields[f"{side}s"] = operands.values
        fields[f"{side}_shapes"] = operands.shapes
        fields[f"{side}_types"] = operands.types
    return fields | (node.extra or {})
