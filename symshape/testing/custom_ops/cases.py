"""One call of a custom operator, in a form that can be resized, laid out anew and built again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import attrs
import torch

from symshape.base import InputError
from symshape.generation.calls import source
from symshape.testing.custom_ops.values import SAMPLE, Values, elements


@attrs.frozen(cache_hash=True)
class TensorArg:
    sizes: tuple[int, ...]
    dtype: Any
    order: tuple[int, ...]
    """The dims from the one that varies fastest."""
    steps: tuple[int, ...]
    """For each dim: 1 if it is packed, more if it leaves gaps, and 0 if it is expanded."""
    offset: int
    values: Values
    sample: Any = attrs.field(eq=id)
    """The user's tensor that this one derives from."""

    @staticmethod
    def of(tensor: Any) -> TensorArg:
        """The nearest layout that can be resized: one that overlaps itself becomes packed."""
        if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_meta:
            raise InputError("bad-argument", "the sample's tensors must be strided, and hold real elements")
        sizes, strides = tuple(tensor.shape), tensor.stride()
        order = [*reversed(range(len(sizes)))]
        if not tensor.is_contiguous():
            moving = [dim for dim in order if strides[dim]]
            by_stride = iter(sorted(moving, key=lambda dim: (strides[dim], sizes[dim] > 1)))
            order = [next(by_stride) if dim in moving else dim for dim in order]
        steps, extent = [1] * len(sizes), 1
        for dim in (dim for dim in order if sizes[dim] > 1 and tensor.numel()):
            steps[dim] = -(-strides[dim] // extent)
            extent *= steps[dim] * sizes[dim] or 1
        offset = tensor.storage_offset()
        return TensorArg(sizes, tensor.dtype, tuple(order), tuple(steps), offset, SAMPLE, tensor.detach())

    def contiguous(self, sizes: Sequence[int] | None = None) -> TensorArg:
        sizes = self.sizes if sizes is None else tuple(sizes)
        order = tuple(reversed(range(len(sizes))))
        return attrs.evolve(self, sizes=sizes, order=order, steps=(1,) * len(sizes), offset=0)

    def reversed(self) -> TensorArg:
        """With its first dim varying fastest."""
        return attrs.evolve(self, order=tuple(range(len(self.sizes))))

    def on(self, device: Any, sizes: Sequence[Any] | None = None) -> Any:
        """A tensor of zeros with this layout. The sizes may be symbols of 2 or more."""
        sizes = self.sizes if sizes is None else sizes
        strides, extent = [0] * len(sizes), 1
        for dim in self.order:
            if self.steps[dim]:
                strides[dim] = extent * self.steps[dim]
                extent = strides[dim] * (sizes[dim] if self.sizes[dim] else 1)
        flat = torch.empty(extent + self.offset, dtype=self.dtype, device=device)
        if device != "meta":
            _as_numbers(flat).zero_()
        return flat.as_strided(sizes, strides, self.offset).detach()

    def real(self) -> Any:
        tensor = self.on(self.sample.device)
        distinct = [size if step else min(size, 1) for size, step in zip(self.sizes, self.steps)]
        if prod(distinct):
            target = _as_numbers(tensor).as_strided(distinct, tensor.stride())
            target.copy_(elements(self.values, distinct, _as_numbers(self.sample)))
        return tensor


def _as_numbers(tensor: Any) -> Any:
    """PyTorch converts nothing to or from a dtype that packs two numbers into a byte."""
    return tensor.view(torch.uint8) if tensor.dtype is torch.float4_e2m1fn_x2 else tensor


Case: TypeAlias = tuple[Any, ...]
"""A value for each argument of the schema, with `TensorArg`s for tensors and tuples for lists."""
Path: TypeAlias = tuple[int, ...]
"""The index of an argument, then of an item in it."""


class Slot(NamedTuple):
    """A number that may be a size: an integer argument, or a tensor's dim, counted from the end."""

    path: Path
    dim: int | None = None


def as_case(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(as_case, value))
    return TensorArg.of(value) if isinstance(value, torch.Tensor) else value


def built(value: Any, build: Callable[[Path, TensorArg], Any], path: Path = ()) -> Any:
    """The arguments as an operator takes them."""
    if type(value) is tuple:
        return [built(item, build, (*path, index)) for index, item in enumerate(value)]
    return build(path, value) if isinstance(value, TensorArg) else value


def items(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if type(value) is tuple:
        for index, item in enumerate(value):
            yield from items(item, (*path, index))
    else:
        yield path, value


def tensors(case: Case) -> dict[Path, TensorArg]:
    return {path: item for path, item in items(case) if isinstance(item, TensorArg)}


def updated(value: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    """With one item changed, if it is there."""
    if not path:
        return change(value)
    index = path[0]
    if type(value) is not tuple or index >= len(value):
        return value
    return (*value[:index], updated(value[index], path[1:], change), *value[index + 1 :])


def with_tensors(case: Case, paths: Sequence[Path], change: Callable[[TensorArg], TensorArg]) -> Case:
    for path in paths:
        case = updated(case, path, lambda item: change(item) if isinstance(item, TensorArg) else item)
    return case


def filled(case: Case, paths: Sequence[Path], values: Values) -> Case:
    return with_tensors(case, paths, lambda each: attrs.evolve(each, values=values))


def numbers(case: Case) -> dict[Slot, int]:
    found: dict[Slot, int] = {}
    for path, item in items(case):
        if isinstance(item, TensorArg):
            found |= {Slot(path, dim - len(item.sizes)): size for dim, size in enumerate(item.sizes)}
        elif type(item) is int:
            found[Slot(path)] = item
    return found


def with_numbers(case: Case, values: dict[Slot, int]) -> Case:
    for (path, dim), value in values.items():

        def change(item: Any, dim: int | None = dim, value: int = value) -> Any:
            if dim is None:
                return value if type(item) is int else item
            if not isinstance(item, TensorArg) or len(item.sizes) < -dim:
                return item
            sizes = list(item.sizes)
            sizes[dim] = max(value, 0)
            return attrs.evolve(item, sizes=tuple(sizes))

        case = updated(case, path, change)
    return case


def skeleton(case: Case) -> Case:
    """What is left when the tensors' sizes and elements are set aside."""
    return with_tensors(
        case, [*tensors(case)], lambda each: attrs.evolve(each, sizes=(0,) * len(each.sizes), values=SAMPLE)
    )


def element_count(case: Case) -> int:
    return sum(prod(size or 1 for size in each.sizes) for each in tensors(case).values())


def case_source(value: Any) -> str:
    """Python text, given `import torch`."""
    if type(value) is tuple:
        return f"[{', '.join(map(case_source, value))}]"
    if isinstance(value, torch.device):
        return f"torch.{value!r}"
    return _tensor_source(value) if isinstance(value, TensorArg) else source(value)


def _tensor_source(argument: TensorArg) -> str:
    tensor, is_plain = _as_numbers(argument.real()), argument == argument.contiguous()
    stored = (
        tensor
        if is_plain
        else tensor.as_strided([tensor.untyped_storage().size() // tensor.itemsize], [1], 0)
    )
    options = f", dtype={tensor.dtype}" * (tensor.dtype is not torch.float32)
    options += f", device='{tensor.device}'" * (not tensor.is_cpu)
    distinct = set(tensor.flatten().tolist())
    if distinct <= {0} or distinct == {1}:
        text = f"torch.{'ones' if 1 in distinct else 'zeros'}({list(stored.shape)}{options})"
    elif is_plain and argument.values.kind == "rising" and tensor.numel() > _LONGEST_LITERAL:
        first = argument.values.number
        text = f"torch.arange({first}, {first + tensor.numel()}).view({list(tensor.shape)})"
        text += f".to('{tensor.device}', {tensor.dtype})"
    else:
        text = f"torch.tensor({source(stored.tolist())}{options})"
    text += f".view({argument.dtype})" * (tensor.dtype is not argument.dtype)
    layout = f".as_strided({list(tensor.shape)}, {list(tensor.stride())}, {argument.offset})"
    return text if is_plain else text + layout


_LONGEST_LITERAL = 16
