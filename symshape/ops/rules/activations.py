"""Activation functions, and the operators that compute their gradients."""

import math
from typing import Any

from symshape.dims import known, sym_equal, sym_not
from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.broadcasting import require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_min_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
    wrap_dim,
)
from symshape.ops.mechanisms.elementwise import elementwise, promoted
from symshape.ops.mechanisms.outputs import fresh, fresh_like, view
from symshape.ops.mechanisms.promotion import result_type
from symshape.ops.mechanisms.scalars import (
    FLOATING,
    INEXACT,
    REAL,
    REAL_NUMBERS,
    Scalar,
    integer_range,
    require_fits,
    require_kind,
    with_parameters,
)
from symshape.ops.mechanisms.variants import elementwise_rule, with_out
from symshape.ops.namespace import aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

_SELU_CONSTANTS = (1.6732632423543772, 1.0507009873554805)


@elementwise_rule("relu")
def relu(self: Tensor) -> Tensor:
    return promoted(self, kinds=REAL_NUMBERS)


@elementwise_rule(
    *with_out("elu", "leaky_relu", "mish", "hardsigmoid", "hardswish", "softplus", "hardshrink"),
    casts_out=False,
)
def activation(self: Tensor, *parameters: Scalar) -> Tensor:
    return with_parameters(promoted(self, kinds=FLOATING), *parameters)


@elementwise_rule(*with_out("silu"), casts_out=False)
def silu(self: Tensor) -> Tensor:
    return promoted(self, kinds=INEXACT)


@elementwise_rule(*with_out("gelu"), casts_out=False)
def gelu(self: Tensor, approximate: str) -> Tensor:
    _require_approximation(approximate)
    return activation(self)


def _require_approximation(approximate: str) -> None:
    require(approximate in ("none", "tanh"), "approximate must be 'none' or 'tanh', got {!r}", approximate)


@elementwise_rule("celu")
def celu(self: Tensor, alpha: Scalar) -> Tensor:
    require(alpha != 0, "alpha must not be 0")
    return activation(self, alpha)


@rule("softshrink", tags=Tag.POINTWISE)
def softshrink(self: Tensor, lambd: Scalar) -> Tensor:
    require(
        not isinstance(lambd, complex) and 0 <= lambd < math.inf,
        "lambd must be finite and not negative, got {}",
        lambd,
    )
    require_fits(lambd, self.dtype, "lambd")
    return activation(self)


@rule("threshold", "threshold_", tags=Tag.POINTWISE)
def threshold(self: Tensor, threshold: Scalar, value: Scalar) -> Tensor:
    return with_parameters(relu(self), threshold, value)


@elementwise_rule("hardtanh")
def hardtanh(self: Tensor, min_val: Scalar, max_val: Scalar) -> Tensor:
    require_kind(self.dtype, REAL_NUMBERS)
    require_kind(result_type(min_val, max_val), REAL, "the limits")
    if self.dtype.is_integral and integer_range(self.dtype)[0] == 0:
        message = "the limits for {} must not be negative, got {} and {}"
        require((min_val > -1) & (max_val > -1), message, self.dtype, min_val, max_val)
    for limit in (min_val, max_val):
        is_truncated = self.dtype.is_integral and type(limit) is float and -1 < limit < 0
        require_fits(0 if is_truncated else limit, self.dtype, "a limit")
    return fresh_like(self)


@composite("selu", tags=Tag.POINTWISE)
def selu(self: Tensor) -> Tensor:
    return aten.elu.default(self, *_SELU_CONSTANTS)


@composite("selu_", tags=Tag.POINTWISE)
def selu_in_place(self: Tensor) -> Tensor:
    return aten.elu_.default(self, *_SELU_CONSTANTS)


@composite("relu6", tags=Tag.POINTWISE)
def relu6(self: Tensor) -> Tensor:
    return aten.hardtanh.default(self, 0, 6)


@composite("relu6_", tags=Tag.POINTWISE)
def relu6_in_place(self: Tensor) -> Tensor:
    return aten.hardtanh_.default(self, 0, 6)


@composite("log_sigmoid", tags=Tag.POINTWISE)
def log_sigmoid(self: Tensor) -> Tensor:
    return aten.log_sigmoid_forward.default(self)[0]


@rule("log_sigmoid_forward", tags=Tag.POINTWISE)
def log_sigmoid_forward(self: Tensor) -> tuple[Tensor, Tensor]:
    require_kind(self.dtype, FLOATING)
    if backends.log_sigmoid_has_buffer(self):
        return fresh(self), fresh(self)
    return fresh_like(self), fresh(self, (0,))


@rule("glu", tags=Tag.OTHER)
def glu(self: Tensor, dim: int) -> Tensor:
    require_min_rank(self, 1, "self")
    sizes = list(self.shape)
    dim = wrap_dim(dim, self.dim())
    require(
        sizes[dim] % 2 == 0, "dim {} must have an even size, got {}", dim, sizes[dim], code="size-mismatch"
    )
    sizes[dim] //= 2
    return activation(view(self, sizes, self.stride()))


@composite("prelu", tags=Tag.POINTWISE)
def prelu(self: Tensor, weight: Tensor) -> Tensor:
    require(weight.dim() <= 1, "weight must have at most 1 dim, got shape {}", weight.shape, code="rank")
    count, channels = weight.numel(), self.shape[1] if self.dim() > 1 else 1
    message = "weight must have 1 element or one per channel, got {} for {} channels"
    require((count == 1) | (count == channels), message, count, channels, code="size-mismatch")
    if weight.dim() != self.dim():
        weight = aten.reshape.default(weight, [count if dim == 1 else 1 for dim in range(self.dim())])
    return aten._prelu_kernel.default(self, weight)


