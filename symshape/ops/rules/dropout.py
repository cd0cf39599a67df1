"""Dropout, of single elements and of whole channels."""

from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import require_dtype, require_min_rank
from symshape.ops.mechanisms.elementwise import promoted
from symshape.ops.mechanisms.outputs import fresh, fresh_like, suggest_memory_format
from symshape.ops.mechanisms.scalars import FLOATING, INEXACT, require_kind
from symshape.ops.namespace import OpPacket, aten
from symshape.ops.registry import composite, rule
from symshape.ops.rules.random import require_probability
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@composite("dropout", tags=Tag.POINTWISE)
def dropout(self: Tensor, p: float, train: bool) -> Tensor:
    if backends.has_fused_dropout(self) and train and 0 < p < 1 and self.numel() > 0:
        return aten.native_dropout.default(self, p, train)[0]
    return _drop(aten.mul, self, p, train, by_channel=False)


@rule("alpha_dropout", tags=Tag.POINTWISE)
def alpha_dropout(self: Tensor, p: float, train: bool) -> Tensor:
    return _drop(aten.mul, self, p, train, by_channel=False)


@composite("dropout_", tags=Tag.POINTWISE)
@rule("alpha_dropout_", tags=Tag.POINTWISE)
def dropout_in_place(self: Tensor, p: float, train: bool) -> Tensor:
    return _drop(aten.mul_, self, p, train, by_channel=False)


@composite("feature_dropout", tags=Tag.POINTWISE)
@rule("feature_alpha_dropout", tags=Tag.POINTWISE)
def feature_dropout(self: Tensor, p: float, train: bool) -> Tensor:
    return _drop(aten.mul, self, p, train, by_channel=True)


@composite("feature_dropout_", tags=Tag.POINTWISE)
@rule("feature_alpha_dropout_", tags=Tag.POINTWISE)
def feature_dropout_in_place(self: Tensor, p: float, train: bool) -> Tensor:
    return _drop(aten.mul_, self, p, train, by_channel=True)


def _drop(multiply: OpPacket, self: Tensor, p: float, train: bool, by_channel: bool) -> Tensor:
    require_probability(p)
    if p == 0 or not train or self.numel() == 0:
        return self
    if p == 1:
        return multiply.Tensor(self, aten.zeros.default((), dtype=self.dtype, device=self.device))
    noise = _channel_noise(self) if by_channel else aten.empty_like.default(self)
    aten.bernoulli_.float(noise, 1 - p)
    aten.div_.Scalar(noise, 1 - p)
    return multiply.Tensor(self, noise)


def _channel_noise(self: Tensor) -> Tensor:
    require_min_rank(self, 2, "input")
    return aten.new_empty.default(self, (*self.shape[:2], *[1] * (self.dim() - 2)))


@rule("native_dropout", tags=Tag.POINTWISE)
def native_dropout(self: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if backends.has_fused_dropout(self):
        return fresh_like(self), fresh_like(self, DType.bool)
    if self.numel() == 0:
        return self, fresh_like(self)
    mask = fresh_like(self, DType.bool)
    if train is False:
        return fresh_like(self), mask
    require_probability(p)
    return promoted(self, mask, kinds=INEXACT), mask


@rule("native_dropout_backward", tags=Tag.POINTWISE)
def native_dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    if backends.has_fused_dropout(grad_output):
        require_kind(grad_output.dtype, FLOATING, "grad_output")
        require_dtype(mask, DType.bool, "mask")
        require_broadcasts_to(mask.shape, grad_output.shape, "mask")
        return fresh(grad_output, memory_format=suggest_memory_format(grad_output))
    return promoted(promoted(grad_output, mask), scale)
