"""The bookkeeping of DTensor and FSDP: global shapes, the choice of layouts, and shards."""

import sys
from contextlib import ExitStack
from typing import Any
from unittest import mock

import torch

from symshape.ops import Tag, Tensor
from symshape.pytorch import private
from symshape.pytorch.recording.interception import BOTH
from symshape.pytorch.recording.passing import stand_in
from symshape.pytorch.recording.patches import Method, Patches
from symshape.pytorch.recording.recorder import Recorder
from symshape.pytorch.recording.values import Call
from symshape.pytorch.tensors import export_value, import_value


class DTensors:
    def __init__(self, recorder: Recorder, patches: Patches, undo: ExitStack) -> None:
        self._recorder = recorder
        self._used_hints = False
        """Whether a cost for the call that is being planned was taken at the hints."""
        for owner, name, replacement in [
            (private.ShardingPropagator, "_propagate_tensor_meta_non_cached", self._global_result),
            (private.DecompShardingStrategy, "propagate_strategy", unrecorded),
            (private.dtensor_random, "is_rng_supported_mesh", lambda *_: False),
            (private.dtensor_dispatch, "is_rng_supported_mesh", lambda *_: False),
            (private.fsdp_parameters, "_chunk_with_empty", _Shards),
            (private.fsdp_parameters.FSDPParam, "init_all_gather_outputs", self._mark_gathered),
            (private.dtensor_costs, "spec_to_bytes", self._bytes_to_send),
            (private.dtensor_sharding, "_select_min_redistribute_cost", self._cheapest),
            (private.ViewShardingPropagator, "_analyze_split", _analyze_split),
            *(
                (each, "is_tensor_shardable", _is_shardable)
                for each in _modules()
                if "is_tensor_shardable" in vars(each)
            ),
        ]:
            patches.replace(owner, name, replacement)
        if saver := sys.modules.get("torch.distributed.checkpoint.state_dict_saver"):
            patches.replace(saver, "_save_state_dict", self._save)
        undo.callback(_clear_caches)

    def _global_result(self, original: Method, propagator: Any, schema: Any) -> Any:
        """The model answers where it can, since FakeTensors would take needless guards."""
        recorder, self._used_hints = self._recorder, False
        operator = recorder.operator(schema.op.name())
        if operator.model is None or operator.tags & Tag.READS_VALUES or not operator.returns_tensors:
            return unrecorded(original, propagator, schema)
        keywords = {name: self._operand(each) for name, each in schema.kwargs_schema.items()}
        call = Call(operator, self._operand(schema.args_schema), keywords, [], [])
        return self._described(recorder.run_model(call))

    def _mark_gathered(self, original: Method, parameter: Any, *args: Any, **kwargs: Any) -> None:
        original(parameter, *args, **kwargs)
        for tensor in parameter.all_gather_outputs:
            self._recorder.mark(tensor, "parameter", f"{parameter._param_fqn}_gathered")

    def _save(self, original: Method, *args: Any, **kwargs: Any) -> None:
        self._recorder.assume("no checkpoint was written, since the tensors hold no data")

    def _bytes_to_send(self, original: Method, spec: Any) -> Any:
        nbytes = original(spec)
        self._used_hints |= type(nbytes) is not int
        return _hint(nbytes)

    def _cheapest(self, original: Method, *args: Any) -> Any:
        if self._used_hints:
            self._recorder.assume("DTensor redistributes as is cheapest at the sizes of the recording")
        return original(*args)

    def _operand(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return tuple(map(self._operand, argument))
        if not isinstance(argument, private.DTensorSpec):
            return self._recorder.operand(argument, [], [])
        meta, device = argument.tensor_meta, import_value(torch.device(argument.mesh.device_type)).resolved()
        return stand_in(self._recorder, meta.shape, meta.stride, meta.dtype, device)

    def _described(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return (list if isinstance(result, list) else tuple)(map(self._described, result))
        if not isinstance(result, Tensor):
            return None
        sizes, strides = (tuple(map(self._recorder.export, each)) for each in (result.shape, result.stride()))
        return private.DTensorMeta(torch.Size(sizes), strides, export_value(result.dtype))


class _Shards:
    """FSDP makes a view of a parameter for each rank, and uses two. These are made when they are used."""

    def __init__(self, original: Method, tensor: Any, count: int, dim: int) -> None:
        self._tensor, self._dim, self._size = tensor, dim, -(-tensor.size(dim) // count)

    def __getitem__(self, rank: int) -> Any:
        start = rank * self._size
        length = min(self._size, self._tensor.size(self._dim) - start)
        return self._tensor.narrow(self._dim, start, length) if length > 0 else self._tensor.new_empty(0)


def _hint(size: Any) -> Any:
    return size if type(size) is int else size.node.hint or size


def _is_shardable(original: Method, shape: Any, *args: Any, **kwargs: Any) -> Any:
    """DTensor asks this of every layout that it considers, though it takes only one."""
    return original([*map(_hint, shape)], *args, **kwargs)


def _analyze_split(original: Method, propagator: Any, split: Any) -> Any:
    """DTensor asks if each dim of the mesh divides a size, even one along which it is not sharded."""
    dims = propagator._input_dims_in_rule((split,))
    pairs = zip(propagator.mesh_sizes, propagator.input_src_placements)
    sizes = tuple(size if getattr(placement, "dim", None) in dims else 1 for size, placement in pairs)
    with mock.patch.object(propagator, "mesh_sizes", sizes):
        return original(propagator, split)


def _modules() -> list[Any]:
    return [each for name, each in [*sys.modules.items()] if name.startswith("torch.distributed.tensor._")]


def unrecorded(original: Method, *args: Any, **kwargs: Any) -> Any:
    with private.ExcludeKeys(BOTH), private.without_modes():
        return original(*args, **kwargs)


def _clear_caches() -> None:
    """They hold the recording's meshes and symbols."""
    private.clear_sharding_cache()
    private.clear_transfer_plans()
    for owner in (private.ShardingPropagator, *_modules()):
        for each in [*vars(owner).values()]:
            if hasattr(type(each), "cache_clear"):
                each.cache_clear()
