"""Activations and dropout that are more than one pass of `TensorIterator`."""

from typing import Any

from symshape.ops.kernels import iterator
from symshape.ops.kernels.common import (
    into,
    kernel,
    options,
    passing_on_saving,
    placeholder,
    saves_original,
)
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.namespace import aten
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@kernel("hardtanh")
def hardtanh(result: Tensor, self: Tensor, *limits: Any) -> Tensor:
    return into(aten.hardtanh.out, aten.empty_like.default(self), result, self, *limits)


@kernel("hardtanh_")
def hardtanh_in_place(result: Tensor, self: Tensor, *limits: Any) -> None:
    into(aten.hardtanh.out, self, result, self, *limits)


saves_original("hardtanh_")


@kernel("relu6_")
def relu6_in_place(result: Tensor, self: Tensor) -> Any:
    with passing_on_saving("relu6_", "hardtanh_"):
        return aten.hardtanh_.default(self, 0, 6)


@kernel("hardtanh.out")
def hardtanh_into(result: Tensor, self: Tensor, low: Any, high: Any, out: Tensor) -> None:
    limits = (low, high) if self.dtype.is_floating_point else (int(low), int(high))
    into(aten.clamp.out, out, result, self, *limits)


@kernel("_prelu_kernel log_sigmoid_backward")
def into_empty_like(result: Tensor, self: Tensor, *others: Tensor) -> Tensor:
    return iterator.resize(aten.empty_like.default(self), result, [self, *others])


@kernel("mish_backward")
def into_resized_placeholder(result: Tensor, *operands: Tensor) -> Tensor:
    if operands[0].dtype is not operands[1].dtype:
        unmodelled("operands that differ in dtype")
    return iterator.resize(placeholder(result), result, operands)


@kernel("native_dropout")
def dropout(result: Any, input: Tensor, p: float, train: bool | None) -> Any:
    if input.numel() == 0 or train is False:
        unmodelled("an empty input, or evaluation")
    mask = aten.bernoulli_.float(aten.empty_like.default(input, **options(input, DType.bool)), 1 - p)
    return aten.mul_.Scalar(aten.mul.Tensor(input, mask), 0.0 if p == 1 else 1 / (1 - p)), mask


@kernel("native_dropout_backward")
def dropout_backward(result: Tensor, grad: Tensor, mask: Tensor, scale: float) -> Any:
    return aten.mul.Scalar(aten.mul.Tensor(grad, mask), scale)


def _halves(tensor: Tensor, dim: int) -> list[Tensor]:
    half = tensor.shape[dim] // 2
    return [aten.narrow.default(tensor, dim % tensor.dim(), start, half) for start in (0, half)]


@kernel("glu")
def glu(result: Tensor, self: Tensor, dim: int) -> None:
    _halves(self, dim)


@kernel("glu_backward")
def glu_backward(result: Tensor, grad: Tensor, self: Tensor, dim: int) -> Any:
    out = aten.resize_as_.default(placeholder(self), self)
    (_, gate), (first, _) = _halves(self, dim), _halves(out, dim)
    aten.mul_.Tensor(into(aten.sigmoid.out, first, first, gate), grad)
    return out


@kernel("_prelu_kernel_backward")
def prelu_backward(result: tuple[Tensor, Tensor], grad: Tensor, self: Tensor, weight: Tensor) -> Any:
    outs = [placeholder(each) for each in result]
    return [iterator.resize(out, each, [self, weight, grad]) for out, each in zip(outs, result)]


@kernel("celu")
def celu(result: Tensor, self: Tensor, alpha: Any) -> Any:
    return aten.elu.default(self, alpha, 1.0, 1 / alpha)


@kernel("alpha_dropout")
def alpha_dropout(result: Tensor, self: Tensor, p: float, train: bool) -> Any:
    if p == 0 or not train or self.numel() == 0:
        return None
    if p == 1:
        unmodelled("dropping everything")
    saturation = 1.7580993408473766  # The product of SELU's two constants.
    scale = ((saturation**2 * p + 1) * (1 - p)) ** -0.5
    noise = aten.bernoulli_.float(aten.empty_like.default(self), 1 - p)
    shift = aten.mul_.Scalar(aten.add.Scalar(noise, -1), saturation * scale)
    aten.add_.Scalar(shift, saturation * scale * p)
    return aten.add_.Tensor(aten.mul.Tensor(self, aten.mul_.Scalar(noise, scale)), shift)