@rule("_prelu_kernel", tags=Tag.POINTWISE)
def prelu_kernel(self: Tensor, weight: Tensor) -> Tensor:
    require_same_dtype(self=self, weight=weight)
    require_kind(self.dtype, FLOATING)
    result = elementwise([self, weight], self.dtype)
    return fresh_like(self) if sym_equal(result.shape, self.shape) else result


@rule("sigmoid_backward", "tanh_backward", "silu_backward", tags=Tag.POINTWISE)
def analytic_backward(grad_output: Tensor, saved: Tensor) -> Tensor:
    return promoted(grad_output, saved, kinds=INEXACT)


@rule(
    "hardtanh_backward", "hardsigmoid_backward", "hardswish_backward", "softplus_backward", tags=Tag.POINTWISE
)
@rule("hardshrink_backward", "softshrink_backward", "logit_backward", tags=Tag.POINTWISE)
def activation_backward(grad_output: Tensor, self: Tensor, *parameters: Scalar) -> Tensor:
    return with_parameters(promoted(grad_output, self, kinds=FLOATING), *parameters)


@rule("mish_backward", tags=Tag.POINTWISE)
def mish_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    require_kind(self.dtype, FLOATING)
    return promoted(grad_output, self, kinds=FLOATING, dtype=self.dtype)


@rule("gelu_backward", tags=Tag.POINTWISE)
def gelu_backward(grad_output: Tensor, self: Tensor, approximate: str) -> Tensor:
    _require_approximation(approximate)
    result = activation_backward(grad_output, self)
    in_onednn = approximate == "none" and backends.gelu_may_use_onednn(self)
    if in_onednn and grad_output.dtype is DType.float64:
        unmodelled("a float64 gradient of a narrower input, which oneDNN may refuse")
    if in_onednn and not known(sym_equal(grad_output.shape, self.shape)):
        falls_back = sym_not(self.impl.sym_is_contiguous()) | (self.numel() <= 1)
        message = "grad_output must have the shape {} of a contiguous self, got {}"
        agrees = sym_equal(grad_output.shape, self.shape) | falls_back
        require(agrees, message, self.shape, grad_output.shape, code="size-mismatch")
    return result


@rule("threshold_backward", tags=Tag.POINTWISE)
def threshold_backward(grad_output: Tensor, self: Tensor, threshold: Scalar) -> Tensor:
    return with_parameters(promoted(self, grad_output, kinds=REAL_NUMBERS), threshold)


@rule("leaky_relu_backward", tags=Tag.POINTWISE)
def leaky_relu_backward(grad_output: Tensor, self: Tensor, negative_slope: Scalar, is_result: bool) -> Tensor:
    _require_invertible(negative_slope, is_result)
    return activation_backward(self, grad_output, negative_slope)


@rule("elu_backward", tags=Tag.POINTWISE)
def elu_backward(
    grad_output: Tensor, alpha: Scalar, scale: Scalar, input_scale: Scalar, is_result: bool, saved: Tensor
) -> Tensor:
    _require_invertible(alpha, is_result)
    return activation_backward(grad_output, saved, alpha, scale, input_scale)


def _require_invertible(slope: Scalar, is_result: bool) -> None:
    if is_result:
        message = "a gradient taken from the result needs a slope that is not negative, got {}"
        require(not isinstance(slope, complex) and slope >= 0, message, slope)


@rule("glu_backward", tags=Tag.OTHER)
def glu_backward(grad_output: Tensor, self: Tensor, dim: int) -> Tensor:
    require_same_dtype(grad_output=grad_output, self=self)
    require_broadcasts_to(grad_output.shape, glu(fresh(self), dim).shape, "grad_output")
    return fresh(self)


@rule("log_sigmoid_backward", tags=Tag.POINTWISE)
def log_sigmoid_backward(grad_output: Tensor, self: Tensor, buffer: Tensor) -> Tensor:
    operands = [self, buffer, grad_output] if backends.log_sigmoid_has_buffer(self) else [self, grad_output]
    require_same_dtype(grad_output=grad_output, self=self, buffer=operands[1])
    result = promoted(*operands, kinds=FLOATING)
    return fresh_like(grad_output) if sym_equal(result.shape, grad_output.shape) else result


@rule("_prelu_kernel_backward", tags=Tag.POINTWISE)
def prelu_kernel_backward(grad_output: Tensor, self: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    require_same_dtype(grad_output=grad_output, self=self, weight=weight)
    grad_input = promoted(self, weight, grad_output, kinds=FLOATING)
    return grad_input, fresh_like(grad_input)


@rule("rrelu", "rrelu_", casts=True, tags=Tag.POINTWISE)
def rrelu(self: Tensor, lower: Scalar, upper: Scalar, training: bool, generator: object) -> Tensor:
    require(lower <= upper, "lower must not exceed upper, got {} and {}", lower, upper)
    require_kind(self.dtype, FLOATING)
    return fresh(self)


@rule("rrelu_with_noise", "rrelu_with_noise_", casts=True, tags=Tag.POINTWISE)
def rrelu_with_noise(
    self: Tensor, noise: Tensor, lower: Scalar, upper: Scalar, training: bool, _: object
) -> Tensor:
    require_shape(noise, self.shape, "noise")
    require_kind(self.dtype, FLOATING)
    if training:
        require_same_dtype(self=self, noise=noise)
    return fresh(self)


@rule("rrelu_with_noise_backward", tags=Tag.POINTWISE)
def rrelu_backward(grad_output: Tensor, self: Tensor, noise: Tensor, *settings: Any) -> Tensor:
    lower, upper, training, is_result = settings
    if training:
        return promoted(noise, grad_output)
    return leaky_relu_backward(grad_output, self, (lower + upper) / 2, is_result)
