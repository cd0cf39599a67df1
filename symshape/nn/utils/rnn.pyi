# Written by tests/tools/generate_schemas.py. Do not edit.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
import builtins
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, overload

from symshape.api import return_types
from symshape.devices import Device
from symshape.dims import Int, SymBool, SymFloat, SymInt
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Layout, MemoryFormat, Shape

_Int: TypeAlias = Int | Tensor
_Real: TypeAlias = builtins.float | SymInt | SymFloat | Tensor
_Scalar: TypeAlias = builtins.complex | SymInt | SymFloat | SymBool | Tensor
_DType: TypeAlias = DType | builtins.type[builtins.complex]
_Device: TypeAlias = Device | str | builtins.int

def pad_sequence(sequences: Sequence[Tensor], batch_first: builtins.bool = ..., padding_value: _Real = ..., padding_side: str = ...) -> Tensor: ...
