"""What the recorder knows of a call, a tensor and a storage."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from functools import cached_property
from typing import Any

import attrs
import torch

from symshape.base import UnsupportedError
from symshape.devices import Device
from symshape.dims import Int
from symshape.ops import OpOverload, Tag, Tensor, find_op
from symshape.pytorch import private
from symshape.pytorch.recording.collectives import fills_its_first_argument
from symshape.tensor import TensorMeta

_FINITENESS_TESTS = {f"aten::is{what}" for what in ("nan", "inf", "posinf", "neginf", "finite")}


class Operator:
    """One overload, as PyTorch and the model know it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.base_name = name.partition(".")[0]
        self.torch = private.lookup_op(name)
        self.run = self.torch._op
        schema = self.schema = self.torch._schema
        self.is_composite: bool = private.has_kernel(name, "CompositeImplicitAutograd") and not (
            private.has_kernel(name, "CPU") or private.has_kernel(name, "CompositeExplicitAutograd")
        )
        arguments = schema.arguments
        self.written = [(i, each.name) for i, each in enumerate(arguments) if _is_written(each)]
        if fills_its_first_argument(name):
            self.written = [(0, arguments[0].name)]
        self.tensor_positions = [i for i, each in enumerate(arguments) if str(each.type) == "Tensor"]
        self.returns_tensors = any("Tensor" in str(each.type) for each in schema.returns)
        self.is_factory = {"dtype", "device"} <= {each.name for each in arguments if each.kwarg_only}
        self.may_return_view = any(each.alias_info and not _is_written(each) for each in schema.returns)
        try:
            model = find_op(name)
        except UnsupportedError:
            model = None
        self.model: OpOverload | None = model if model and model.rule else None
        self.tags = self.model.tags if self.model else Tag.NONE
        self.reads_a_number = bool(self.tags & Tag.READS_VALUES) and not self.returns_tensors
        self.writes_data = bool(self.written) and not self.tags & Tag.METADATA_ONLY
        self.is_random = torch.Tag.nondeterministic_seeded in self.torch.tags
        self.ignores_self = bool(self.tags & Tag.IGNORES_SELF)
        self.is_collective = bool(self.tags & Tag.COLLECTIVE)
        self.tests_finiteness = name in _FINITENESS_TESTS
        self.needs_autograd = (self.returns_tensors or bool(self.written)) and not self.tests_finiteness
        self.takes_numbers: bool = private.takes_numbers_as_tensors(self.base_name.partition("::")[2])
        self.is_taken_apart_by_the_model = self.is_composite and name.startswith("aten::upsample_")
        """PyTorch's code for these needs concrete sizes. Others join them when theirs fails."""

    @cached_property
    def stem(self) -> str:
        """What its results are named after."""
        return self.base_name.partition("::")[2].strip("_")


def _is_written(argument: Any) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


@attrs.define(eq=False, weakref_slot=False)
class Contents:
    """What a storage holds between two writes: real bytes, or the call that would compute them."""

    call: Call | None = None
    storage: Any = None
    basis: frozenset[str] = frozenset()
    """What the bytes rest on that another run may change, such as random data."""
    formula: Int | None = None
    """What the one integer in it is at every size, if that is known."""


@attrs.define(eq=False, weakref_slot=False)
class Buffer:
    """One allocation of the recorded run."""

    contents: Contents
    device: Device
    views: dict[Hashable, Value] = attrs.Factory(dict)
    """By geometry, since PyTorch copies tensors without a call, as for `.data` and saved tensors."""
    owners: list[Value] = attrs.Factory(list)
    """The program's values whose storages die with it."""
    handles: int = 0
    """How many of PyTorch's storages stand for it."""
    is_outside: bool = False
    """Whether it was there before the recording began."""
    name: str = ""
    """That of its parameter, buffer, gradient or optimizer state, if it is one."""
    number: Any = None
    """The Python number that it stands for, if any."""


@attrs.define(eq=False, weakref_slot=False)
class Value:
    tensor: Tensor
    buffer: Buffer
    view_call: Call | None = None
    """The call that made it as a view, to repeat if a program needs what a composite made inside."""
    stem: str = ""
    """What to name it. Empty until the program has it."""
    is_used: bool = False


@attrs.define(eq=False, weakref_slot=False)
class Call:
    """The arguments hold a `Value` for each tensor, and the model's form of anything else."""

    operator: Operator
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[Value]
    tensors: list[Any]
    """PyTorch's side of `inputs`, held only while the call runs."""
    result: Any = None
    """A `Value` for each new tensor or view, and the argument itself for one that was written."""
    estimate: tuple[Any, ...] | None = None
    """For a call without a rule: the types of its result, and its FLOPs and bytes."""
    written: Collection[Value] | None = None
    if_needed: bool = False
    symbols: tuple[str, ...] = ()
    """The data-dependent sizes that it made."""
    reads: list[tuple[TensorMeta, Contents]] = attrs.Factory(list)
    writes: list[tuple[TensorMeta, Contents] | None] = attrs.Factory(list)
    """For each tensor of the result and then each written argument. None for a view."""
