"""The fused steps of optimisers, and gradient scaling. They change values and no metadata."""

from typing import Any, TypeAlias

from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.checks import (
    require_distinct_elements,
    require_dtype,
    require_equal,
    require_one_element,
    require_same_dtype,
)
from symshape.ops.mechanisms.scalars import FLOATING, require_kind
from symshape.ops.mechanisms.windows import require_length
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType

Tensors: TypeAlias = tuple[Tensor, ...]


def _require_like_parameters(parameters: Tensors, is_used: bool = True, **lists: Tensors) -> None:
    for name, tensors in lists.items():
        require_length(tensors, len(parameters) if is_used else 0, name)
        for tensor, parameter in zip(tensors, parameters):
            require_equal(tensor.numel(), parameter.numel(), f"the element counts in {name} and self")
            if not backends.allows_narrower_state(tensor):
                require_same_dtype(self=parameter, **{name: tensor})


def _require_numbers(*values: object) -> None:
    for value in values:
        if isinstance(value, Tensor):
            require_one_element(value, "a tensor that holds a step, a rate, a scale or a flag")


def _require_scaling(*tensors: Tensor | None) -> None:
    _require_numbers(*tensors)
    for tensor in tensors:
        if tensor is not None:
            require_dtype(tensor, DType.float32, "a scale and found_inf")


@rule(
    "_fused_adam_",
    "_fused_adam_.tensor_lr",
    "_fused_adamw_",
    "_fused_adamw_.tensor_lr",
    mixes_devices=True,
    tags=Tag.OTHER,
)
def fused_adam(self: Tensors, grads: Tensors, exp_avgs: Tensors, exp_avg_sqs: Tensors, *rest: Any) -> None:
    maxima, state_steps, lr, *_, amsgrad, _maximize, grad_scale, found_inf = rest
    _require_like_parameters(self, grads=grads, exp_avgs=exp_avgs, exp_avg_sqs=exp_avg_sqs)
    _require_like_parameters(self, amsgrad, max_exp_avg_sqs=maxima)
    require_length(state_steps, len(self), "state_steps")
    _require_numbers(*state_steps, lr)
    _require_scaling(grad_scale, found_inf)


@rule("_fused_adagrad_", "_fused_adagrad_.tensor_lr", mixes_devices=True, tags=Tag.OTHER)
def fused_adagrad(
    self: Tensors, grads: Tensors, state_sums: Tensors, state_steps: Tensors, *rest: Any
) -> None:
    _require_like_parameters(self, grads=grads, state_sums=state_sums)
    require_length(state_steps, len(self), "state_steps")
    _require_numbers(*state_steps, rest[0])
    _require_scaling(*rest[-2:])


@rule("_fused_sgd_", "_fused_sgd_.tensor_lr", mixes_devices=True, tags=Tag.OTHER)
def fused_sgd(
    self: Tensors, grads: Tensors, buffers: Tensors, decay: float, momentum: float, *rest: Any
) -> None:
    _require_like_parameters(self, grads=grads)
    _require_like_parameters(self, momentum != 0, momentum_buffer_list=buffers)
    _require_numbers(rest[0])
    _require_scaling(*rest[-2:])


@rule("_amp_foreach_non_finite_check_and_unscale_", tags=Tag.OTHER)
def unscale(self: Tensors, found_inf: Tensor, inv_scale: Tensor) -> None:
    _require_scaling(found_inf, inv_scale)
    for gradient in self:
        require_kind(gradient.dtype, FLOATING)
        require_distinct_elements(gradient)


@rule("_amp_update_scale_", tags=Tag.OTHER)
def update_scale(self: Tensor, growth_tracker: Tensor, found_inf: Tensor, *settings: object) -> Tensor:
    _require_scaling(self, found_inf)
    require_one_element(growth_tracker, "growth_tracker")
    require_dtype(growth_tracker, DType.int32, "growth_tracker")
    return self
