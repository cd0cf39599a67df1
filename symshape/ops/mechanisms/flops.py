"""FLOP formulas, which rules name in `@rule(..., flops=...)`. A multiply and an add are two."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from symshape.base import UnsupportedError
from symshape.dims import Int, product


class Sized(Protocol):
    @property
    def shape(self) -> tuple[Int, ...]: ...

    @property
    def numel(self) -> Int: ...


class Operands(Protocol):
    """One call, whether it ran on the model or was read from a trace."""

    arguments: list[Any]

    @property
    def result(self) -> Sized: ...

    def tensor(self, index: int) -> Sized: ...

    def tensors(self, positions: slice) -> list[Any]: ...


Formula: TypeAlias = Callable[[Operands], Int]


def contraction(left: int) -> Formula:
    """Each element of the result sums over the last dim of the left operand."""

    def count(call: Operands) -> Int:
        rows, _ = (call.tensor(index).shape for index in (left, left + 1))  # Neither may be sparse.
        return 2 * call.result.numel * rows[-1]

    return count


def summed_batches(call: Operands) -> Int:
    return 2 * call.tensor(1).numel * call.tensor(2).shape[-1]


def grouped(call: Operands) -> Int:
    """The offsets are taken to cover all of the dim that they cut."""
    left, right = call.tensor(0).shape, call.tensor(1).shape
    return 2 * product(left[-2:]) * right[-1] * (left[0] if len(left) == len(right) == 3 else 1)


def bilinear(call: Operands) -> Int:
    """One input meets the weight, and the other meets their product."""
    weight = call.tensor(2).shape
    return 2 * call.result.numel * (weight[1] + 1) * weight[2]


def _filter_size(call: Operands, weight: int) -> Int:
    return product(call.tensor(weight).shape[1:])


def convolution(call: Operands) -> Int:
    return 2 * call.result.numel * _filter_size(call, 1)


def transposed_convolution(call: Operands) -> Int:
    return 2 * call.tensor(0).numel * _filter_size(call, 1)


def either_convolution(call: Operands) -> Int:
    return transposed_convolution(call) if call.arguments[6] is True else convolution(call)


def convolution_backward(transposed: int) -> Formula:
    """The gradients of the input and of the weight each cost what the forward call did."""

    def count(call: Operands) -> Int:
        gradients = sum(wanted is True for wanted in call.arguments[transposed + 3][:2])
        is_transposed = call.arguments[transposed] is True
        return 2 * gradients * call.tensor(1 if is_transposed else 0).numel * _filter_size(call, 2)

    return count


def recurrent(weights: slice, passes: int = 1) -> Formula:
    """Each step of each sequence meets every weight matrix once."""

    def count(call: Operands) -> Int:
        matrices = sum(each.numel for each in call.tensors(weights) if len(each.shape) == 2)
        return 2 * passes * product(call.tensor(0).shape[:-1]) * matrices

    return count


def attention(sequence_dim: int = -2, *, is_backward: bool = False) -> Formula:
    """Forward: the scores, and their product with the values. Backward: the scores and four gradients."""
    first, key_products, value_products = (1, 3, 2) if is_backward else (0, 1, 1)

    def count(call: Operands) -> Int:
        key, value = call.tensor(first + 1).shape, call.tensor(first + 2).shape
        if sequence_dim == -3 and len(key) != 4:
            raise UnsupportedError("no-rule", "the lengths of its packed sequences are in the data")
        rows = product((call.tensor(0) if is_backward else call.result).shape[:-1])
        return 2 * rows * key[sequence_dim] * (key_products * key[-1] + value_products * value[-1])

    return count
