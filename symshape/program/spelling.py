"""How constants, types and devices are written in a program."""

from collections.abc import Iterable, Mapping
from typing import Any

from symshape.devices import CompilationConfig, Device, Target, VirtualDevice
from symshape.dims import Poly, format_expr
from symshape.program.ir import (
    MetaRef,
    OpaqueValue,
    Var,
)
from symshape.program.names import SHORT_DTYPE_NAMES
from symshape.program.types import OpenType, TensorType, Type
from symshape.tensor import strided


def quoted(text: str) -> str:
    """A string literal in double quotes, with whatever is not printable escaped."""
    body = repr("\"'" + text)[4:-1]
    return (
        '"' + "\\\\".join(part.replace("\\'", "'") for part in body.split("\\\\")).replace('"', '\\"') + '"'
    )


def call_text(callee: str, parts: Iterable[str]) -> str:
    return f"{callee}({', '.join(parts)})"


class Speller:
    """Writes constants, types and devices."""

    def literal(self, value: Any) -> str:
        match value:
            case int():
                return str(value)
            case Var(name):
                return name
            case Poly():
                return format_expr(value)
            case str():
                return quoted(value)
            case Device():
                return f'device("{value}")'
            case tuple():
                return f"[{', '.join(map(self.literal, value))}]"
            case dict():
                return "{" + ", ".join(f"{quoted(k)}: {self.literal(v)}" for k, v in value.items()) + "}"
            case complex():
                return f"complex({value.real}, {value.imag})"
            case MetaRef(key, index):
                return f"meta[{quoted(key)}][{index}]"
            case OpaqueValue(kind):
                return f"opaque_value({quoted(kind)})"
            case TensorType() | OpenType():
                return self.declared_type(value)
            case VirtualDevice():
                return self._virtual_device(value)
            case Target():
                return self._target(value)
        return "..." if value is ... else str(value)

    def keywords(self, values: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.literal(value)}" for name, value in values.items()]

    def declared_type(self, declared: Type) -> str:
        if isinstance(declared, tuple):
            return f"tuple[{', '.join(map(self.declared_type, declared)) or '()'}]"
        device = [] if declared.device.is_unknown else [f"device={self.device(declared.device)}"]
        if isinstance(declared, OpenType):
            return call_text(declared.kind, device) if device else declared.kind
        dtype = SHORT_DTYPE_NAMES.get(declared.dtype, declared.dtype.name)
        text = f"{dtype}[{', '.join(map(format_expr, declared.sizes)) or '()'}]"
        options = {
            "strides": declared.strides,
            "offset": declared.offset or None,
            "layout": None if declared.layout is strided else declared.layout,
            "storage": declared.storage,
            "storage_nbytes": declared.storage_nbytes,
            "python_policy": declared.python_policy.spelling if declared.python_policy else None,
            "custom_policy": declared.custom_policy.spelling if declared.custom_policy else None,
        }
        parts = [*self.keywords(given(options) | declared.overrides), *device]
        return call_text(text, parts) if parts else text

    def device(self, device: VirtualDevice) -> str:
        """A string where that is enough to say which device it is."""
        if device.type is None or device.target is not None or device.memory_scope is not None:
            return self._virtual_device(device)
        return f'"{Device(device.type, device.index)}"'

    def _virtual_device(self, device: VirtualDevice) -> str:
        fields = {"index": device.index, "target": device.target, "memory_scope": device.memory_scope}
        kind = [] if device.type is None else [quoted(device.type)]
        return call_text("virtual_device", [*kind, *self.keywords(given(fields))])

    def _target(self, target: Target, *, with_host: bool = True) -> str:
        fields = {
            "device_type": None if target.has_built_in_kind else target.device_type,
            "external": target.external or None,
            "tag": target.tag or None,
            "keys": target.keys or None,
            "attributes": dict(target.attributes) or None,
            "host": target.host if with_host else None,
        }
        return call_text("target", [quoted(target.kind), *self.keywords(given(fields))])

    def configuration(self, config: CompilationConfig) -> str:
        targets = ", ".join(self._target(target, with_host=False) for target in config.targets)
        default = quoted(str(config.default_device.physical))
        return f"compilation_config([{targets}], host={self._target(config.host)}, default={default})"


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
