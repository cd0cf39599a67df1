"""Write a trace as PyTorch 2.13 lays it out, but always as valid JSON."""

import json
import math
from typing import Any

from profiler.trace.layouts import FLAT_SCHEMA, flat_json
from profiler.trace.model import Attr, Node, Trace
from profiler.trace.values import Operands
from symshape.base import PathLike, write_text

_compact = json.JSONEncoder(separators=(",", ":")).encode
_unicode = json.JSONEncoder(ensure_ascii=False).encode


def write_trace(trace: Trace, path: PathLike) -> None:
    """Write all or nothing. A name that ends in `.gz` is compressed, and `-` is standard output."""
    write_text(path, format_trace(trace))


def format_trace(trace: Trace) -> str:
    """The text of the file. The schema stays the trace's own, and unknown fields are kept."""
    header = dict(trace.header)
    ending = f',\n  "finish_ts": {_compact(header.pop("finish_ts"))}' if "finish_ts" in header else ""
    format_node = _format_flat_node if trace.schema == FLAT_SCHEMA else _format_node
    nodes = ",\n".join(map(format_node, trace.nodes))
    return f'{{\n  {json.dumps(header)[1:-1]},\n  "nodes": [\n{nodes}\n  ]{ending}\n}}'


def _format_flat_node(node: Node) -> str:
    return f"    {json.dumps(flat_json(node))}"


def _format_node(node: Node) -> str:
    return (
        "      {\n"
        f'        "id": {node.id}, "name": {_unicode(node.name)}, "ctrl_deps": {node.parent},\n'
        f'        "inputs": {_format_operands(node.inputs)},\n'
        f'        "outputs": {_format_operands(node.outputs)},\n'
        f'        "attrs": [{",".join(map(_format_attr, node.attrs))}]{_format_extra(node.extra)}\n'
        "      }"
    )


def _format_operands(operands: Operands) -> str:
    has_floats = any("Double" in kind for kind in operands.types)
    values = _format_floats(operands.values) if has_floats else _compact(operands.values)
    strides = "" if operands.strides is None else f', "strides": {_compact(operands.strides)}'
    return (
        f'{{"values": {values}, "shapes": {_compact(operands.shapes)}, '
        f'"types": {_compact(operands.types)}{strides}{_format_extra(operands.extra)}}}'
    )


def _format_floats(value: Any, depth: int = 0) -> str:
    """Six decimals, as PyTorch has it, unless that would lose something."""
    if isinstance(value, list) and depth < 3:
        return f"[{','.join(_format_floats(item, depth + 1) for item in value)}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{value}"'
    if isinstance(value, float) and float(fixed := f"{value:.6f}") == value:
        return fixed
    return _compact(value)


def _format_attr(attr: Attr) -> str:
    value = attr.value if type(attr.value) is int else _compact(attr.value)
    name, kind = _compact(attr.name), _compact(attr.type)
    return f'{{"name": {name}, "type": {kind}, "value": {value}{_format_extra(attr.extra)}}}'


def _format_extra(extra: dict[str, Any] | None) -> str:
    return f", {json.dumps(extra)[1:-1]}" if extra else ""
