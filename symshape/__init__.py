"""An executable model of PyTorch's tensor metadata that needs no PyTorch."""

# ruff: noqa: F403, F405  (the functions, such as `cat`, come from a table, and type checkers read its stub)

import math
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from symshape.base.collector import building_for_good as _building_for_good

with _building_for_good():
    from symshape import api, ops

from symshape import fft as fft
from symshape import linalg as linalg
from symshape import nn as nn
from symshape import special as special
from symshape.api import Size, finfo, iinfo
from symshape.api.functions import inference_mode, no_grad
from symshape.base import (
    InputError,
    LimitError,
    RejectedError,
    SymshapeError,
    UndecidableError,
    UnsupportedError,
)
from symshape.devices import CompilationConfig, Device, Target, VirtualDevice, device, targeting
from symshape.dims import Guard, ShapeEnv, SymBool, SymFloat, SymInt, forbid_guards, sym_max, sym_min, sym_not
from symshape.ops import (
    JaggedTensor,
    PlaceholderJaggedTensor,
    SparseTensor,
    Tensor,
    record_function,
    register_cost,
    register_op,
)
from symshape.tensor import (
    DType,
    Layout,
    MemoryFormat,
    SizesStridesPolicy,
    Storage,
    SymbolicStatus,
    TensorImpl,
    channels_last,
    channels_last_3d,
    contiguous_format,
    preserve_format,
    strided,
)
from symshape.tensor.dtypes import DTYPE_NAMES

if TYPE_CHECKING:
    from symshape.api.torch_functions import *
    from symshape.program import (
        Program,
        format_program,
        parse_program,
        plan_program,
        read_program,
        run_program,
    )
else:
    _find_function, __dir__ = api.lazy_functions("torch", globals())

    def __getattr__(name):
        """Programs load on first use, since work on tensors alone does not need them."""
        if name != "Program" and not (name in __all__ and name.endswith("_program")):
            return _find_function(name)
        from symshape import program

        return getattr(program, name)

    class _CallableModule(ModuleType):
        """`symshape.tensor` is a package, and as in PyTorch also the function that takes data."""

        __call__ = staticmethod(api.HAND_WRITTEN["torch.tensor"])

    sys.modules["symshape.tensor"].__class__ = _CallableModule
    globals().update(DTYPE_NAMES)


dtype, layout, memory_format = DType, Layout, MemoryFormat
sparse_coo, sparse_csr, jagged = Layout.sparse_coo, Layout.sparse_csr, Layout.jagged
e, pi, inf, nan, newaxis = math.e, math.pi, math.inf, math.nan, None

__all__ = [
    "CompilationConfig",
    "DType",
    "Device",
    "Guard",
    "InputError",
    "JaggedTensor",
    "Layout",
    "LimitError",
    "MemoryFormat",
    "PlaceholderJaggedTensor",
    "Program",
    "RejectedError",
    "ShapeEnv",
    "Size",
    "SizesStridesPolicy",
    "SparseTensor",
    "Storage",
    "SymBool",
    "SymFloat",
    "SymInt",
    "SymbolicStatus",
    "SymshapeError",
    "Target",
    "Tensor",
    "TensorImpl",
    "UndecidableError",
    "UnsupportedError",
    "VirtualDevice",
    "arange",
    "cat",
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "device",
    "einsum",
    "empty",
    "empty_like",
    "empty_strided",
    "eye",
    "finfo",
    "forbid_guards",
    "format_program",
    "full",
    "full_like",
    "iinfo",
    "inference_mode",
    "matmul",
    "no_grad",
    "ones",
    "ones_like",
    "ops",
    "parse_program",
    "plan_program",
    "preserve_format",
    "rand",
    "rand_like",
    "randint",
    "randn",
    "randn_like",
    "read_program",
    "record_function",
    "register_cost",
    "register_op",
    "run_program",
    "stack",
    "strided",
    "sym_max",
    "sym_min",
    "sym_not",
    "targeting",
    "where",
    "zeros",
    "zeros_like",
]
