"""The FLOPs of matrix products, convolutions and attention. A multiply and an add are two."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from profiler.costs.workload import Call, UncostableError, views_in
from symshape.dims import Int, known, product
from symshape.ops import find_op, overload_names

Formula: TypeAlias = Callable[[Call], Int]


class Flops(NamedTuple):
    products: Int = 0
    attention: Int = 0


def flops_of(call: Call) -> Flops:
    """By the call's own formula if it has one, or else by those of the calls inside it."""
    flops = _count(call)
    if call.inputs and not _is_understood(call.overload.partition(".")[0]) and known(sum(flops) == 0):
        raise UncostableError("it has no rule, so its FLOPs are unknown")
    return flops


def _count(call: Call) -> Flops:
    try:
        if call.name in _PRODUCTS:
            return Flops(products=_PRODUCTS[call.name](call))
        if call.name in _ATTENTION:
            return Flops(attention=_ATTENTION[call.name](call))
    except (IndexError, TypeError):
        raise UncostableError("its operands do not fit its schema") from None
    parts = [_count(child) for child in call.children]
    flops = Flops(sum(part.products for part in parts), sum(part.attention for part in parts))
    if _lacks_formula(call.name) and known(sum(flops) == 0):
        raise UncostableError(f"there is no formula for the FLOPs of {call.name}")
    return flops


@lru_cache(maxsize=4096)
def _lacks_formula(name: str) -> bool:
    """Whether the operator works on whole matrices, in a way that only the calls inside it could tell."""
    rules = (find_op(overload).rule for overload in overload_names(f"aten::{name}"))
    families = {rule.family for rule in rules if rule is not None and not rule.is_composite}
    is_heavy = name in ("_trilinear", "linalg_multi_dot") or bool(
        families & {"decompositions", "linear_systems"}
    )
    return is_heavy and name not in ("_linalg_check_errors", "lu_unpack")


@lru_cache(maxsize=4096)
def _is_understood(base_name: str) -> bool:
    """An operator with a rule is known to multiply no matrices, unless this module names it."""
    name = base_name.removeprefix("aten::")
    if name in _PRODUCTS or name in _ATTENTION:
        return True
    rules = (find_op(overload).rule for overload in overload_names(base_name))
    return any(rule is not None and rule.family != "custom" for rule in rules)


def _contraction(left: int) -> Formula:
    """Each element of the result sums over the last dim of the left operand."""

    def count(call: Call) -> Int:
        rows, _ = (call.tensor(index).shape for index in (left, left + 1))  # Neither may be sparse.
        return 2 * call.result.numel * rows[-1]

    return count


def _summed_batches(call: Call) -> Int:
    return 2 * call.tensor(1).numel * call.tensor(2).shape[-1]


def _grouped(call: Call) -> Int:
    """The offsets are taken to cover all of the dim that they cut."""
    left, right = call.tensor(0).shape, call.tensor(1).shape
    return 2 * product(left[-2:]) * right[-1] * (left[0] if len(left) == len(right) == 3 else 1)


def _bilinear(call: Call) -> Int:
    """One input meets the weight, and the other meets their product."""
    weight = call.tensor(2).shape
    return 2 * call.result.numel * (weight[1] + 1) * weight[2]


def _filter_size(call: Call, weight: int) -> Int:
    return product(call.tensor(weight).shape[1:])


def _convolution(call: Call) -> Int:
    return 2 * call.result.numel * _filter_size(call, 1)


def _transposed_convolution(call: Call) -> Int:
    return 2 * call.tensor(0).numel * _filter_size(call, 1)


def _either_convolution(call: Call) -> Int:
    return _transposed_convolution(call) if call.arguments[6] is True else _convolution(call)


def _convolution_backward(transposed: int) -> Formula:
    """The gradients of the input and of the weight each cost what the forward call did."""

    def count(call: Call) -> Int:
        gradients = sum(wanted is True for wanted in call.arguments[-1][:2])
        is_transposed = call.arguments[transposed] is True
        return 2 * gradients * call.tensor(1 if is_transposed else 0).numel * _filter_size(call, 2)

    return count


