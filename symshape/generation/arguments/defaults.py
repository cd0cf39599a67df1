"""Draw an argument from nothing but its type and its name."""

import re
from collections.abc import Sequence
from typing import Any

from symshape.generation.arguments.draft import CallDraft, Operand
from symshape.generation.geometry import COMMON_DTYPES
from symshape.ops import Argument
from symshape.tensor import (
    DType,
    channels_last,
    channels_last_3d,
    contiguous_format,
    preserve_format,
    strided,
)

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")
_CHOICES: dict[str, Sequence[Any]] = {
    "int reduction": (0, 1, 2),
    "int interpolation_mode": (0, 1, 2),
    "int padding_mode": (0, 1, 2),
    "int normalization": (0, 1, 2),
    "int compute_mode": (0, 1, 2),
    "int mode": (0, 1, 2),
    "int ignore_index": (-100, -100, 1),
    "int padding_idx": (-1,),
    "int diagonal": (0, 1, -1, 2, -3),
    "int offset": (0, 1, -1, 2, -3),
    "int decimals": (0, 1, -1),
    "int low": (0, -2),
    "int high": (1, 2, 9),
    "int n": (1, 0, 2, 3),
    "float eps": (1e-5,),
    "float dropout_p": (0.0,),
    "float p": (0.5, 0.0, 1.0),
    "float from": (0.0,),
    "float label_smoothing": (0.0, 0.1),
    "float scales": (None,),
    "float scales_d": (None,),
    "float scales_h": (None,),
    "float scales_w": (None,),
    "Scalar alpha": (1, 1, 1, 2, 0.5),
    "Scalar beta": (1, 1, 1, 0, 0.5),
    "Scalar min_val": (-1, 0, -0.5),
    "Scalar max_val": (1, 6, 0.5),
    "Scalar lower": (0.125,),
    "Scalar upper": (0.5,),
    "Scalar correction": (1, 0, 2),
    "Scalar ord": (2, 1, 0, float("inf"), -1),
    "Scalar p": (2, 1),
    "bool pin_memory": (False,),
    "bool half_to_float": (False,),
    "bool sparse": (False,),
    "bool sparse_grad": (False,),
    "str approximate": ("none", "tanh"),
    "str rounding_mode": ("floor", "trunc"),
    "str reduce": _REDUCTIONS,
    "str norm": ("backward", "forward", "ortho"),
    "str indexing": ("ij", "xy"),
    "str interpolation": ("linear", "nearest"),
    "str side": ("right",),
    "bool": (False, True),
    "int": (1, 2, 3, 1, 2, 0),
    "float": (1.0, 0.5, 2.0),
    "Scalar": (1, 2, 0, 0.5, 2.0, -1, True),
    "Layout": (strided,),
    "Device": ("cpu",),
}
_FORMATS_BY_RANK = {4: (channels_last,) * 2, 5: (channels_last_3d,) * 2}
_DIM_NAMES = re.compile(r"(start_|end_)?dim(s|\d|ension)?|axis\d?|source|destination")
_SHAPE_NAMES = ("size", "sizes", "shape", "input_sizes")


def draw_argument(draft: CallDraft, argument: Argument, shape: Sequence[int]) -> Any:
    """`shape` is that of the call's first tensor."""
    choose = draft.choose
    if argument.type.endswith("?") and not choose.one_in(2):
        return None
    if length := re.search(r"\[(\d*)\]", argument.type):
        return _draw_list(draft, argument, shape, int(length[1] or 0))
    return draw_item(draft, argument, shape)


def _draw_list(draft: CallDraft, argument: Argument, shape: Sequence[int], length: int) -> list[Any]:
    if argument.element_type in ("int", "SymInt"):
        if _DIM_NAMES.fullmatch(argument.name):
            return draft.dims(len(shape), at_least=0 if draft.choose.one_in(6) else 1)
        if argument.name in _SHAPE_NAMES:
            return draft.shape()
    return [draw_item(draft, argument, shape) for _ in range(length or draft.choose.integer(1, 3))]


def draw_item(draft: CallDraft, argument: Argument, shape: Sequence[int]) -> Any:
    choose = draft.choose
    kind = argument.element_type.replace("SymInt", "int")
    if kind == "Tensor":
        return Operand(draft.broadcastable(shape))
    if kind == "int" and _DIM_NAMES.fullmatch(argument.name):
        return draft.dim(len(shape))
    if kind == "ScalarType":
        return choose.pick(COMMON_DTYPES) if choose.one_in(2) else draft.dtype
    if kind == "MemoryFormat":
        return choose.pick((contiguous_format, preserve_format, *_FORMATS_BY_RANK.get(len(shape), ())))
    fallback = (argument.default,) if argument.has_default or kind != "str" else ("",)
    return choose.pick(_CHOICES.get(f"{kind} {argument.name}") or _CHOICES.get(kind, fallback))


def dtype_for(draft: CallDraft, name: str) -> DType | None:
    """The dtype that an argument's name calls for, if any."""
    if name in ("index", "indices", "offsets", "sorter", "repeats"):
        return DType.int32 if draft.choose.one_in(10) else DType.int64
    return DType.bool if name in ("mask", "condition") else None


def usual_dtypes(stem: str) -> tuple[DType, ...]:
    """The dtypes that the operator is surest to accept."""
    if re.search(r"bitwise|gcd|lcm|[lr]shift|^i?(and|x?or)$|one_hot|bincount", stem):
        return (DType.int64,)
    if stem == "float_power":
        return (DType.float64,)
    if re.fullmatch(r"is_(all|any)_true", stem):
        return (DType.bool,)
    if re.fullmatch(r"view_as_real|imag|fft_c2[cr]|istft|conj", stem):
        return (DType.complex64,)
    return (DType.float32,)
