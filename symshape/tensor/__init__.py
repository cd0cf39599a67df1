"""`TensorImpl`: metadata, layout flags, the policy, overrides and the three-state check."""

from symshape.tensor.accessors import wrap_index
from symshape.tensor.dtypes import MASK_DTYPES, Category, DType, can_cast, promote_types
from symshape.tensor.flags import has_contiguous_strides
from symshape.tensor.formats import (
    CHANNELS_LAST_ORDER,
    Layout,
    MemoryFormat,
    Shape,
    channels_last,
    channels_last_3d,
    contiguous_format,
    contiguous_strides,
    packed_strides,
    preserve_format,
    strided,
    strides_for,
)
from symshape.tensor.impl import TensorImpl, forbid_redefining
from symshape.tensor.meta import INT64_MAX, MAX_RANK, Storage, TensorMeta, as_int, checked_sizes, make_meta
from symshape.tensor.policy import CONCRETE, SYMBOLIC, PolicyState, SizesStridesPolicy, SymbolicStatus
from symshape.tensor.queries import Query
from symshape.tensor.snapshot import Snapshot, read_safely, take_snapshot

__all__ = [
    "CHANNELS_LAST_ORDER",
    "CONCRETE",
    "INT64_MAX",
    "MASK_DTYPES",
    "MAX_RANK",
    "SYMBOLIC",
    "Category",
    "DType",
    "Layout",
    "MemoryFormat",
    "PolicyState",
    "Query",
    "Shape",
    "SizesStridesPolicy",
    "Snapshot",
    "Storage",
    "SymbolicStatus",
    "TensorImpl",
    "TensorMeta",
    "as_int",
    "can_cast",
    "channels_last",
    "channels_last_3d",
    "checked_sizes",
    "contiguous_format",
    "contiguous_strides",
    "forbid_redefining",
    "has_contiguous_strides",
    "make_meta",
    "packed_strides",
    "preserve_format",
    "promote_types",
    "read_safely",
    "strided",
    "strides_for",
    "take_snapshot",
    "wrap_index",
]
