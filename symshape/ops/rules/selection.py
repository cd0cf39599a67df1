"""Elementwise operators that pick one of their operands."""

from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import require, require_dtype, require_rank
from symshape.ops.mechanisms.elementwise import common_device, elementwise, promoted
from symshape.ops.mechanisms.outputs import fresh, fresh_like
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import REAL, Scalar, require_fits, require_kind
from symshape.ops.mechanisms.variants import elementwise_rule, with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, strided


@rule(*with_out("maximum", "minimum", "fmax", "fmin"), "max.out", "min.out", casts=True, tags=Tag.ARITHMETIC)
@elementwise_rule("clamp_min.Tensor", "clamp_max.Tensor", tags=Tag.PROMOTES)
def extremum(self: Tensor, other: Tensor) -> Tensor:
    return promoted(self, other, kinds=REAL)


@composite("max.other", tags=Tag.ARITHMETIC)
def larger(self: Tensor, other: Tensor) -> Tensor:
    return aten.maximum.default(self, other)


@composite("min.other", tags=Tag.ARITHMETIC)
def smaller(self: Tensor, other: Tensor) -> Tensor:
    return aten.minimum.default(self, other)


@elementwise_rule(*with_out("clamp", "clamp_min", "clamp_max", "clip"), casts_out=False, tags=Tag.PROMOTES)
def clamp_to_numbers(self: Tensor, *bounds: Scalar) -> Tensor:
    given = _given_bounds(bounds)
    dtype = result_type(self, *given)
    require_kind(dtype, REAL, "self and the bounds")
    for bound in given:
        require_fits(bound, dtype, "a bound")
    return elementwise([self], dtype, dtype)


@elementwise_rule("clamp.Tensor", "clip.Tensor", tags=Tag.PROMOTES)
def clamp_to_tensors(self: Tensor, *bounds: Tensor | None) -> Tensor:
    return promoted(self, *_given_bounds(bounds), kinds=REAL)


def _given_bounds(bounds: tuple[Scalar, ...]) -> list[Scalar]:
    given = [bound for bound in bounds if bound is not None]
    require(bool(given), "min or max must be given, got None for both")
    return given


@rule("where.self", "where.self_out", tags=Tag.ARITHMETIC)
def where(condition: Tensor, self: Tensor, other: Tensor) -> Tensor:
    require_dtype(condition, (DType.bool, DType.uint8), "condition")
    dtype = result_type(self, other)
    return elementwise([_cast(condition, DType.bool), _cast(self, dtype), _cast(other, dtype)], dtype)


def _cast(tensor: Tensor, dtype: DType) -> Tensor:
    return tensor if tensor.dtype is dtype else fresh_like(tensor, dtype)


@composite("where.ScalarOther", "where.ScalarSelf", "where.Scalar", tags=Tag.ARITHMETIC)
def where_with_numbers(condition: Tensor, *choices: Tensor | Scalar) -> Tensor:
    dtype = result_type(*choices)
    device = common_device([each for each in (condition, *choices) if isinstance(each, Tensor)])
    # PyTorch makes the numbers' tensors from the last to the first, and then converts any other.
    options = {"dtype": dtype, "layout": strided, "device": device}
    made = [
        None if isinstance(each, Tensor) else aten.scalar_tensor.default(each, **options)
        for each in choices[::-1]
    ]
    tensors = [aten.to.dtype(each, dtype) if new is None else new for each, new in zip(choices, made[::-1])]
    return aten.where.self(condition, *tensors)


@rule("masked_fill.Scalar", "masked_fill.Tensor", tags=Tag.POINTWISE)
def masked_fill(self: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    _require_mask_and_value(self, mask, value)
    return fresh(self, broadcast_shapes(self.shape, mask.shape))


@rule("masked_fill_.Scalar", "masked_fill_.Tensor", tags=Tag.POINTWISE)
def masked_fill_in_place(self: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    _require_mask_and_value(self, mask, value)
    require_broadcasts_to(mask.shape, self.shape, "mask")
    return self


def _require_mask_and_value(self: Tensor, mask: Tensor, value: Tensor | Scalar) -> None:
    require_dtype(mask, DType.bool, "mask")
    if isinstance(value, Tensor):
        require_rank(value, 0, "value")
    else:
        require_fits(value, self.dtype, "value")
