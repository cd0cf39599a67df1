"""The `.pyi` files of symshape's spellings, from the table, the schemas and the hand-written functions."""

import inspect
import keyword
import re
from pathlib import Path

from symshape.api import HAND_WRITTEN, SPELLINGS, names_in, schema_keyword
from symshape.api.arguments import python_signature, schema_arguments
from symshape.ops import OpPacket, Tensor
from symshape.tensor.dtypes import DTYPE_NAMES

PACKAGE = Path(__file__).parents[2] / "symshape"
MODULES = {
    "torch": "api/torch_functions",
    **{
        f"torch.{name}": name.replace(".", "/")
        for name in ("linalg", "fft", "special", "nn.functional", "nn.utils.rnn")
    },
}
NOTICE = """\
# Written by tests/tools/generate_schemas.py. Do not edit.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
"""
IMPORTS = """\
import builtins
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, overload

from symshape.api import return_types
from symshape.devices import Device
from symshape.dims import Int, SymBool, SymFloat, SymInt
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, Shape

_Int: TypeAlias = Int | Tensor
_Real: TypeAlias = builtins.float | SymInt | SymFloat | Tensor
_Scalar: TypeAlias = builtins.complex | SymInt | SymFloat | SymBool | Tensor
_DType: TypeAlias = DType | builtins.type[builtins.complex]
_Device: TypeAlias = Device | str | builtins.int

"""
SHARED = {
    "Tensor": "Tensor",
    "bool": "bool",
    "str": "str",
    "Layout": "Layout",
    "MemoryFormat": "MemoryFormat",
}
TAKES = SHARED | {
    "int": "_Int",
    "SymInt": "_Int",
    "float": "_Real",
    "Scalar": "_Scalar",
    "ScalarType": "_DType",
    "Device": "_Device",
}
GIVES = SHARED | {"int": "int", "SymInt": "Int", "float": "float", "ScalarType": "DType"}
PYTHON_ONLY = {
    "reduction": "str",
    "inplace": "bool",
    "return_indices": "bool",
    "size_average": "bool",
    "reduce": "bool",
}
NUMPY_NAMES = {"dim": "axis", "keepdim": "keepdims"}


def annotation(schema_type):
    if schema_type.endswith("?"):
        return f"{annotation(schema_type[:-1])} | None"
    if not schema_type.endswith("]"):
        return TAKES.get(schema_type, "Any")
    element, _, length = schema_type[:-1].rpartition("[")
    return f"Sequence[{annotation(element)}]" + (" | _Int" if length and element in ("int", "SymInt") else "")


def result_annotation(spelling, schema):
    types = [
        GIVES.get(each.type, "tuple[Tensor, ...]" if each.type == "Tensor[]" else "Any")
        for each in schema.returns
    ]
    if len(types) > 1:
        return f"return_types.{spelling.operator}" if spelling.fields else f"tuple[{', '.join(types)}]"
    return types[0] if types else "None"


def parameter(name, type_text, has_default):
    return f"{name}{'_' * keyword.iskeyword(name)}: {type_text}{' = ...' * has_default}"


def from_schemas(spelling, is_method):
    """Each way to call a row of the table, as its parameters, less a method's `self`, and its result."""
    schemas = [op.schema for op in OpPacket(f"aten::{spelling.operator}").overloads()]
    has_out = not is_method and any(schema.outs for schema in schemas)
    for schema in schemas:
        arguments = list(schema.arguments)
        if schema.outs or (is_method and [each.type for each in arguments[:1]] != ["Tensor"]):
            continue
        if is_method:
            del arguments[0]
        is_factory = any(each.name == "pin_memory" for each in arguments)
        extras = ["out: Tensor | Sequence[Tensor] | None = ..."] * has_out + [
            "requires_grad: bool = ..."
        ] * is_factory
        for names in ({"self": "input"}, {"self": "input"} | NUMPY_NAMES):
            texts = {
                each: parameter(names.get(each.name, each.name), annotation(each.type), each.has_default)
                for each in arguments
            }
            positional = [text for each, text in texts.items() if not each.keyword_only]
            by_name = [text for each, text in texts.items() if each.keyword_only] + extras
            result = result_annotation(spelling, schema)
            yield [*positional, *["*"] * bool(by_name), *by_name], result
            if (
                spelling.form in ("spread", "several")
                and len(positional) == 1
                and "Sequence[_Int]" in positional[0]
            ):
                yield ["*values: _Int", *by_name], result


