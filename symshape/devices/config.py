"""The targets of one compilation, normalised once."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

import attrs

from symshape.base import InputError
from symshape.devices.device import Device
from symshape.devices.target import Target, VirtualDevice


@attrs.frozen(init=False)
class CompilationConfig:
    """The targets, each carrying the one host, and the device of whatever nothing else places."""

    targets: tuple[Target, ...]
    host: Target
    default_device: VirtualDevice

    def __init__(
        self,
        targets: Iterable[Target | str] | Mapping[str, Target | str],
        *,
        host: Target | str | None = None,
        default: Target | Device | str | None = None,
    ) -> None:
        """`targets` is a list, or the legacy map from device type. `default` names one of them."""
        listed = _listed(targets)
        _require_distinct(listed)
        chosen_host = _choose_host(listed, host)
        hosted = tuple(attrs.evolve(target, host=chosen_host) for target in listed)
        object.__setattr__(self, "targets", hosted)
        default_device = self._choose_default(default)
        self.__attrs_init__(hosted, chosen_host, default_device)

    @property
    def target_map(self) -> Mapping[str, Target]:
        """The legacy view: the first of `targets` for each device type."""
        first: dict[str, Target] = {}
        for target in self.targets:
            first.setdefault(target.device_type, target)
        return MappingProxyType(first)

    @property
    def host_device(self) -> VirtualDevice:
        """Where sizes are computed. Unlike a CPU that runs operators, its target has no host."""
        return VirtualDevice(index=0, target=self.host)

    def target_for(self, device_type: str) -> Target:
        for target in self.targets:
            if target.device_type == device_type:
                return target
        available = ", ".join(self.target_map)
        raise InputError("no-target", f"there is no target for {device_type}; the targets cover {available}")

    def canonical(self, device: VirtualDevice) -> VirtualDevice:
        """The device with this configuration's own target object. A target that matches none is kept."""
        if device.type is None:
            return device
        if device.target is None:
            target = self.target_for(device.type)
        else:
            target = next(
                (each for each in (self.host, *self.targets) if each == device.target), device.target
            )
        index = 0 if device.type in ("cpu", "meta") else device.index
        return VirtualDevice(device.type, index, target, device.memory_scope)

    def settled(self, device: VirtualDevice, fallback: VirtualDevice | None = None) -> VirtualDevice:
        """The device with its unknown fields taken from the fallback, or else from the default."""
        fallback = fallback or self.default_device
        if device.type is None:
            device = attrs.evolve(device, type=fallback.type, target=fallback.target)
        if device.index is None:
            device = attrs.evolve(device, index=fallback.index if device.type == fallback.type else 0)
        return self.canonical(device)

    def abbreviated(self, device: VirtualDevice) -> VirtualDevice:
        """The device without what `canonical` would fill in."""
        target = None if device.target is self.target_map.get(device.type or "") else device.target
        index = None if device.type in ("cpu", "meta") else device.index
        return VirtualDevice(device.type, index, target, device.memory_scope)

    def _choose_default(self, default: Target | Device | str | None) -> VirtualDevice:
        types = list(self.target_map)
        if default is None and len(types) > 1 and "cpu" not in types:
            message = f"the targets cover {' and '.join(types)} but no cpu; say which is the default"
            raise InputError("no-default-target", message)
        if default is None:
            wanted = VirtualDevice(types[0] if len(types) == 1 else "cpu")
        elif isinstance(default, Device) or (isinstance(default, str) and ":" in default.partition(" ")[0]):
            wanted = VirtualDevice.parse(default)
        else:
            named = next((each for each in self.targets if each.kind == default), default)
            wanted = VirtualDevice(Target.parse(named).device_type)
        return self.canonical(attrs.evolve(wanted, index=wanted.index or 0))


def _listed(targets: Iterable[Target | str] | Mapping[str, Target | str]) -> list[Target]:
    if isinstance(targets, Target | str):
        return [Target.parse(targets)]
    if not isinstance(targets, Mapping):
        return [Target.parse(target) for target in targets]
    listed = [Target.parse(target) for target in targets.values()]
    for device_type, target in zip(targets, listed):
        if target.device_type != device_type:
            message = (
                f"the map gives {device_type} the target {target.kind}, which is for {target.device_type}"
            )
            raise InputError("bad-target", message)
    return listed


def _require_distinct(targets: list[Target]) -> None:
    if not targets:
        raise InputError("no-target", "a configuration needs at least one target")
    kinds: set[str] = set()
    ordinary: dict[str, Target] = {}
    for target in targets:
        first = ordinary.get(target.device_type)
        if target.kind in kinds:
            raise InputError("bad-target", f"two targets are of the kind {target.kind}")
        if first is None and target.external:
            message = (
                f"the external target {target.kind} must follow an ordinary one for {target.device_type}"
            )
            raise InputError("bad-target", message)
        if first is not None and not target.external:
            message = f"{first.kind} and {target.kind} are both for {target.device_type}"
            raise InputError("bad-target", f"{message}; only an external target may come second")
        kinds.add(target.kind)
        ordinary.setdefault(target.device_type, target)


def _choose_host(targets: list[Target], explicit: Target | str | None) -> Target:
    if explicit is not None:
        candidates = [Target.parse(explicit)]
    else:
        candidates = [target.host for target in targets if target.host is not None]
    hosts = list(dict.fromkeys(attrs.evolve(host, host=None) for host in candidates))
    if len(hosts) > 1:
        message = f"the targets carry different hosts, {hosts[0]} and {hosts[1]}; choose one explicitly"
        raise InputError("host-conflict", message)
    if hosts and hosts[0].device_type != "cpu":
        raise InputError("bad-target", f"the host must be a CPU, but {hosts[0].kind} is not")
    listed_cpus = [target for target in targets if target.device_type == "cpu"]
    return [*hosts, *listed_cpus, Target("cpu")][0]
