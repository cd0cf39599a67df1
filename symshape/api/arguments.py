"""From the arguments that PyTorch's Python API takes to those that an operator's schema names.

Nothing here looks inside a tensor, so a program's text goes through the same steps before it runs.
"""

import ast
from collections.abc import Mapping, Sequence
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from symshape.api.table import Spelling
from symshape.base import RejectedError, shorten
from symshape.devices import Device
from symshape.ops import Argument, OpPacket
from symshape.tensor import DType

_SYNONYMS = {
    **dict.fromkeys(("input", "x", "a", "x1"), "self"),
    "x2": "other",
    "axis": "dim",
    "keepdims": "keepdim",
    "training": "train",
}
_PYTHON_TYPES = {bool: DType.bool, int: DType.int64, float: DType.float64, complex: DType.complex128}


def as_dtype(value: Any) -> Any:
    """Python's own number types stand for the widest dtype of their kind."""
    return _PYTHON_TYPES.get(value, value) if type(value) is type else value


def as_device(value: Any) -> Any:
    return Device("cuda", value) if type(value) is int else value


def choice(name: str, value: object, choices: Sequence[str]) -> int:
    """The number by which operators know an option that Python names."""
    if not isinstance(value, str) or value not in choices:
        message = f"{name} must be one of {', '.join(choices)}, got {shorten(repr(value))}"
        raise RejectedError("bad-argument", message)
    return choices.index(value)


def reduction_code(reduction: str, size_average: bool | None = None, reduce: bool | None = None) -> int:
    """Either of the two older flags takes the place of `reduction`."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    return choice("reduction", reduction, ("none", "mean", "sum"))


@cache
def schema_arguments(operator: str) -> dict[str, Argument]:
    """The arguments of all the operator's overloads, by name."""
    return {
        each.name: each for op in OpPacket(f"aten::{operator}").overloads() for each in op.schema.arguments
    }


def schema_keyword(operator: str, keyword: str) -> str:
    names = schema_arguments(operator)
    return _SYNONYMS[keyword] if keyword not in names and _SYNONYMS.get(keyword) in names else keyword


def schema_keywords(operator: str, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for keyword, value in kwargs.items():
        name = schema_keyword(operator, keyword)
        if name != keyword and (name in kwargs or name in found):
            raise RejectedError("schema-mismatch", f"{name} is given twice, once as {keyword}")
        if name == "out":
            found.update(_outs(operator, value))
        elif name == "requires_grad" or (name == "dtype" and value is None):
            continue  # the first changes no metadata, and the second asks for the schema's default
        else:
            found[name] = (
                as_dtype(value) if name == "dtype" else as_device(value) if name == "device" else value
            )
    return found


def _outs(operator: str, out: Any) -> dict[str, Any]:
    """Python has one `out`, whatever the schema calls its outputs."""
    if out is None:
        return {}
    tensors = out if isinstance(out, list | tuple) else [out]
    for op in OpPacket(f"aten::{operator}").overloads():
        if len(op.schema.outs) == len(tensors) and op.schema.outs[0].type == "Tensor":
            return {argument.name: tensor for argument, tensor in zip(op.schema.outs, tensors)}
    return {"out": out}


@cache
def python_signature(form: str) -> Signature:
    """A row's parameter list, such as `(input, p=0.5)`, which is read and not run."""
    call = ast.parse(f"f{form}", mode="eval").body
    assert isinstance(call, ast.Call)
    defaults = {ast.unparse(name): Parameter.empty for name in call.args}
    defaults |= {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    return Signature(
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=value) for name, value in defaults.items()]
    )


def unwrapped(
    spelling: Spelling, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The operator that a Python wrapper calls, and its arguments by name."""
    operator, signature = spelling.operator, python_signature(spelling.form)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        message = f"{shorten(str(error))}; the parameters are {signature}"
        raise RejectedError("schema-mismatch", message, operator=f"aten::{operator}") from None
    bound.apply_defaults()
    given = bound.arguments
    if _flag(given, "return_indices") and not operator.endswith("_with_indices"):
        operator += "_with_indices"
    if _flag(given, "inplace"):
        operator += "_"
    if "reduction" in given:
        older = given.pop("size_average", None), given.pop("reduce", None)
        given["reduction"] = reduction_code(given["reduction"], *older)
    arguments = schema_arguments(operator)
    named = schema_keywords(operator, given).items()
    return operator, {
        name: value for name, value in named if value is not None or not arguments[name].has_default
    }


def _flag(given: dict[str, Any], name: str) -> bool:
    value = given.pop(name, False)
    if not isinstance(value, int):
        raise RejectedError("schema-mismatch", f"{name} must be True or False")
    return bool(value)
