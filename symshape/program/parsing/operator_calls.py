"""Read a call of an operator: by its own name, or by a spelling from PyTorch's Python API."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import attrs

from symshape.api import (
    CONVERSIONS,
    HAND_WRITTEN,
    SPELLINGS,
    Spelling,
    advice,
    as_device,
    schema_arguments,
    schema_keywords,
    unwrapped,
)
from symshape.base import InputError, RejectedError, shorten
from symshape.devices import Device
from symshape.ops import Schema
from symshape.program.ir import Call, Compute, Operand
from symshape.program.names import unescaped
from symshape.program.operations import function_operation, parameters_of
from symshape.program.operators import schemas_of
from symshape.program.parsing.expressions import Expressions
from symshape.program.parsing.signatures import fitting_schemas, result_kinds, takes_one_list

# The operation that a method is, by its name and how many arguments it has.
_ACCESSORS = {
    **{(name, 0): name for name in ("dim", "numel", "storage_offset")},
    **{(name, 1): name for name in ("size", "stride")},
    ("size", 0): "shape",
    ("stride", 0): "strides",
}
# Written by hand for Python. A program calls the operator, whose devices the planner can then follow.
_PLAIN_METHODS = ("contiguous", "item", "split", "nonzero")


class OperatorCalls(Expressions):
    def operator_call(self, call: ast.Call, operator: str, args: list[Operand]) -> Call:
        for keyword in call.keywords:
            keyword.arg = keyword.arg and unescaped(keyword.arg)
        kinds = self._checked(call, operator, len(args))
        kwargs = {str(keyword.arg): self.operand(keyword.value) for keyword in call.keywords}
        self.result_kinds = kinds
        return Call(operator, args, kwargs)

    def _checked(self, call: ast.Call, operator: str, positional: int) -> tuple[Any, ...]:
        """The kinds of the call's results, once its count and keywords are seen to fit a schema."""
        form = (operator, positional, *[keyword.arg for keyword in call.keywords])
        if form not in self.context.checked_calls:
            schemas, callee = self._schemas(operator, call), operator.replace("::", ".")
            fitting = fitting_schemas(self.source, call, callee, schemas, positional)
            self.context.checked_calls[form] = result_kinds(fitting)
        return self.context.checked_calls[form]

    def _schemas(self, operator: str, call: ast.Call) -> list[Schema]:
        with self.source.blaming(call):
            return schemas_of(operator)

    def function_call(self, call: ast.Call, full_name: str) -> Call | Compute:
        """`torch.sum(x, dim=1)`, `F.linear(x, w)`."""
        if full_name in HAND_WRITTEN:
            return self._hand_written(call, full_name, [])
        if full_name not in SPELLINGS:
            owner, _, name = full_name.rpartition(".")
            message = (
                f"there is no function {shorten(full_name)}{advice(owner, name).replace('ops.aten', 'aten')}"
            )
            raise self.source.error(call, "unknown-function", message)
        return self._from_table(call, SPELLINGS[full_name], [])

    def method_call(self, call: ast.Call, receiver: Operand, method: str) -> Call | Compute:
        """Any `aten` operator may be written as a method, also one that PyTorch has no method for."""
        full_name, keywords = f"Tensor.{method}", [keyword.arg for keyword in call.keywords]
        nodes = [*call.args, *(keyword.value for keyword in call.keywords)]
        if keywords in ([], ["dim"]) and (accessor := _ACCESSORS.get((method, len(nodes)))):
            return Compute(accessor, [receiver, *self.operands(nodes)])
        if method in ("to", "type", "cpu", "cuda", *CONVERSIONS):
            return self._conversion(call, receiver, method)
        if method == "where" and len(call.args) == 2:
            condition, other = self.operands(call.args)
            return self.operator_call(call, "aten::where", [condition, receiver, other])
        is_plain = method.startswith("__") or (method in _PLAIN_METHODS and "as_tuple" not in keywords)
        if callable(HAND_WRITTEN.get(full_name)) and not is_plain:
            return self._hand_written(call, full_name, [receiver])
        spelling = SPELLINGS.get(full_name) or Spelling(
            method, "spread" * takes_one_list(self._schemas(f"aten::{method}", call)), ""
        )
        return attrs.evolve(self._from_table(call, spelling, [receiver]), if_needed=method == "contiguous")

    def _conversion(self, call: ast.Call, receiver: Operand, method: str) -> Call:
        args, implied = self.operands(call.args), {}
        match method, args:
            case "cpu" | "cuda", []:
                implied["device"] = method
            case "to" | "cuda", [str() | int() | Device() as device]:
                args, implied["device"] = [], as_device(device)
            case _ if method in CONVERSIONS:
                args = [CONVERSIONS[method], *args]
        checked = self.operator_call(call, "aten::to", [receiver, *args])
        if implied.keys() & checked.kwargs.keys():
            raise self.source.error(call, "repeated-attribute", f"{method} is given its device twice")
        return attrs.evolve(checked, kwargs=implied | checked.kwargs)

    def _from_table(self, call: ast.Call, spelling: Spelling, receiver: list[Operand]) -> Call:
        args = self._positional(call, spelling.form, receiver)
        keywords = self.source.keywords(call, spelling.operator, None)
        given = {unescaped(name): self.operand(keyword.value) for name, keyword in keywords.items()}
        operator, renamed = spelling.operator, []
        kwargs: dict[str, Operand] = {}
        with self._as_input(call):
            if spelling.form.startswith("("):
                operator, kwargs = unwrapped(spelling, args, given)
                required = [name for name, each in schema_arguments(operator).items() if not each.has_default]
                args = [kwargs.pop(name) for name in takewhile(kwargs.__contains__, required)]
                renamed = [ast.copy_location(ast.keyword(name, call), call) for name in kwargs]
            else:
                for (written, value), keyword in zip(given.items(), keywords.values()):
                    kwargs |= (named := schema_keywords(operator, {written: value}))
                    renamed += [
                        ast.copy_location(ast.keyword(name, keyword.value), keyword) for name in named
                    ]
        kinds = self._checked(
            ast.copy_location(ast.Call(call.func, [], renamed), call), f"aten::{operator}", len(args)
        )
        self.result_kinds = (spelling.fields,) if spelling.fields else kinds
        return Call(f"aten::{operator}", args, kwargs)

    def _positional(self, call: ast.Call, form: str, receiver: list[Operand]) -> list[Operand]:
        may_spread = form in ("spread", "several")
        if may_spread and any(isinstance(node, ast.Starred) for node in call.args):
            return [*receiver, self.named(self.joined(call.args), call)]
        args = self.operands(call.args)
        is_one_size = form == "spread" and len(args) == 1 and self.kind_of(args[0]) == "int"
        if may_spread and (
            is_one_size or (len(args) > 1 and type(args[0]) is not tuple and type(args[-1]) is not bool)
        ):
            return [*receiver, tuple(args)]
        return [*receiver, *args]

    def _hand_written(self, call: ast.Call, full_name: str, receiver: list[Operand]) -> Compute:
        """It may look at its tensors, so it is called when the program runs."""
        signature = parameters_of(full_name)
        rest = [
            index
            for index, each in enumerate(signature.parameters.values())
            if each.kind is each.VAR_POSITIONAL and "Tensor" in each.annotation
        ]
        if rest and any(isinstance(node, ast.Starred) for node in call.args):
            args = [*self.operands(call.args[: rest[0]]), self.named(self.joined(call.args[rest[0] :]), call)]
        else:
            args = [*receiver, *self.operands(call.args)]
        keywords = self.source.keywords(call, full_name, list(signature.parameters)[len(receiver) :])
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            raise self.source.error(call, "schema-mismatch", f"{full_name}: {error}") from None
        values = self.operands([keyword.value for keyword in keywords.values()])
        return Compute(function_operation(full_name, len(args), keywords), [*args, *values])

    @contextmanager
    def _as_input(self, call: ast.Call) -> Iterator[None]:
        """What Python would refuse when it ran is here a fault of the text."""
        try:
            yield
        except RejectedError as error:
            raise InputError(error.code, error.message, self.source.position(call)) from None
