"""`einsum`: align the operands' dims, then contract them in pairs. The steps decide the result's strides."""

import re
from collections import Counter

from symshape.base import shorten
from symshape.dims import Int, product
from symshape.ops.mechanisms.broadcasting import broadcast_shapes
from symshape.ops.mechanisms.checks import reject, require, require_equal
from symshape.ops.namespace import aten
from symshape.ops.registry import composite
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape

_TERM = re.compile(r"([A-Za-z ]*)(\.\.\.)?([A-Za-z ]*)")

Label = str | int
"""A letter, or the place of a dim within the ellipsis, counted from its end."""


def _split_term(term: str) -> tuple[str, bool, str]:
    """The letters before the ellipsis, whether there is one, and the letters after it."""
    found = _TERM.fullmatch(term)
    if found is None:
        reject("a term may hold letters and one '...', got {!r}", shorten(term))
    return found[1].replace(" ", ""), bool(found[2]), found[3].replace(" ", "")


def _operand_labels(term: str, tensor: Tensor) -> list[Label]:
    before, has_ellipsis, after = _split_term(term)
    spare = tensor.dim() - len(before) - len(after)
    message = "the term {!r} must name every dim of its operand, of shape {}"
    require(spare >= 0 if has_ellipsis else spare == 0, message, shorten(term), tensor.shape, code="rank")
    return [*before, *range(-spare, 0), *after]


def _labels(equation: str, tensors: tuple[Tensor, ...]) -> tuple[list[list[Label]], list[Label], list[Label]]:
    """The labels of each operand, those of the result, and those that are summed over."""
    inputs, arrow, output = equation.partition("->")
    terms = inputs.split(",")
    require(len(terms) == len(tensors), "the equation has {} operands, got {}", len(terms), len(tensors))
    operands = list(map(_operand_labels, terms, tensors))
    counts = Counter(label for labels in operands for label in labels)
    letters = sorted(label for label in counts if isinstance(label, str))
    ellipsis = sorted(label for label in counts if isinstance(label, int))
    kept: list[Label] = [*ellipsis, *(letter for letter in letters if counts[letter] == 1)]
    if arrow:
        before, has_ellipsis, after = _split_term(output)
        kept = [*before, *(ellipsis if has_ellipsis else ()), *after]
        is_valid = len(set(kept)) == len(kept) and counts.keys() >= set(kept)
        require(
            is_valid, "the result's letters must differ and occur in an operand, got {!r}", shorten(output)
        )
    everything: list[Label] = [*ellipsis, *letters]
    return operands, kept, [label for label in everything if label not in kept]


def _aligned(tensor: Tensor, labels: list[Label], order: list[Label]) -> Tensor:
    """The operand with one dim for each label in `order`. A repeated label takes a diagonal."""
    seen: list[Label] = []
    for label in labels:
        if label in seen:
            first, second = seen.index(label), len(seen)
            require_equal(tensor.shape[first], tensor.shape[second], f"an operand's sizes for {label}")
            tensor = aten.movedim.int(aten.diagonal.default(tensor, 0, first, second), -1, first)
        else:
            seen.append(label)
    for label in order:
        if label not in seen:
            tensor = aten.unsqueeze.default(tensor, len(seen))
            seen.append(label)
    return aten.permute.default(tensor, [seen.index(label) for label in order])


@composite("einsum")
def einsum(equation: str, tensors: tuple[Tensor, ...], path: Shape | None) -> Tensor:
    labels, kept, summed = _labels(equation, tensors)
    operands = [_aligned(tensor, own, kept + summed) for tensor, own in zip(tensors, labels)]
    broadcast_shapes(*[operand.shape for operand in operands])
    summed_dims = range(len(kept), len(kept) + len(summed))
    if path is not None:
        steps = max(len(operands) - 1, 1)
        require(len(path) == 2 * steps, "path must have {} values, got {}", 2 * steps, path)
    if len(operands) == 1:
        return aten.sum.dim_IntList(operands[0], tuple(summed_dims)) if summed else operands[0]
    for step in range(len(operands) - 1):
        first, second = (0, 1) if path is None else sorted(map(int, path[2 * step : 2 * step + 2]))
        message = "path must name two of the {} remaining operands, got {} and {}"
        require(0 <= first < second < len(operands), message, len(operands), first, second)
        right, left = operands.pop(second), operands.pop(first)
        finished = [dim for dim in summed_dims if all(other.shape[dim] == 1 for other in operands)]
        operands.insert(0 if path is None else len(operands), contracted(left, right, finished))
    return aten.view.default(operands[0], operands[0].shape[: len(kept)]) if summed else operands[0]


def contracted(left: Tensor, right: Tensor, dims: list[int]) -> Tensor:
    """The product, summed over `dims`, which stay as dims of size 1."""
    shared = [dim for dim in dims if left.shape[dim] != 1 and right.shape[dim] != 1]
    left, right = (_summed(each, [dim for dim in dims if dim not in shared]) for each in (left, right))
    return _batched_product(left, right, shared) if shared else aten.mul.Tensor(left, right)


def _summed(tensor: Tensor, dims: list[int]) -> Tensor:
    dims = [dim for dim in dims if tensor.shape[dim] != 1]
    return aten.sum.dim_IntList(tensor, dims, True) if dims else tensor


def _batched_product(left: Tensor, right: Tensor, inner: list[int]) -> Tensor:
    batch: list[int] = []
    rows: list[int] = []
    columns: list[int] = []
    for dim in range(left.dim()):
        if dim not in inner:
            (columns if left.shape[dim] == 1 else rows if right.shape[dim] == 1 else batch).append(dim)
    if rows and columns and columns[-1] < rows[0]:
        left, right, rows, columns = right, left, columns, rows
    matrices = _grouped(left, [batch, rows, inner + columns]), _grouped(right, [batch, inner, columns + rows])
    sizes: list[Int] = [left.shape[dim] for dim in batch + rows]
    sizes += [1] * len(inner) + [right.shape[dim] for dim in columns]
    order = batch + rows + inner + columns
    result = aten.view.default(aten.bmm.default(*matrices), sizes)
    return aten.permute.default(result, [order.index(dim) for dim in range(len(order))])


def _grouped(tensor: Tensor, groups: list[list[int]]) -> Tensor:
    """The tensor with each group of dims merged into one."""
    permuted = aten.permute.default(tensor, [dim for group in groups for dim in group])
    return aten.reshape.default(permuted, [product(tensor.shape[dim] for dim in group) for group in groups])