def _recurrent(weights: slice, passes: int = 1) -> Formula:
    """Each step of each sequence meets every weight matrix once."""

    def count(call: Call) -> Int:
        tensors = [view.geometry for view in views_in(call.arguments[weights])]
        matrices = sum(each.numel for each in tensors if len(each.shape) == 2)
        return 2 * passes * product(call.tensor(0).shape[:-1]) * matrices

    return count


def _recurrent_stack(call: Call) -> Int:
    position = 3 if call.overload.endswith(".data") else 2
    return _recurrent(slice(position, position + 1))(call)


def _attention(sequence_dim: int, *, is_backward: bool = False) -> Formula:
    """Forward: the scores, and their product with the values. Backward: the scores and four gradients."""
    first, key_products, value_products = (1, 3, 2) if is_backward else (0, 1, 1)

    def count(call: Call) -> Int:
        key, value = call.tensor(first + 1).shape, call.tensor(first + 2).shape
        if sequence_dim == -3 and len(key) != 4:
            raise UncostableError("the lengths of its packed sequences are in the data")
        rows = product((call.tensor(0) if is_backward else call.result).shape[:-1])
        return 2 * rows * key[sequence_dim] * (key_products * key[-1] + value_products * value[-1])

    return count


def _each(names: str, formula: Formula) -> dict[str, Formula]:
    return dict.fromkeys(names.split(), formula)


_PRODUCTS: dict[str, Formula] = {
    **_each("mm bmm mv dot vdot matmul linear _int_mm _scaled_mm", _contraction(0)),
    **_each("addmm addmm_ baddbmm baddbmm_ addmv addmv_ _addmm_activation", _contraction(1)),
    **_each("addbmm addbmm_", _summed_batches),
    "_grouped_mm": _grouped,
    "bilinear": _bilinear,
    **_each("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", _recurrent(slice(2, 4))),
    **_each("conv1d conv2d conv3d _convolution_mode cudnn_convolution mkldnn_convolution", _convolution),
    **_each("miopen_convolution _slow_conv2d_forward thnn_conv2d _conv_depthwise2d", _convolution),
    **_each("cudnn_convolution_relu cudnn_convolution_add_relu _mps_convolution", _convolution),
    **_each("conv_transpose1d conv_transpose2d conv_transpose3d", _transposed_convolution),
    **_each("cudnn_convolution_transpose miopen_convolution_transpose", _transposed_convolution),
    **_each("convolution _convolution convolution_overrideable", _either_convolution),
    "convolution_backward": _convolution_backward(transposed=7),
    "convolution_backward_overrideable": _convolution_backward(transposed=6),
    **_each("lstm gru rnn_tanh rnn_relu", _recurrent_stack),
    "mkldnn_rnn_layer": _recurrent(slice(1, 3)),
    "mkldnn_rnn_layer_backward": _recurrent(slice(1, 3), passes=2),
    "_cudnn_rnn": _recurrent(slice(1, 2)),
    "_cudnn_rnn_backward": _recurrent(slice(1, 2), passes=2),
}

_KERNELS = [
    f"_scaled_dot_product_{kernel}"
    for kernel in (
        "flash_attention",
        "flash_attention_for_cpu",
        "efficient_attention",
        "cudnn_attention",
        "fused_attention_overrideable",
    )
]
_ATTENTION: dict[str, Formula] = {
    **_each("scaled_dot_product_attention _scaled_dot_product_attention_math", _attention(-2)),
    **{kernel: _attention(-2) for kernel in _KERNELS},
    **{f"{kernel}_backward": _attention(-2, is_backward=True) for kernel in _KERNELS},
    **_each("_flash_attention_forward _efficient_attention_forward", _attention(-3)),
    **_each("_flash_attention_backward _efficient_attention_backward", _attention(-3, is_backward=True)),
}