def from_wrapper(spelling, is_method):
    arguments, parameters = schema_arguments(spelling.operator), []
    for name, each in [*python_signature(spelling.form).parameters.items()][is_method:]:
        type_text = PYTHON_ONLY.get(name) or annotation(
            arguments[schema_keyword(spelling.operator, name)].type
        )
        type_text += " | None" * (each.default is None and not type_text.endswith("None"))
        parameters.append(parameter(name, type_text, each.default is not each.empty))
    yield parameters, "Any" if "return_indices" in spelling.form else "Tensor"


def from_function(function, is_method):
    signature = inspect.signature(function)
    parameters = [
        each if each.default is each.empty else each.replace(default=...)
        for each in signature.parameters.values()
    ]
    text = str(inspect.Signature(parameters[is_method:])).replace("'", "").replace("Ellipsis", "...")
    yield [text[1:-1]] if text != "()" else [], signature.return_annotation


def definitions(owner, name):
    is_method, full_name = owner == "Tensor", f"{owner}.{name}"
    function, spelling = HAND_WRITTEN.get(full_name), SPELLINGS.get(full_name)
    if isinstance(function, property) and function.fset:
        return [f"{name}: {function.fget.__annotations__['return']}"]
    if isinstance(function, classmethod):
        return []
    if function:
        forms = from_function(getattr(function, "fget", function), is_method)
    else:
        forms = (from_wrapper if spelling.form.startswith("(") else from_schemas)(spelling, is_method)
    lines = dict.fromkeys(
        f"def {name}({', '.join(['self'] * is_method + given)}) -> {result}: ..." for given, result in forms
    )
    is_attribute = isinstance(function, property) or (not function and spelling.form == "attribute")
    decorators = ["@property"] * is_attribute + ["@overload"] * (len(lines) > 1)
    return [text for line in lines for text in (*decorators, line)]


def body(owner, names):
    """The definitions, with each builtin type that one of them hides written out in full."""
    text = "\n".join(
        line for name in sorted(names) if not re.match("_[^_]", name) for line in definitions(owner, name)
    )
    return (
        re.sub(
            r"(?<!def )(?<![.\w])(bool|int|float|complex)\b(?!:)|(?<=-> )(bool|int|float)",
            r"builtins.\g<0>",
            text,
        )
        + "\n"
    )


def is_accessor(name):
    return getattr(vars(Tensor)[name], "__module__", None) == Tensor.__module__


def stubs():
    """The text of each file, by its path."""
    texts = {path: IMPORTS + body(owner, names_in(owner)) for owner, path in MODULES.items()}
    texts["api/torch_functions"] += "".join(f"{name}: DType\n" for name in DTYPE_NAMES)
    methods = body("Tensor", [name for name in names_in("Tensor") if not is_accessor(name)])
    texts["api/tensor_methods"] = IMPORTS + "class TensorMethods:\n" + re.sub("(?m)^(?=.)", "    ", methods)
    fields = {each.operator: each.fields for each in SPELLINGS.values() if each.fields}
    texts["api/return_types"] = (
        "from typing import NamedTuple\n\nfrom symshape.ops.tensor import Tensor\n"
        + "".join(
            f"\nclass {operator}(NamedTuple):\n" + "".join(f"    {name}: Tensor\n" for name in names)
            for operator, names in sorted(fields.items())
        )
    )
    return {PACKAGE / f"{path}.pyi": NOTICE + text for path, text in texts.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
