"""What code does around a model, which a recording does in another way: files, threads and compilers."""

import importlib.util
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest import mock

import torch
import torch.utils.data

from symshape.pytorch import private
from symshape.pytorch.recording.interception import BOTH, for_real, is_intercepting
from symshape.pytorch.recording.origins import is_users
from symshape.pytorch.recording.patches import Method, Patches
from symshape.pytorch.recording.recorder import Recorder


def replace_helpers(recorder: Recorder, patches: Patches) -> None:
    unsaved = partial(_assuming, recorder, "saving tensors to a file wrote nothing, since they hold no data")
    # `nn.TransformerEncoder` asks whether it may turn its input into a nested tensor.
    padded = partial(_assuming, recorder, "the encoder keeps its padding, which PyTorch may drop")
    for owner, name, replacement in [
        (torch, "save", unsaved),
        (torch, "load", _load),
        (torch, "asarray", _asarray),
        (torch.Tensor, "share_memory_", lambda _, tensor: tensor),
        (torch, "set_rng_state", lambda *_: None),
        (torch.utils.data.DataLoader, "_get_iterator", _load_here),
        (ThreadPoolExecutor, "submit", _run_here),
        (torch, "compile", _uncompiled),
        (torch.jit, "script", _unscripted),
        (private.operators, "_compute_keyset", _without_our_keys),
        (private.operators.HigherOrderOperator, "__call__", partial(_higher_order, recorder)),
        (torch, "_nested_tensor_from_mask_left_aligned", padded),
    ]:
        patches.replace(owner, name, replacement)
    if type(torch.Generator) is not type:
        patches.replace(type(torch.Generator), "__call__", _construct)
    if importlib.util.find_spec("safetensors"):
        patches.replace(importlib.import_module("safetensors.torch"), "save_file", unsaved)


def _assuming(recorder: Recorder, assumption: str, *args: Any, **kwargs: Any) -> None:
    recorder.assume(assumption)


class _Generator(torch.Generator):  # type: ignore[misc]
    """A recording draws no numbers from a generator, so it needs neither its device nor its state."""

    def set_state(self, state: Any) -> Any:
        return self if is_intercepting() else super().set_state(state)


def _construct(original: Method, kind: type, *args: Any, **kwargs: Any) -> Any:
    return type.__call__(_Generator) if kind is torch.Generator else type.__call__(kind, *args, **kwargs)


def _run_here(original: Method, pool: Any, task: Method, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Another thread could not record, and would really allocate the weights that it loads."""
    future: Future[Any] = Future()
    try:
        future.set_result(task(*args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    return future


def _load(original: Method, file: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    """What a file holds is real, and becomes an input of the program."""
    with for_real():
        return original(file, "cpu", *args, **kwargs)


def _asarray(original: Method, source: Any, **options: Any) -> Any:
    """Likewise for the file that safetensors maps, which it wraps in this way."""
    with for_real() if isinstance(source, torch.UntypedStorage) else nullcontext():
        return original(source, **options)


def _load_here(original: Method, loader: Any) -> Any:
    """A worker process could not record."""
    with mock.patch.object(loader, "num_workers", 0), mock.patch.object(loader, "timeout", 0):
        return original(loader)


def _uncompiled(original: Method, model: Any = None, **options: Any) -> Any:
    return model if model is not None else lambda function: function


def _unscripted(original: Method, obj: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch's own modules need the graphs of the functions that they script."""
    if isinstance(obj, type) or is_users(sys._getframe(2)):
        return obj
    with for_real():
        return original(obj, *args, **kwargs)


def _without_our_keys(original: Method, *args: Any) -> Any:
    """Higher-order operators have no kernel for them, and run as they do in eager mode."""
    return original(*args) - BOTH


def _higher_order(recorder: Recorder, original: Method, operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    """To differentiate these two, PyTorch would trace their functions with tensors of its own."""
    if operator.name() == "cond":
        condition, if_true, if_false, operands = args
        return (if_true if condition else if_false)(*operands)
    if operator.name() != "flex_attention":
        return original(operator, *args, **kwargs)
    recorder.assume("flex_attention is compiled, and costs what fused attention with no mask does")
    query, key, value = args[:3]
    is_grouped = bool(query.shape[1] != key.shape[1])
    result = torch.nn.functional.scaled_dot_product_attention(query, key, value, enable_gqa=is_grouped)
    log_sum_exp = query.new_empty(query.shape[:3], dtype=torch.float32)
    return result, log_sum_exp, log_sum_exp
