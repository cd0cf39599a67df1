"""Read one function: its attributes and its signature, around its statements."""

import ast
import difflib

import attrs

from symshape.base import InputError, plural, shorten
from symshape.devices import UNKNOWN_DEVICE, VirtualDevice
from symshape.program.ir import (
    Function,
    Parameter,
)
from symshape.program.parsing.expressions import Context
from symshape.program.parsing.source import dotted_name
from symshape.program.parsing.statements import Statements, kind_of_type
from symshape.program.structure import require_bounded
from symshape.program.types import ANY, OpenType, Type

_DEVICE_ATTRIBUTES = ("param_devices", "result_device")


class FunctionReader(Statements):
    def __init__(self, context: Context, node: ast.FunctionDef) -> None:
        super().__init__(context)
        self._node = node

    def read(self) -> Function:
        node = self._node
        attributes = self._attributes()
        parameters = [self._parameter(argument) for argument in (*node.args.posonlyargs, *node.args.args)]
        if devices := attributes.pop("param_devices", None):
            parameters = self._with_devices(parameters, devices)
        result_device = attributes.pop("result_device", None)
        self.statements(node.body)
        return Function(
            node.name,
            parameters,
            self.block,
            self.result,
            ANY if node.returns is None else self.constants.declared_type(node.returns),
            UNKNOWN_DEVICE if result_device is None else self.constants.device(result_device),
            {name: require_bounded(self.constants.read(value)) for name, value in attributes.items()},
            self.source.position(node),
            self.source.position(self.returned_by or node),
        )

    def _attributes(self) -> dict[str, ast.expr]:
        found: dict[str, ast.expr] = {}
        for decorator in self._node.decorator_list:
            if (
                not isinstance(decorator, ast.Call)
                or dotted_name(decorator.func) != ["attributes"]
                or decorator.args
            ):
                raise self.source.expected(decorator, "@attributes(NAME=VALUE, ...)")
            for name, keyword in self.source.keywords(decorator, self._node.name, None).items():
                if name in found:
                    raise self.source.given_twice(keyword, self._node.name, None)
                if name not in _DEVICE_ATTRIBUTES and _looks_like_a_device_attribute(name):
                    valid = "the valid ones for devices are param_devices and result_device"
                    message = f"{shorten(name)} would place nothing; {valid}"
                    raise self.source.error(keyword, "misplaced-attribute", message)
                found[name] = keyword.value
        return found

    def _parameter(self, node: ast.arg) -> Parameter:
        if node.arg in self.variables:
            raise self.source.error(
                node, "repeated-name", f"the parameter {shorten(node.arg)} is given twice"
            )
        with self.source.blaming(node):
            declared = ANY if node.annotation is None else self.constants.declared_type(node.annotation)
        return Parameter(self.bind(node.arg, kind_of_type(declared)), declared, self.source.position(node))

    def _with_devices(self, parameters: list[Parameter], node: ast.expr) -> list[Parameter]:
        specs = self.constants.read(node)
        if type(specs) is not tuple or len(specs) != len(parameters):
            what = f"param_devices to list {plural(len(parameters), 'device')}, one for each parameter"
            raise self.source.expected(node, what)
        with self.source.blaming(node):
            return [
                attrs.evolve(each, type=_placed(each.type, self.constants.as_device(spec, node), each.name))
                for each, spec in zip(parameters, specs)
            ]


def _looks_like_a_device_attribute(name: str) -> bool:
    is_known_slip = name in ("device", "virtual_device", "fixed")
    return is_known_slip or bool(difflib.get_close_matches(name[:100], _DEVICE_ATTRIBUTES, cutoff=0.8))


def _placed(declared: Type, device: VirtualDevice, name: str) -> Type:
    if isinstance(declared, tuple):
        return tuple(_placed(field, device, name) for field in declared)
    if isinstance(declared, OpenType) and declared.kind not in ("Any", "Tensor"):
        if device.type not in (None, "cpu"):
            raise InputError(
                "misplaced-attribute", f"{name} is a number on the host, so it cannot be on {device}"
            )
        return declared
    joined = declared.device.join(device)
    if joined is None:
        message = f"param_devices puts {name} on {device}, but its type puts it on {declared.device}"
        raise InputError("device-conflict", message)
    return attrs.evolve(declared, device=joined)
