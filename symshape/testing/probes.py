"""What the subclass checker needs to know of a tensor, and how a symshape tensor tells it."""

from collections.abc import Iterator
from typing import Any, Protocol

from symshape.base import UndecidableError
from symshape.dims import forbid_guards
from symshape.ops import Tensor
from symshape.tensor import SizesStridesPolicy, TensorImpl, channels_last, channels_last_3d, contiguous_format

FORMATS = (contiguous_format, channels_last, channels_last_3d)
_NEEDS_ONLY_STRIDES = ("strides", "is_contiguous", "is_non_overlapping")


class GuardedError(Exception):
    """Reading an accessor assumed something about a symbol."""


class Probe(Protocol):
    has_bit: bool

    def read(self, accessor: str, *args: Any) -> Any:
        """The answer of one of `TensorImpl`'s accessors, in the model's terms."""

    def look(self, accessor: str) -> Any:
        """As `read`, but raises `GuardedError` if that needs a guard."""

    def unreached(self) -> Iterator[str]:
        """A sentence on each override that PyTorch would never call."""


def policy_needed(override: str) -> SizesStridesPolicy:
    only_strides = any(part in override for part in _NEEDS_ONLY_STRIDES)
    return SizesStridesPolicy.CUSTOM_STRIDES if only_strides else SizesStridesPolicy.CUSTOM_SIZES


def out_of_reach(name: str, needed: SizesStridesPolicy, policy: SizesStridesPolicy) -> str:
    return f"{name} needs the policy {needed.spelling!r}, but the policy is {policy.spelling!r}"


class SymshapeProbe:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.has_bit = tensor.has_symbolic_sizes_strides()

    def read(self, accessor: str, *args: Any) -> Any:
        return getattr(self.tensor.impl, accessor)(*args)

    def look(self, accessor: str) -> Any:
        try:
            with forbid_guards():
                return self.read(accessor)
        except UndecidableError as error:
            raise GuardedError(error.message.partition(";")[0].removesuffix(" is forbidden here")) from None

    def unreached(self) -> Iterator[str]:
        impl = self.tensor.impl
        yield from _redefined(type(self.tensor), Tensor, impl.policy.python, "override_")
        yield from _redefined(type(impl), TensorImpl, impl.policy.effective, "_custom")


def _redefined(kind: type, base: type, policy: SizesStridesPolicy, marker: str) -> Iterator[str]:
    for name in dir(base):
        needed = policy_needed(name)
        is_hook = name.startswith(marker) or name.endswith(marker)
        if is_hook and policy < needed and getattr(kind, name) is not getattr(base, name):
            yield out_of_reach(f"{kind.__name__}.{name}", needed, policy)
