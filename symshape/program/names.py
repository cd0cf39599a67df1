"""The words that a program may use without defining them, and new names that clash with none."""

import keyword
import math
import re
import unicodedata
from collections.abc import Container, Iterable
from typing import Any

from symshape.ops import UNDEFINED
from symshape.tensor import DType, Layout, MemoryFormat
from symshape.tensor.dtypes import DTYPE_NAMES

SHORT_DTYPE_NAMES = {
    DType.float16: "f16",
    DType.bfloat16: "bf16",
    DType.float32: "f32",
    DType.float64: "f64",
    DType.int8: "i8",
    DType.int16: "i16",
    DType.int32: "i32",
    DType.int64: "i64",
    DType.uint8: "u8",
    DType.uint16: "u16",
    DType.uint32: "u32",
    DType.uint64: "u64",
    DType.complex32: "c32",
    DType.complex64: "c64",
    DType.complex128: "c128",
}
DTYPES = DTYPE_NAMES | {name: dtype for dtype, name in SHORT_DTYPE_NAMES.items()}
CONSTANTS: dict[str, Any] = {
    **DTYPES,
    **Layout.__members__,
    **MemoryFormat.__members__,
    "inf": math.inf,
    "nan": math.nan,
    "undefined": UNDEFINED,
}
MODULES = ("torch", "symshape", "ss", "math")
"""A constant may be written with one of these before it, as in `torch.float32`."""
TORCH_NAMES = {
    **dict.fromkeys(("torch", "symshape", "ss"), "torch"),
    "nn": "torch.nn",
    "F": "torch.nn.functional",
}
"""The module of PyTorch's that each word stands for, before a function's name."""

BUILTINS = frozenset(
    {
        *("aten", "meta", "symbol", "nested_int", "label", "check", "on_device", "device_copy", "opaque"),
        *("opaque_value", "device", "virtual_device", "target", "compilation_config", "attributes"),
        *("min", "max", "len", "if_needed", "unobserved", "complex", "Tensor", "Any"),
    }
)
# What the printer writes as a bare word. A variable of such a name would hide it.
_RESERVED = frozenset(
    {"aten", "ops", "meta", "min", "max", "inf", "nan", "undefined", "int", "float", "Any", "Tensor"}
).union(
    keyword.kwlist,
    SHORT_DTYPE_NAMES.values(),
    DType.__members__,
    Layout.__members__,
    MemoryFormat.__members__,
)


def is_reserved(name: str) -> bool:
    return name in _RESERVED


def escaped(word: str) -> str:
    """An overload or an argument whose name is a Python keyword is written `from_`."""
    return word + "_" * keyword.iskeyword(word)


def unescaped(word: str) -> str:
    return word[:-1] if word.endswith("_") and keyword.iskeyword(word[:-1]) else word


class Names:
    """Hands out the variable names of one function. `reserved` holds the program's symbols."""

    def __init__(self, reserved: Container[str] = ()) -> None:
        self._reserved = reserved
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def take(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def fresh(self, wish: str) -> str:
        """A valid name that is unused and close to `wish`, which may be any text."""
        if not (wish.isascii() and wish.isidentifier()):
            wish = unicodedata.normalize("NFKC", wish)
            if not wish.isidentifier():
                wish = re.sub(r"^(?=[0-9]|$)|[^A-Za-z0-9_]", "_", wish)
        name = wish
        while name in self._taken or name in _RESERVED or name in self._reserved:
            count = self._counts[wish] = self._counts.get(wish, 0) + 1
            name = f"{wish}_{count}"
        self._taken.add(name)
        return name
