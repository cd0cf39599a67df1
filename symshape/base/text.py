"""Keep other people's text harmless and short when we show it."""

import re
from collections.abc import Mapping

# Control characters, line separators, text-direction overrides and lone surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """One line of text in which whatever could steer a terminal is escaped."""
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def format_values(values: Mapping[str, object], separator: str = ", ") -> str:
    """As in `B=8, S=16`. A name whose value is None is left out."""
    return separator.join(f"{name}={value}" for name, value in values.items() if value is not None)
