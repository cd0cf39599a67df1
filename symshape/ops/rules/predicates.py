"""Questions about a tensor's values. An answer that the metadata does not settle is a new symbol."""

from typing import Any

from symshape.dims import Bool, known, sym_equal
from symshape.ops.mechanisms.checks import require_dtype, require_one_element
from symshape.ops.mechanisms.data import read_from
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


def _unknown_truth(data: Tensor) -> Bool:
    return read_from(data, 0, 1) == 1


@rule("is_nonzero", pure=False, tags=Tag.READS_VALUES)
def is_nonzero(self: Tensor) -> Bool:
    require_one_element(self, "self")
    return _unknown_truth(self)


@rule("equal", pure=False, tags=Tag.READS_VALUES)
def equal(self: Tensor, other: Tensor) -> Bool:
    same_shape = sym_equal(self.shape, other.shape)
    if same_shape is False or known(self.numel() == 0):
        return same_shape
    return same_shape & ((self.numel() == 0) | _unknown_truth(self))


@composite("allclose", tags=Tag.READS_VALUES)
def allclose(self: Tensor, other: Tensor, *tolerances: Any) -> Any:
    return aten.item.default(aten.all.default(aten.isclose.default(self, other, *tolerances)))


@rule("_is_all_true", "_is_any_true", tags=Tag.REDUCTION)
def quantify_mask(self: Tensor) -> Tensor:
    require_dtype(self, DType.bool, "self")
    return fresh(self, ())


@rule("_assert_async", "_assert_async.msg", tags=Tag.OTHER)
def assert_true(self: Tensor, *message: str) -> None:
    require_one_element(self, "self")
