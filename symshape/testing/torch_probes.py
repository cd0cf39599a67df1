"""How a real torch subclass answers the subclass checker."""

from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from symshape.pytorch.overrides import QUERIES, Base, aten, has_dispatch, python_policy, unhooked
from symshape.pytorch.private import DisableTorchFunction, tree_leaves
from symshape.pytorch.symbols import Link
from symshape.pytorch.tensors import export_value, from_torch
from symshape.tensor import contiguous_format
from symshape.testing.probes import GuardedError, out_of_reach, policy_needed

_PYTHON_ACCESSORS = {
    "sym_sizes": Base.size,
    "sym_strides": Base.stride,
    "dim": Base.dim,
    "sym_numel": Base.numel,
    "sym_storage_offset": Base.storage_offset,
}
# Python reaches the other accessors of `TensorImpl` only through these operators.
_OPERATORS = {
    "sizes": aten.size.default,
    "strides": aten.stride.default,
    "numel": aten.numel.default,
    "storage_offset": aten.storage_offset.default,
    "is_strides_like": aten.is_strides_like_format.default,
    "is_non_overlapping_and_dense": aten.is_non_overlapping_and_dense.default,
}
_SPELLINGS = {
    "shape": Base.size,
    "size": Base.size,
    "stride": Base.stride,
    "dim": Base.dim,
    "ndim": Base.dim,
    "numel": Base.numel,
    "storage_offset": Base.storage_offset,
    "is_contiguous": Base.is_contiguous,
}


class TorchProbe:
    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.has_bit: bool = tensor._has_symbolic_sizes_strides
        self._env = next((Link.of_theirs(each).ours for each in _environments(tensor)), None)

    def read(self, accessor: str, *args: Any) -> Any:
        formats = [export_value(each) for each in args]
        if accessor == "is_contiguous":
            return unhooked(Base.is_contiguous, self.tensor, memory_format=formats[0])
        with DisableTorchFunction():
            answer = (_PYTHON_ACCESSORS.get(accessor) or _OPERATORS[accessor])(self.tensor, *formats)
        return from_torch(answer, self._env)

    def look(self, accessor: str) -> Any:
        before = [(env, len(env.guards)) for env in _environments(self.tensor)]
        try:
            answer = self.read(accessor)
        except GuardOnDataDependentSymNode as error:
            raise GuardedError(f"deciding {error.cond}") from None
        for env, count in before:
            if added := env.guards[count:]:
                raise GuardedError(f"assuming {added[0].expr}")
        return answer

    def unreached(self) -> Iterator[str]:
        tensor, kind = self.tensor, type(self.tensor)
        policy = python_policy(tensor)
        for query, name in QUERIES.items() if has_dispatch(tensor) else ():
            if policy < (needed := policy_needed(name)) and not self.has_bit and self._answers(query):
                yield out_of_reach(f"{kind.__name__}'s answer to {query}", needed, policy)
        for name, accessor in _SPELLINGS.items():
            if getattr(kind, name) is getattr(torch.Tensor, name) and name == "is_contiguous":
                continue  # it guards on symbols
            told = getattr(tensor, name)
            told, real = told() if callable(told) else told, unhooked(accessor, tensor)
            if str(_plain(told)) != str(_plain(real)):
                yield f"{kind.__name__}.{name} gives {_plain(told)} in Python, but C++ sees {_plain(real)}"

    def _answers(self, query: Any) -> bool:
        """Whether `__torch_dispatch__` has an answer of its own, as opposed to passing any operator on."""
        formats = [export_value(contiguous_format)] * (len(query._schema.arguments) - 1)
        kind, call = type(self.tensor), type(query).__call__
        # Spy on the class: a patched operator would hash differently, and miss a table of answers.
        with mock.patch.object(type(query), "__call__", autospec=True, side_effect=call) as spy:
            try:
                answer = kind.__torch_dispatch__(query, (kind,), (self.tensor, *formats), {})
            except Exception:
                return False
        is_passed_on = any(each.args[0] is query for each in spy.call_args_list)
        return not is_passed_on and isinstance(answer, int | list | tuple | torch.SymInt | torch.SymBool)


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else value


def _environments(tensor: Any) -> set[Any]:
    """Those of the symbols that it holds in its attributes, and of the tensors that it wraps."""
    found = set()
    for value in tree_leaves(
        [[*each] if isinstance(each, torch.Size) else each for each in vars(tensor).values()]
    ):
        if isinstance(value, torch.Tensor):
            found |= _environments(value) | {getattr(getattr(value, "fake_mode", None), "shape_env", None)}
        else:
            found.add(getattr(getattr(value, "node", value), "shape_env", None))
    return found - {None}
