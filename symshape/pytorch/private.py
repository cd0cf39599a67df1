"""Every private name of PyTorch that symshape uses, so that a release which lacks one fails in one place."""

import importlib
from typing import Any

import torch

from symshape.base import UnsupportedError

_PATHS = {
    "ConstantSource": "torch._dynamo.source:ConstantSource",
    "DisableTorchFunction": "torch._C:DisableTorchFunction",
    "FakeTensor": "torch._subclasses.fake_tensor:FakeTensor",
    "FakeTensorMode": "torch._subclasses.fake_tensor:FakeTensorMode",
    "NestedIntNode": "torch.nested._internal.nested_int:NestedIntNode",
    "OpOverload": "torch._ops:OpOverload",
    "TensorBase": "torch._C:TensorBase",
    "combine_args": "torch.export.dynamic_shapes:_combine_args",
    "disabled_torch_function": "torch._C:_disabled_torch_function_impl",
    "has_storage": "torch._C:_has_storage",
    "sym_sqrt": "torch:_sym_sqrt",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    "tree_map": "torch.utils._pytree:tree_map",
    "tree_map_with_path": "torch.export.dynamic_shapes:_tree_map_with_path",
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
