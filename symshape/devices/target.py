"""What code is compiled for, and the virtual devices that a program names."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any, TypeAlias

import attrs

from symshape.base import InputError, did_you_mean, shorten
from symshape.devices.device import DEVICE_TYPES, Device, device

Setting: TypeAlias = str | int | bool

_TEXT_FIELDS = ("device_type", "external", "tag", "keys", "host")
_DEVICE_TYPE_OF_KIND = {name: name for name in DEVICE_TYPES} | {
    "llvm": "cpu",
    "c": "cpu",
    "nvptx": "cuda",
    "rocm": "hip",
    "metal": "mps",
}


def _bad_target(message: str) -> InputError:
    return InputError("bad-target", message)


def _sorted_settings(
    settings: Mapping[str, Setting] | Iterable[tuple[str, Setting]],
) -> tuple[tuple[str, Setting], ...]:
    return tuple(sorted(dict(settings).items()))


def _keys(keys: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(keys.split(",") if isinstance(keys, str) else keys)


def _host(host: Any) -> Any:
    return Target.parse(host) if isinstance(host, str) else host


@attrs.frozen(repr=False, cache_hash=True)
class Target:
    """A code generator for one type of device.

    A kind that is not built in must name its `device_type`. An `external` one, such as a vendor's
    library, may follow the ordinary target of its device type in a configuration.
    """

    kind: str
    device_type: str = attrs.field(kw_only=True)
    external: bool = attrs.field(default=False, kw_only=True)
    tag: str = attrs.field(default="", kw_only=True)
    keys: tuple[str, ...] = attrs.field(default=(), kw_only=True, converter=_keys)
    attributes: tuple[tuple[str, Setting], ...] = attrs.field(
        default=(), kw_only=True, converter=_sorted_settings
    )
    host: Target | None = attrs.field(default=None, kw_only=True, converter=_host)

    @device_type.default
    def _device_type_of_kind(self) -> str:
        if self.kind not in _DEVICE_TYPE_OF_KIND:
            suggestion = did_you_mean(self.kind.lower().replace("gpu", "cuda"), _DEVICE_TYPE_OF_KIND)
            advice = "name a device type such as cpu or cuda, or give the kind a device_type"
            raise _bad_target(f"{shorten(self.kind)!r} is no known kind of target{suggestion}; {advice}")
        return _DEVICE_TYPE_OF_KIND[self.kind]

    def __attrs_post_init__(self) -> None:
        if self.device_type not in DEVICE_TYPES:
            raise _bad_target(f"{shorten(self.device_type)!r} is no device type such as cpu or cuda")
        if _DEVICE_TYPE_OF_KIND.get(self.kind, self.device_type) != self.device_type:
            raise _bad_target(f"a target of kind {self.kind} does not run on {self.device_type}")
        if self.host and self.host.host and self.host.host.host:
            raise _bad_target("hosts are nested more than two deep")

    @property
    def has_built_in_kind(self) -> bool:
        return self.kind in _DEVICE_TYPE_OF_KIND

    @classmethod
    def parse(cls, text: Target | str) -> Target:
        """From text such as `cuda -arch=sm_80 -host=cpu`. An option that is no field is an attribute."""
        if isinstance(text, Target):
            return text
        try:
            kind, *options = shlex.split(text)
        except ValueError:
            raise _bad_target(f"{shorten(text)!r} is no target such as 'cuda -arch=sm_80'") from None
        settings: dict[str, Any] = {}
        for option in options:
            name, has_value, value = option.lstrip("-").partition("=")
            if not option.startswith("-") or not name:
                raise _bad_target(f"expected -NAME=VALUE after {shorten(kind)}, got {shorten(option)!r}")
            if name in settings:
                raise _bad_target(f"{shorten(name)} is given twice in the target {shorten(text)!r}")
            settings[name] = value if has_value else True
        fields = {name: settings.pop(name) for name in _TEXT_FIELDS if name in settings}
        for name, value in fields.items():
            if (value is True) != (name == "external"):
                raise _bad_target(f"-{name} takes {'a' if value is True else 'no'} value")
        return cls(kind, attributes=settings, **fields)

    def __repr__(self) -> str:
        """Every field, the host's included."""
        return (
            f"Target({self.kind!r}, device_type={self.device_type!r}, external={self.external}, "
            f"tag={self.tag!r}, keys={self.keys}, attributes={dict(self.attributes)}, host={self.host})"
        )


_fields = attrgetter("type", "index", "target", "memory_scope")


@attrs.frozen(cache_hash=True)
class VirtualDevice:
    """Where a value lives. A field that is `None` is unknown."""

    type: str | None = None
    index: int | None = None
    target: Target | None = None
    memory_scope: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.target is not None and self.type is None:
            object.__setattr__(self, "type", self.target.device_type)
        if self.target is not None and self.target.device_type != self.type:
            raise InputError("bad-device", f"the target {self.target.kind} does not run on {self.type}")
        device(self.type or "cuda", self.index)

    @classmethod
    def parse(cls, spec: VirtualDevice | Device | str | None) -> VirtualDevice:
        """From text such as `cuda` or `cuda:1`. `None` and `?` are the unknown device."""
        if isinstance(spec, VirtualDevice):
            return spec
        return cls() if spec is None or spec == "?" else cls(*device(spec))

    @property
    def is_unknown(self) -> bool:
        return self.type is None and self.index is None and self.memory_scope is None

    @property
    def physical(self) -> Device:
        """The device of a tensor that is placed here. As in PyTorch, the default is the CPU."""
        return Device(self.type or "cpu", self.index).resolved()

    def join(self, other: VirtualDevice) -> VirtualDevice | None:
        """The device with the known fields of both, or `None` if they differ in one."""
        if other is self or other.is_unknown:
            return self
        if self.is_unknown:
            return other
        pairs = list(zip(_fields(self), _fields(other)))
        if any(mine is not None and theirs is not None and mine != theirs for mine, theirs in pairs):
            return None
        return VirtualDevice(*(theirs if mine is None else mine for mine, theirs in pairs))

    def __str__(self) -> str:
        """The known fields, or `?`. A target shows only where the type does not imply it."""
        text = self.type or "?"
        if self.index is not None and (self.index or self.type != "cpu"):
            text += f":{self.index}"
        details = [] if self.target is None or self.target.kind == self.type else [self.target.kind]
        details += [] if self.memory_scope is None else [f"{self.memory_scope} memory"]
        return f"{text} ({', '.join(details)})" if details else text


UNKNOWN_DEVICE = VirtualDevice()
