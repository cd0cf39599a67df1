"""Every private name of PyTorch that symshape uses, so that a release which lacks one fails in one place."""

import importlib
from typing import Any

import torch

from symshape.base import UnsupportedError

_PATHS = {
    "BelowAutograd": "torch._C:_AutoDispatchBelowAutograd",
    "ConstantSource": "torch._dynamo.source:ConstantSource",
    "DTensorMeta": "torch.distributed.tensor._dtensor_spec:TensorMeta",
    "DTensorSpec": "torch.distributed.tensor._dtensor_spec:DTensorSpec",
    "DecompShardingStrategy": "torch.distributed.tensor._decompositions:DecompShardingStrategy",
    "DisableAutocast": "torch._C:_DisableAutocast",
    "DisableTorchDispatch": "torch._C:_DisableTorchDispatch",
    "DisableTorchFunction": "torch._C:DisableTorchFunction",
    "DispatchKey": "torch._C:DispatchKey",
    "DispatchKeySet": "torch._C:DispatchKeySet",
    "ExcludeKeys": "torch._C:_ExcludeDispatchKeyGuard",
    "FakeStore": "torch.testing._internal.distributed.fake_pg:FakeStore",
    "FakeTensor": "torch._subclasses.fake_tensor:FakeTensor",
    "FakeTensorMode": "torch._subclasses.fake_tensor:FakeTensorMode",
    "ForceKeys": "torch._C:_ForceDispatchKeyGuard",
    "ModeKey": "torch._C:_TorchDispatchModeKey",
    "NestedIntNode": "torch.nested._internal.nested_int:NestedIntNode",
    "OpOverload": "torch._ops:OpOverload",
    "OpOverloadPacket": "torch._ops:OpOverloadPacket",
    "PythonDispatcher": "torch._C:_EnablePythonDispatcher",
    "ShardingPropagator": "torch.distributed.tensor._sharding_prop:ShardingPropagator",
    "StorageBase": "torch._C:StorageBase",
    "TensorBase": "torch._C:TensorBase",
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "ViewShardingPropagator": "torch.distributed.tensor._ops._view_ops:_ViewShardingPropagator",
    "all_operator_names": "torch._C:_dispatch_get_all_op_names",
    "assign_buckets": "torch.distributed:_compute_bucket_assignment_by_size",
    "bindings": "torch:_C",
    "clear_sharding_cache": "torch.distributed.tensor.debug:_clear_sharding_prop_cache",
    "clear_transfer_plans": "torch.distributed.tensor._redistribute:clear_redistribute_planner_cache",
    "combine_args": "torch.export.dynamic_shapes:_combine_args",
    "count_modes": "torch._C:_len_torch_dispatch_stack",
    "custom_op_definition": "torch._library.custom_ops:_maybe_get_opdef",
    "custom_operators": "torch._library.simple_registry:singleton",
    "device_constructors": "torch.utils._device:_device_constructors",
    "device_context": "torch:_GLOBAL_DEVICE_CONTEXT",
    "disabled_torch_function": "torch._C:_disabled_torch_function_impl",
    "dispatch_key_for_device": "torch._C:_dispatch_key_for_device",
    "dispatch_keys": "torch._C:_dispatch_keys",
    "dispatch_library": "torch._C:_dispatch_library",
    "dtensor_costs": "torch.distributed.tensor:_collective_utils",
    "dtensor_dispatch": "torch.distributed.tensor:_dispatch",
    "dtensor_random": "torch.distributed.tensor:_random",
    "dtensor_sharding": "torch.distributed.tensor:_sharding_prop",
    "enabled_attention_kernels": "torch.nn.attention:_cur_sdpa_kernel_backends",
    "excluded_keys": "torch._C:_dispatch_tls_local_exclude_set",
    "fsdp_parameters": "torch.distributed.fsdp._fully_shard:_fsdp_param",
    "fsdp_setup": "torch.distributed.fsdp:_init_utils",
    "functorch": "torch._C:_functorch",
    "get_mode": "torch._C:_get_dispatch_mode",
    "has_kernel": "torch._C:_dispatch_has_kernel_for_dispatch_key",
    "has_storage": "torch._C:_has_storage",
    "included_keys": "torch._C:_dispatch_tls_local_include_set",
    "increment_version": "torch._C:_increment_version",
    "is_key_excluded": "torch._C:_dispatch_tls_is_dispatch_key_excluded",
    "is_key_included": "torch._C:_dispatch_tls_is_dispatch_key_included",
    "lookup_op": "torch._library.utils:lookup_op",
    "operators": "torch:_ops",
    "parse_dispatch_key": "torch._C:_dispatch_key_parse",
    "pop_mode": "torch._C:_pop_torch_dispatch_stack",
    "push_mode": "torch._C:_push_on_torch_dispatch_stack",
    "sequence_number": "torch._C._autograd:_get_sequence_nr",
    "set_fake_context": "torch._library.fake_impl:set_ctx_getter",
    "set_key_included": "torch._C:_dispatch_tls_set_dispatch_key_included",
    "storage_address": "torch._C:_storage_address",
    "swap_tensor_impl": "torch._C:_swap_tensor_impl",
    "sym_sqrt": "torch:_sym_sqrt",
    "takes_numbers_as_tensors": "torch._C:_should_allow_numbers_as_tensors",
    "throw_on_data_ptr": "torch._C:_set_throw_on_mutable_data_ptr",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    "tree_map": "torch.utils._pytree:tree_map",
    "tree_map_with_path": "torch.export.dynamic_shapes:_tree_map_with_path",
    "without_modes": "torch.utils._python_dispatch:_disable_current_modes",
    "work_from_future": "torch._C._distributed_c10d:_create_work_from_future",
    "world": "torch.distributed.distributed_c10d:_world",
}


def __getattr__(name: str) -> Any:
    """Each name is loaded on first use, since some of their modules take seconds to import."""
    if name not in _PATHS:
        raise AttributeError(name)
    module, _, attribute = _PATHS[name].partition(":")
    try:
        found = globals()[name] = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError):
        problem = f"PyTorch {torch.__version__} has no {module}.{attribute}, which symshape needs"
        raise UnsupportedError("torch-version", f"{problem}; it is tested with 2.13 and 2.14") from None
    return found
