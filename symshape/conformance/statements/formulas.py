"""A rule's result as a formula, for a few forms of call."""

import re
import string
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from symshape.base import SymshapeError
from symshape.conformance.statements.notation import show_value
from symshape.conformance.statements.observations import Observation, clarity
from symshape.conformance.statements.symbolic import SymbolicCall, readable
from symshape.generation.calls import Call
from symshape.ops import Tensor, tensors_in

_MAX_FORMULAS = 3
_MAX_TRIES = 8
_MAX_LENGTH = 1500


def formulas(accepted: Sequence[Observation], with_strides: bool) -> list[str]:
    """Of the simplest calls that differ in a flag or a rank, those whose results differ."""
    forms: dict[str, Observation] = {}
    for each in sorted((each for each in accepted if each.is_typical), key=clarity):
        forms.setdefault(_form(each), each)
    found: dict[str, str] = {}
    for each in list(forms.values())[:_MAX_TRIES]:
        try:
            call, result, conditions = _formula(each, with_strides)
        except SymshapeError:
            continue
        if len(text := f"{call} -> {result}{conditions}") <= _MAX_LENGTH:
            found.setdefault(result, text)
        if len(found) == _MAX_FORMULAS:
            break
    return list(found.values())


def _form(observation: Observation) -> str:
    flags = [value for value in observation.given.values() if isinstance(value, bool | str)]
    return repr(
        [flags, [each.dim() for each in (*observation.call.tensors[:1], *tensors_in(observation.result)[:1])]]
    )


def _formula(observation: Observation, with_strides: bool) -> tuple[str, str, str]:
    storages = [each.untyped_storage() for each in tensors_in(list(observation.used.values()))]
    is_view = any(each.untyped_storage() in storages for each in tensors_in(observation.result))
    reads_layout = is_view or not tensors_in(observation.result)
    first = SymbolicCall(observation.call, 2, reads_layout)
    first.run()
    run = SymbolicCall(observation.call, 2, reads_layout, first.equalities())
    result = run.run()
    conditions = [
        f"({each})" if " or " in str(each) else str(each) for each in run.env.guards + run.env.checks
    ]
    conditions += [
        f"{name} comes from the data" for name, each in run.env.symbols.items() if each.hint is None
    ]
    parts = (
        _show_call(run, observation.call),
        _show(result, with_strides or is_view, is_view),
        f", where {' and '.join(conditions)}" if conditions else "",
    )
    letters = _letters(run)
    pattern = re.compile(r"\b\w+\b")
    call, value, where = (readable(pattern.sub(lambda m: letters.get(m[0], m[0]), each)) for each in parts)
    return call, value, where


def _letters(run: SymbolicCall) -> dict[str, str]:
    """Short names for the tensors' symbols: capitals for sizes, `s0` for strides and `o` for an offset."""
    tensors = [name for name, value in run.arguments.items() if tensors_in(value)]
    names = [name for name in run.env.symbols if name.partition("__")[0] in tensors]
    strides, offsets = ([name for name in names if word in name] for word in ("__stride", "__offset"))
    sizes = [name for name in names if name not in (*strides, *offsets)]
    return {
        **dict(zip(sizes, string.ascii_uppercase)),
        **{name: f"s{index}" for index, name in enumerate(strides)},
        **{name: f"o{index or ''}" for index, name in enumerate(offsets)},
    }


def _show_call(run: SymbolicCall, call: Call) -> str:
    """The arguments that concern sizes or layout."""
    kinds = {each.name: each.element_type for each in call.op.schema.arguments}
    parts = []
    for name, value in run.arguments.items():
        text = _show(value, run.with_strides, run.with_strides)
        if (
            value is not None
            and kinds[name] not in ("ScalarType", "Device", "Layout")
            and name != "pin_memory"
        ):
            items = [f"{name}__{index}" for index in range(len(value))] if isinstance(value, list) else []
            is_free = bool(items) and text == f"[{', '.join(items)}]"
            parts.append(
                f"len({name})={len(items)}" if is_free else name if text == f"{name}_" else f"{name}={text}"
            )
    return ", ".join(parts)


def _show(value: Any, with_strides: bool, with_offset: bool) -> str:
    if isinstance(value, list | tuple):
        items = [_show(item, with_strides, with_offset) for item in value]
        # A long formula is written once.
        items[1:] = [
            "the same" if item == last and len(item) > 40 else item for last, item in pairwise(items)
        ]
        return f"[{', '.join(items)}]"
    if not isinstance(value, Tensor):
        return show_value(value)
    layout = [f"strides {show_value(value.stride())}"] * with_strides
    layout += [f"offset {value.storage_offset()}"] * with_offset
    return show_value(value.shape) + (f"{{{', '.join(layout)}}}" if layout else "")
