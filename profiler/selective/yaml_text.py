"""YAML with limits, without repeated keys, and with a line for every error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import yaml

from profiler.selective.fields import FieldError, KeyPath
from symshape.base import MIB, InputError, LimitError, Position, shorten

MAX_BYTES = 16 * MIB
MAX_VALUES = 250_000
MAX_DEPTH = 16

_TAG = "tag:yaml.org,2002:"
_USUAL_CAUSES = {
    "\n\t": "; indent with spaces, not tabs",
    "\xa0": "; replace the file's no-break spaces by plain ones",
    "\n```": "; remove the Markdown fence",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Knows what an operator list can hold and no more. Numbers and dates stay text."""

    yaml_constructors: ClassVar[dict[str | None, Any]] = {
        None: yaml.SafeLoader.construct_undefined,
        **{_TAG + kind: yaml.SafeLoader.yaml_constructors[_TAG + kind] for kind in ("null", "seq", "map")},
        **{_TAG + kind: yaml.SafeLoader.construct_yaml_str for kind in ("str", "int", "float", "timestamp")},
        _TAG + "bool": lambda self, node: self.bool_values.get(str(self.construct_scalar(node)).lower()),
        # `yaml.dump` tags the debug info of PyTorch's own `to_dict` like this.
        _TAG + "python/tuple": yaml.SafeLoader.construct_yaml_seq,
    }


def format_yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, width=sys.maxsize)


@contextmanager
def parsed_yaml(text: str, source: str) -> Iterator[Any]:
    """The document's data. A `FieldError` that the block raises is given its line."""
    if len(text) > MAX_BYTES:
        raise LimitError(
            f"it is larger than an operator list's limit of {MAX_BYTES // MIB} MiB", Position(source)
        )
    try:
        _check_size(text, source)
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            raise InputError("empty-file", "it is empty", Position(source, 1))
        _check_keys(root, source)
        data = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        message = f"not valid YAML: {shorten(', '.join(filter(None, (error.context, error.problem))), 200)}"
        hint = next((hint for mark, hint in _USUAL_CAUSES.items() if mark in f"\n{text}"), "")
        raise InputError("bad-yaml", message + hint, _position(source, error.problem_mark)) from None
    except (yaml.reader.ReaderError, UnicodeError):
        line = next((n for n, row in enumerate(text.split("\n"), 1) if not row.expandtabs().isprintable()), 1)
        raise InputError("bad-yaml", "not valid YAML: a control character", Position(source, line)) from None
    try:
        yield data
    except FieldError as error:
        error.where = _position(source, _locate(root, error.path).start_mark)
        raise


def _position(source: str, mark: Any) -> Position:
    return Position(source, mark.line + 1, mark.column + 1) if mark else Position(source)


def _check_size(text: str, source: str) -> None:
    """Count an alias as all that it stands for. Events come without recursion, so any nesting is safe."""
    values = characters = 0
    open_collections: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                message = f"the alias *{shorten(str(event.anchor))} does not follow a finished anchor"
                raise InputError("bad-yaml", message, _position(source, event.start_mark))
            values, characters = values + anchored[event.anchor][0], characters + anchored[event.anchor][1]
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_collections.pop()
            anchored[anchor] = values - values_before, characters - characters_before
        if len(open_collections) > MAX_DEPTH:
            message = f"it is nested deeper than the limit of {MAX_DEPTH}"
            raise LimitError(message, _position(source, event.start_mark))
        if values > MAX_VALUES or characters > MAX_BYTES:
            message = f"with aliases expanded, it is past {MAX_VALUES:,} values or {MAX_BYTES // MIB} MiB"
            raise LimitError(message, _position(source, event.start_mark))


def _check_keys(root: yaml.Node, source: str) -> None:
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            first_lines: dict[str, int] = {}
            for key, value in node.value:
                where = _position(source, key.start_mark)
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError("wrong-type", "a key must be a string", where)
                if key.value in first_lines:
                    message = f"the key {shorten(key.value)!r} is already on line {first_lines[key.value]}"
                    raise InputError("repeated-key", message, where)
                first_lines[key.value] = key.start_mark.line + 1
                pending.append(value)


def _locate(node: yaml.Node, path: KeyPath) -> yaml.Node:
    """The key or the item at the end of the path."""
    found = node
    for step in path:
        if isinstance(step, int):
            found = node = node.value[step]
        else:
            found, node = next(pair for pair in reversed(node.value) if pair[0].value == step)
    return found
