"""Read calls: of operators, methods, functions and the built-in forms."""

import ast
import sys
from typing import Any

import attrs

from symshape.base import did_you_mean, shorten
from symshape.ops import overload_names
from symshape.program.ir import (
    Call,
    Compute,
    DeviceCopy,
    FunctionCall,
    OnDevice,
    OpaqueCall,
)
from symshape.program.names import BUILTINS, MODULES, TORCH_NAMES, unescaped
from symshape.program.operators import SKIPPABLE, opaque_schema
from symshape.program.parsing.operator_calls import OperatorCalls
from symshape.program.parsing.signatures import fitting_schemas
from symshape.program.parsing.source import dotted_name


class Calls(OperatorCalls):
    def call(self, call: ast.Call) -> Any:
        parts = dotted_name(call.func)
        if len(parts) == 1:
            return self._plain_call(call, parts[0])
        if parts[:1] == ["aten"] and "aten" not in self.variables:
            return self._operator_call(call, parts)
        if parts[:1] == ["ops"] or (parts[1:2] == ["ops"] and parts[0] in MODULES):
            return self._operator_call(call, parts[parts.index("ops") + 1 :])
        if parts == ["math", "sqrt"] and len(call.args) == 1 and not call.keywords:
            return self.compute("sqrt", self.operands(call.args), call)
        if self.is_global(call.func):
            return self._global_call(call, parts)
        if isinstance(call.func, ast.Attribute):
            return self.method_call(call, self.receiver(call.func.value), call.func.attr)
        raise self.source.expected(call, "a call of an operator or a function")

    def _global_call(self, call: ast.Call, parts: list[str]) -> Any:
        takes_tensors = parts[-1] == "complex" and any(  # torch.complex(x, y), and not the number
            isinstance(node, ast.Name) and node.id in self.variables for node in ast.walk(call)
        )
        if self.constants.builder_for(call) and not takes_tensors:
            return self.constant(call)
        full_name = ".".join([TORCH_NAMES.get(parts[0], ""), *parts[1:]])
        if full_name == "torch.Size" and len(call.args) == 1 and not call.keywords:
            return self.value(call.args[0])
        if parts[0] in TORCH_NAMES and not overload_names(f"{parts[0]}::{parts[1]}"):
            return self.function_call(call, full_name)
        return self._operator_call(call, parts)

    def _plain_call(self, call: ast.Call, name: str) -> Any:
        if name in self.context.signatures:
            return self._function_call(call, name)
        if name == "on_device":
            return self._on_device(call)
        if name == "device_copy":
            return self._device_copy(call)
        if name == "opaque":
            return self._opaque_call(call)
        if name == "if_needed":
            return self._call_if_needed(call)
        if name in ("min", "max") and len(call.args) > 1 and not call.keywords:
            return self._reduce(name, call.args, call)
        if name == "len" and len(call.args) == 1 and not call.keywords:
            return Compute("len", self.operands(call.args))
        if self.constants.builder_for(call):
            return self.constant(call)
        if name in BUILTINS:
            raise self.source.error(call, "bad-program", f"{self.source.quote(call)} cannot be used here")
        advice = did_you_mean(name, [*self.context.signatures, *sorted(BUILTINS)])
        advice = f" (did you mean aten.{name}?)" if overload_names(f"aten::{name}") else advice
        advice = "; numbers need no conversion" if name in ("int", "float") else advice
        raise self.source.error(call, "unknown-function", f"there is no function {shorten(name)}{advice}")

    def _on_device(self, call: ast.Call) -> Any:
        given = self.source.arguments(
            call, "on_device", ("value", "device", "fixed"), required=2, positional=3
        )
        fixed = "fixed" in given and self.constants.read_as(given["fixed"], "True or False", bool)
        device = self.constants.device(given["device"])
        return (
            self.value(given["value"])
            if device.is_unknown
            else OnDevice(self.operand(given["value"]), device, fixed)
        )

    def _device_copy(self, call: ast.Call) -> Any:
        given = self.source.arguments(call, "device_copy", ("value", "source", "destination"), required=3)
        source, destination = (self.constants.device(given[end]) for end in ("source", "destination"))
        if source.is_unknown and destination.is_unknown:
            return self.value(given["value"])
        return DeviceCopy(self.operand(given["value"]), source, destination)

    def _call_if_needed(self, call: ast.Call) -> Call:
        inner = self.value(self.source.arguments(call, "if_needed", ["call"], required=1)["call"])
        if not isinstance(inner, Call) or inner.operator.partition(".")[0] not in SKIPPABLE:
            raise self.source.expected(call, "a call of aten.contiguous or aten.sum inside if_needed")
        return attrs.evolve(inner, if_needed=True)

    def _function_call(self, call: ast.Call, name: str) -> FunctionCall:
        parameters, defaults = self.context.signatures[name]
        required = len(parameters) - len(defaults)
        given = self.source.arguments(call, name, parameters, required=required, positional=len(parameters))
        values = dict(zip(given, self.operands(list(given.values()))))
        for parameter, default in zip(parameters[required:], defaults):
            if parameter not in values:
                values[parameter] = self.constant(default)
        return FunctionCall(name, [values[parameter] for parameter in parameters])

    def _operator_call(self, call: ast.Call, parts: list[str]) -> Call:
        if len(parts) not in (2, 3) or parts[0] in MODULES:
            raise self.source.expected(call.func, "an operator such as aten.add or aten.add.Tensor")
        operator = sys.intern(f"{parts[0]}::{'.'.join(map(unescaped, parts[1:]))}")
        return self.operator_call(call, operator, self.operands(call.args))

    def _opaque_call(self, call: ast.Call) -> OpaqueCall:
        if not call.args:
            raise self.source.expected(call, 'opaque("namespace::name", ARGUMENTS, estimate=TYPE)')
        operator = self.constants.read_as(call.args[0], "an operator's name or schema, as a string", str)
        args, keywords = self.operands(call.args[1:]), self.source.keywords(call, "opaque", None)
        costs = {
            name: self._cost(keywords.pop(f"estimated_{name}").value)
            for name in ("flops", "bytes")
            if f"estimated_{name}" in keywords
        }
        estimate = self._estimate(keywords.pop("estimate").value) if "estimate" in keywords else None
        kwargs = {name: self.operand(keyword.value) for name, keyword in keywords.items()}
        result = OpaqueCall(operator, args, kwargs, estimate, **costs)
        with self.source.blaming(call):
            schema = opaque_schema(result)
        bare = ast.copy_location(ast.Call(call.func, [], list(keywords.values())), call)
        fitting_schemas(self.source, bare, schema.name, [schema], len(args))
        return result

    def _cost(self, node: ast.expr) -> Any:
        cost = self.operand(node)
        if self.kind_of(cost) != "int":
            raise self.source.expected(node, "an integer, or an expression in symbols")
        return cost

    def _estimate(self, node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return tuple(map(self._estimate, node.elts))
        base = node.func if isinstance(node, ast.Call) else node
        if isinstance(base, ast.Subscript) and self.is_global(base.value):
            return self.constants.declared_type(node)
        return self.operand(node)
