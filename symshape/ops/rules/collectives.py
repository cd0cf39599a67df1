"""Collective communication. Process groups are opaque, and a `Work` handle is `None`."""

from collections.abc import Callable
from typing import Any

from symshape.dims import Int
from symshape.ops.mechanisms.checks import require, require_min_rank, require_same_dtype
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.registry import rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import Shape, checked_sizes


def _c10d(*names: str) -> list[str]:
    return [f"c10d::{name}" for name in names]


def _functional(*names: str) -> list[str]:
    return [f"_c10d_functional::{name}" for name in names]


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value


@rule(
    *_c10d("allreduce_", "broadcast_", "allgather_", "alltoall_", "reduce_scatter_", "scatter_"),
    tags=Tag.COLLECTIVE,
)
def returns_its_outputs(outputs: tuple[Any, ...], *rest: object) -> tuple[Any, None]:
    return _as_lists(outputs), None


@rule(*_c10d("_allgather_base_", "_reduce_scatter_base_"), tags=Tag.COLLECTIVE)
def returns_its_output(output_tensor: Tensor, input_tensor: Tensor, *rest: object) -> tuple[Tensor, None]:
    require_same_dtype(output_tensor=output_tensor, input_tensor=input_tensor)
    return output_tensor, None


@rule(
    *_c10d("send", "recv_", "recv_any_source_", "reduce_", "gather_", "alltoall_base_"),
    *_c10d("allreduce_coalesced_", "allgather_coalesced_", "allgather_into_tensor_coalesced_"),
    *_c10d("reduce_scatter_tensor_coalesced_", "barrier", "monitored_barrier_", "check_for_nan"),
    tags=Tag.COLLECTIVE,
)
def returns_no_tensor(*arguments: object) -> None:
    return None


@rule(*_functional("wait_tensor", "all_reduce_", "broadcast_", "all_reduce_coalesced_"), tags=Tag.COLLECTIVE)
def returns_its_input(input: Any, *rest: object) -> Any:
    return _as_lists(input)


@rule(*_functional("all_reduce", "broadcast"), tags=Tag.COLLECTIVE)
def all_reduce(input: Tensor, *rest: object) -> Tensor:
    return fresh(input)


@rule(*_functional("all_gather_into_tensor", "all_gather_into_tensor_out"), tags=Tag.COLLECTIVE)
def all_gather(input: Tensor, group_size: Int, group_name: object) -> Tensor:
    require(group_size > 0, "group_size must be positive, got {}", group_size)
    rows, *rest = input.shape or (1,)
    return fresh(input, (rows * group_size, *rest))


@rule(*_functional("reduce_scatter_tensor", "reduce_scatter_tensor_out"), tags=Tag.COLLECTIVE)
def reduce_scatter(input: Tensor, reduce_op: str, group_size: Int, group_name: object) -> Tensor:
    require(group_size > 0, "group_size must be positive, got {}", group_size)
    require_min_rank(input, 1, "input")
    rows, *rest = input.shape
    message = "input's first size must be a multiple of group_size={}, got {}"
    require(rows % group_size == 0, message, group_size, rows, code="size-mismatch")
    return fresh(input, (rows // group_size, *rest))


@rule(*_functional("all_to_all_single"), tags=Tag.COLLECTIVE)
def all_to_all(
    input: Tensor, output_split_sizes: Shape, input_split_sizes: Shape, group_name: object
) -> Tensor:
    require_min_rank(input, 1, "input")
    return fresh(input, (sum(checked_sizes(output_split_sizes)), *input.shape[1:]))


def _register_coalesced(name: str, function: Callable[..., Tensor]) -> None:
    @rule(*_functional(f"{name}_coalesced"), tags=Tag.COLLECTIVE)
    def for_each(inputs: tuple[Tensor, ...], *rest: object) -> list[Tensor]:
        return [function(input, *rest) for input in inputs]


_register_coalesced("all_reduce", all_reduce)
_register_coalesced("all_gather_into_tensor", all_gather)
_register_coalesced("reduce_scatter_tensor", reduce_scatter)
