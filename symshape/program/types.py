"""What a program can say about a value before it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias

import attrs

from symshape.devices import UNKNOWN_DEVICE, Device, VirtualDevice
from symshape.dims import Expr
from symshape.tensor import DType, Layout, SizesStridesPolicy, strided

OVERRIDES = {
    "override_sizes": "sizes",
    "override_strides": "sizes",
    "override_dim": "count",
    "override_numel": "size",
    "override_storage_offset": "size",
    "override_is_contiguous": "flag",
    "override_is_strides_like": "flag",
    "override_is_non_overlapping_and_dense": "flag",
}
"""The overrides that a type may give, and the form of each one's answer."""


def frozen(value: Any) -> Any:
    """The value with every list in it turned into a tuple."""
    if type(value) is not tuple and type(value) is not list:
        return value
    return tuple([frozen(item) if isinstance(item, (list, tuple)) else item for item in value])


def named_values(values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: frozen(value) for name, value in dict(values).items()} if values else {}


def as_virtual_device(spec: VirtualDevice | Device | str | None) -> VirtualDevice:
    return VirtualDevice.parse(spec)


def _exprs(values: Iterable[Expr]) -> tuple[Expr, ...]:
    return tuple(values)


def _policy(policy: SizesStridesPolicy | str) -> SizesStridesPolicy:
    return SizesStridesPolicy.parse(policy)


@attrs.frozen
class TensorType:
    """`f32[B, 768](strides=[1, B], device="cuda")`.

    As an input, it is contiguous and on the CPU unless it says otherwise. As an annotation, only
    what it says is checked.
    """

    dtype: DType
    sizes: tuple[Expr, ...] = attrs.field(converter=_exprs)
    strides: tuple[Expr, ...] | None = attrs.field(default=None, converter=attrs.converters.optional(_exprs))
    offset: Expr = 0
    device: VirtualDevice = attrs.field(default=UNKNOWN_DEVICE, converter=as_virtual_device)
    layout: Layout = strided
    storage: str | None = None
    """Tensors that give the same name here share one storage."""
    storage_nbytes: Expr | None = None
    """The storage's size, if it is more than its tensors need."""
    python_policy: SizesStridesPolicy = attrs.field(default=SizesStridesPolicy.DEFAULT, converter=_policy)
    custom_policy: SizesStridesPolicy = attrs.field(default=SizesStridesPolicy.DEFAULT, converter=_policy)
    overrides: dict[str, Any] = attrs.field(factory=dict, converter=named_values, hash=False)
    """What a Python subclass answers, as in `{"override_sizes": (N, 3)}`."""


@attrs.frozen
class OpenType:
    """A type that gives no sizes: `Tensor`, `int`, `Any(device="cuda")`. A bare parameter is `Any`."""

    kind: Literal["Any", "Tensor", "int", "float", "bool"] = "Any"
    device: VirtualDevice = attrs.field(default=UNKNOWN_DEVICE, converter=as_virtual_device)


Type: TypeAlias = "TensorType | OpenType | tuple[Type, ...]"
ANY = OpenType()


def with_devices(declared: Any, change: Callable[[VirtualDevice], VirtualDevice]) -> Any:
    """A type, or a tuple that holds some, with the device of each tensor in it changed."""
    if type(declared) is tuple:
        return tuple(with_devices(field, change) for field in declared)
    if isinstance(declared, TensorType) or (
        isinstance(declared, OpenType) and declared.kind in ("Any", "Tensor")
    ):
        return attrs.evolve(declared, device=change(declared.device))
    return declared
