"""The facts about a call on which a property of its result may turn."""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from symshape.conformance.statements.search import Condition
from symshape.conformance.statements.symbolic import POSITIONS
from symshape.ops import Argument, OpOverload, Tensor, leaves
from symshape.ops.mechanisms.outputs import suggest_memory_format
from symshape.tensor import DType, contiguous_format, preserve_format

_ABOUT_A_TENSOR: dict[str, Callable[[Tensor], object]] = {
    "is integer or bool": lambda tensor: tensor.dtype.is_integral,
    "is empty": lambda tensor: tensor.numel() == 0,
    "has no dims": lambda tensor: not tensor.dim(),
    "is contiguous": lambda tensor: tensor.is_contiguous(),
    "is bool": lambda tensor: tensor.dtype is DType.bool,
    "is uint8": lambda tensor: tensor.dtype is DType.uint8,
    "is complex": lambda tensor: tensor.dtype.is_complex,
    "is float16 or bfloat16": lambda tensor: tensor.dtype in (DType.float16, DType.bfloat16),
}


def conditions_of(op: OpOverload) -> dict[str, Condition]:
    arguments = op.schema.arguments
    tensors = [each.name for each in arguments if each.type == "Tensor"][:2]
    tests = [(each.name, text, test) for each in arguments for text, test in _about(each)]
    tests += [(name, f" {text}", test) for name in tensors for text, test in _ABOUT_A_TENSOR.items()]
    conditions = {name + text: _on(name, test) for name, text, test in tests}
    if target := next((each.name for each in arguments if each.is_written), ""):
        conditions[f"{target} has the result's sizes already"] = lambda run: (
            run.given[target].shape == run.used[target].shape
        )
    return conditions


def edges_of(op: OpOverload) -> dict[str, Condition]:
    """The unusual calls that an implementer is likely to forget."""
    tests: list[tuple[str, str, Callable[[Any], object]]] = []
    for each in [each for each in op.schema.arguments if each.type == "Tensor"][:1]:
        tests += [(each.name, text, _ABOUT_A_TENSOR[text]) for text in ("has no dims", "is empty")]
        tests.append((each.name, "is channels-last", _is_channels_last))
    for each in op.schema.arguments:
        if each.element_type in ("int", "SymInt") and not POSITIONS.fullmatch(each.name):
            tests.append((each.name, "is negative", lambda value: min(leaves([value])) < 0))
        if each.type.startswith(("int[", "SymInt[")):
            tests.append((each.name, "is []", lambda value: value == ()))
        if re.match(r"(int|SymInt)\[[2-9]", each.type):
            tests.append((each.name, "has one value", lambda value: len(value) == 1))
    return {f"{name} {text}": _on(name, test) for name, text, test in tests}


def _is_channels_last(tensor: Tensor) -> bool:
    return suggest_memory_format(tensor) is not contiguous_format and not tensor.is_contiguous()


def _on(name: str, test: Callable[[Any], object]) -> Condition:
    return lambda run: test(run.given[name])


def _about(argument: Argument) -> Iterator[tuple[str, Callable[[Any], object]]]:
    if argument.element_type == "MemoryFormat":
        yield " names a layout", lambda value: value not in (None, preserve_format)
    if argument.type.endswith("?"):
        yield " is given", lambda value: value is not None
        yield " is None", lambda value: value is None
    if argument.type.startswith(("int[", "SymInt[")):
        yield " is []", lambda value: value == ()
    if argument.name == "pad":
        yield " has a positive item", lambda value: max(value) > 0
    if argument.type.rstrip("?") == "bool":
        yield " is true", lambda value: value is True
        yield " is false", lambda value: value is False
    for index in range(int(argument.type[5:-1] or 0) if argument.type.startswith("bool[") else 0):
        yield f"[{index}] is true", itemgetter(index)
