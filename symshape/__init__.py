"""An executable model of PyTorch's tensor metadata that needs no PyTorch."""

from typing import TYPE_CHECKING

from symshape import ops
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
from symshape.ops.spellings.functions import (
    arange,
    cat,
    einsum,
    empty,
    empty_like,
    empty_strided,
    eye,
    full,
    full_like,
    matmul,
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    stack,
    where,
    zeros,
    zeros_like,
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

if TYPE_CHECKING:
    from symshape.program import (
        Program,
        format_program,
        parse_program,
        plan_program,
        read_program,
        run_program,
    )
else:

    def __getattr__(name):
        """Programs load on first use, since work on tensors alone does not need them."""
        if name not in __all__:
            advice = f"; the operator is ops.aten.{name}" if hasattr(ops.aten, name) else ""
            raise AttributeError(f"module 'symshape' has no attribute {name!r}{advice}")
        from symshape import program

        return getattr(program, name)


bool = DType.bool
uint8 = DType.uint8
int8 = DType.int8
int16 = short = DType.int16
int32 = int = DType.int32
int64 = long = DType.int64
float16 = half = DType.float16
bfloat16 = DType.bfloat16
float32 = float = DType.float32
float64 = double = DType.float64
complex64 = cfloat = DType.complex64
complex128 = cdouble = DType.complex128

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
    "forbid_guards",
    "format_program",
    "full",
    "full_like",
    "matmul",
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
