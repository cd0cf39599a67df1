"""Chakra's `.et` format: protobuf messages, each after its length. A header comes first, then the nodes."""

import json
import re
from collections.abc import Mapping
from enum import IntEnum

import attrs

_VERSION = "0.0.4"
# A reader looks in one field of an attribute, and finds 0 if the value is in another. Others are int64.
_FIELD_OF_ATTRIBUTE = {"tensor_size": 13, "comm_src": 7, "comm_dst": 7, "comm_tag": 7}
_FIELD_OF_TYPE = {int: 9, bool: 27, str: 29}
_JSON_NODE = re.compile(r'"type":\s*"(COMP|COMM_[A-Z]+|MEM_[A-Z]+|METADATA)_NODE"')
_VARINT = re.compile(rb"[\x80-\xff]{0,4}[\x01-\x7f]")


class NodeType(IntEnum):
    COMPUTE = 4
    SEND = 5
    RECEIVE = 6
    COLLECTIVE = 7


class CollectiveType(IntEnum):
    """Those that ASTRA-sim runs. It aborts on the others."""

    ALL_REDUCE = 0
    ALL_GATHER = 2
    BROADCAST = 5
    ALL_TO_ALL = 6
    REDUCE_SCATTER = 7


@attrs.frozen
class ChakraNode:
    id: int
    name: str
    type: NodeType
    attributes: Mapping[str, int | str]
    data_deps: tuple[int, ...] = ()
    ctrl_deps: tuple[int, ...] = ()
    """Like `data_deps`, they must finish first."""
    duration_us: int = 0

    def encode(self) -> bytes:
        lists = {4: self.ctrl_deps, 5: self.data_deps}
        fields = [
            *(_field(1, self.id), _field(2, self.name), _field(3, self.type)),
            *(_field(number, b"".join(map(_varint, ids))) for number, ids in lists.items() if ids),
            _field(7, self.duration_us),
            *(_field(10, _attribute(name, value)) for name, value in self.attributes.items()),
        ]
        return _with_length(b"".join(fields))


def encode_header() -> bytes:
    """Without it the first node is lost, and an empty one reads as the end of the file."""
    return _with_length(_field(1, _VERSION))


def _attribute(name: str, value: int | str) -> bytes:
    return _field(1, name) + _field(_FIELD_OF_ATTRIBUTE.get(name) or _FIELD_OF_TYPE[type(value)], value)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode(errors="backslashreplace") if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _with_length(data)


def _with_length(data: bytes) -> bytes:
    return _varint(len(data)) + data


def _varint(value: int) -> bytes:
    value %= 1 << 64
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(digits) + bytes([value])


def chakra_format_of(data: bytes) -> str:
    """What to call the content if it is in one of Chakra's own formats, or else nothing."""
    if _starts_with_two_messages(data):
        return "Chakra's protobuf format (.et)"
    start = data[: 1 << 16].decode(json.detect_encoding(data), errors="ignore")
    is_json = start.lstrip().startswith(("{", "[")) and _JSON_NODE.search(start)
    return "Chakra's protobuf format as JSON, as chakra_jsonizer writes it" if is_json else ""


def _starts_with_two_messages(data: bytes) -> bool:
    """A node starts with its id or its name. The tag of either is a control character, which no text has."""
    position = 0
    for first_tags in (b"\x08\x0a\x12", b"\x08\x12"):
        length = _VARINT.match(data, position)
        if length is None or length.end() == len(data) or data[length.end()] not in first_tags:
            return False
        position = length.end() + sum((digit & 0x7F) << 7 * place for place, digit in enumerate(length[0]))
    return True
