"""Write a trace as PyTorch 2.13 lays it out, but always as valid JSON."""

import json
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from profiler.trace.layouts import FLAT_SCHEMA, flat_json
from profiler.trace.model import Attr, Node, Trace
from profiler.trace.repair import MAX_DEPTH
from profiler.trace.values import Operands
from symshape.base import LimitError, PathLike, write_text

_standard_json = json.JSONEncoder(separators=(",", ":")).encode
_fast_json = msgspec.json.Encoder().encode


def write_trace(trace: Trace, path: PathLike) -> None:
    """Write all or nothing. A name that ends in `.gz` is compressed, and `-` is standard output."""
    if too_deep := next((node for depth, node in trace.walk() if depth > MAX_DEPTH), None):
        raise LimitError(f"{too_deep} is nested deeper than a trace's limit of {MAX_DEPTH}")
    write_text(path, format_trace(trace))


def format_trace(trace: Trace) -> str:
    """The text of the file. The schema stays the trace's own, and unknown fields are kept."""
    return format_file(
        trace.header, map(_format_flat_node if trace.schema == FLAT_SCHEMA else format_node, trace.nodes)
    )


def format_file(header: Mapping[str, Any], nodes: Iterable[str]) -> str:
    opening = json.dumps({key: value for key, value in header.items() if key != "finish_ts"})[1:-1]
    ending = f',\n  "finish_ts": {_compact(header["finish_ts"])}' if "finish_ts" in header else ""
    body = ",\n".join(nodes)
    return f'{{\n  {opening},\n  "nodes": [\n{body}\n  ]{ending}\n}}'


def _compact(value: Any) -> str:
    """msgspec is ten times faster, but it cannot escape non-ASCII text and it writes NaN as null."""
    try:
        text = _fast_json(value).decode("ascii")
    except (UnicodeError, OverflowError):
        return _standard_json(value)
    return _standard_json(value) if "null" in text or "\x7f" in text else text


def _format_flat_node(node: Node) -> str:
    return f"    {json.dumps(flat_json(node))}"


def format_node(node: Node) -> str:
    operands = format_operands(node.inputs), format_operands(node.outputs)
    return assemble_node(
        node.id, node.name, node.parent, *operands, format_attrs(node.attrs), _format_extra(node.extra)
    )


def assemble_node(
    id: int, name: str, parent: int, inputs: str, outputs: str, attrs: str, extra: str = ""
) -> str:
    """A node from parts that are already text."""
    return (
        "      {\n"
        f'        "id": {id}, "name": {_format_name(name)}, "ctrl_deps": {parent},\n'
        f'        "inputs": {inputs},\n'
        f'        "outputs": {outputs},\n'
        f'        "attrs": [{attrs}]{extra}\n'
        "      }"
    )


@lru_cache(1024)
def _format_name(name: str) -> str:
    """Letters stay as they are, as PyTorch has them, but not what could steer a terminal."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def format_operands(operands: Operands) -> str:
    has_floats = "Double" in "".join(operands.types)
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


def format_attrs(attrs: list[Attr]) -> str:
    return ",".join(
        [
            _format_usual_attr(attr.name, attr.type, attr.value)
            if attr.extra is None and type(attr.value) in (int, str)
            else _format_attr(attr.name, attr.type, attr.value, attr.extra)
            for attr in attrs
        ]
    )


def _format_attr(name: str, kind: str, value: Any, extra: dict[str, Any] | None = None) -> str:
    fields = f'"name": {_compact(name)}, "type": {_compact(kind)}, "value": {_compact(value)}'
    return f"{{{fields}{_format_extra(extra)}}}"


_format_usual_attr = lru_cache(1024)(_format_attr)


def _format_extra(extra: dict[str, Any] | None) -> str:
    return f", {json.dumps(extra)[1:-1]}" if extra else ""
