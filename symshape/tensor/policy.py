"""The sizes/strides policy, and the three-state check that it makes necessary."""

import enum

import attrs

from symshape.base import InputError


class SizesStridesPolicy(enum.IntEnum):
    """How much of the metadata is read through overrides. Each level includes those below it."""

    DEFAULT = 0
    CUSTOM_STRIDES = 1
    CUSTOM_SIZES = 2

    @classmethod
    def parse(cls, value: "SizesStridesPolicy | str | None") -> "SizesStridesPolicy":
        """From `"default"`, `"strides"` or `"sizes"`, as PyTorch's Python API spells them."""
        if isinstance(value, cls):
            return value
        for policy in cls:
            if policy.spelling == ("default" if value is None else value):
                return policy
        raise InputError("bad-policy", f"{value!r} is no policy; expected default, strides or sizes")

    @property
    def spelling(self) -> str:
        return self.name.removeprefix("CUSTOM_").lower()


DEFAULT, CUSTOM_STRIDES, CUSTOM_SIZES = SizesStridesPolicy


@attrs.frozen
class PolicyState:
    """The three separate inputs to the effective policy."""

    custom: SizesStridesPolicy = DEFAULT
    """What a C++ subclass asked for."""
    python: SizesStridesPolicy = DEFAULT
    """What a Python subclass asked for."""
    symbolic_bit: bool = False
    effective: SizesStridesPolicy = attrs.field(init=False)

    @effective.default
    def _resolve(self) -> SizesStridesPolicy:
        return CUSTOM_SIZES if self.symbolic_bit else max(self.custom, self.python)


CONCRETE = PolicyState()
SYMBOLIC = PolicyState(symbolic_bit=True)


class SymbolicStatus(enum.Enum):
    """Whether a tensor has symbolic sizes, strides or offset."""

    DEFINITELY = "definitely"
    """A symbol or a nested int is stored, though an override may hide it."""
    MAYBE = "maybe"
    """A custom policy, or a bit left set over plain integers: any accessor may raise or guard."""
    DEFINITELY_NOT = "definitely_not"
    """Every int accessor succeeds, calls no override and adds no guard."""

    def __bool__(self) -> bool:
        raise TypeError("a SymbolicStatus has three values; compare it with one of them")


DEFINITELY, MAYBE, DEFINITELY_NOT = SymbolicStatus
