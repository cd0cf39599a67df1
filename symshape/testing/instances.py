"""What is inconsistent in one instance of a tensor subclass, of symshape or of PyTorch."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

from symshape.base import InputError
from symshape.dims import SymInt, env_of, product
from symshape.ops import Tensor, leaves
from symshape.tensor import TensorImpl
from symshape.testing.probes import FORMATS, GuardedError, Probe, SymshapeProbe

ProblemKind: TypeAlias = Literal[
    "contradiction", "unreached", "hidden-symbol", "guard", "error", "operator", "inner"
]
_LOOKS = ("sym_sizes", "sym_strides", "dim", "sym_numel", "sym_storage_offset")


class Problem(NamedTuple):
    kind: ProblemKind
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def subclass_problems(tensor: Any) -> list[Problem]:
    """Everything wrong with one instance: a symshape `Tensor`, a `TensorImpl` or a `torch.Tensor`."""
    probe = _probe(tensor)
    problems, seen = [], {}
    for accessor in _LOOKS:
        try:
            seen[accessor] = probe.look(accessor)
        except GuardedError as error:
            problems.append(Problem("guard", f"merely reading {accessor}() means {error}"))
        except Exception as error:
            problems.append(Problem("error", f"{accessor}() raises {type(error).__name__}: {error}"))
    hidden = [name for name, answer in seen.items() if env_of(leaves([answer])) and not probe.has_bit]
    if hidden:
        message = f"{hidden[0]}() gives {seen[hidden[0]]}, but the symbolic bit is clear"
        problems.append(Problem("hidden-symbol", f"{message}; pass the symbols to the constructor"))
    if len(seen) == len(_LOOKS):
        problems += [Problem("unreached", message) for message in probe.unreached()]
        problems += [Problem("contradiction", message) for message in _contradictions(probe, seen)]
    return problems


def _probe(tensor: Any) -> Probe:
    if isinstance(tensor, Tensor | TensorImpl):
        return SymshapeProbe(tensor if isinstance(tensor, Tensor) else Tensor.from_impl(tensor))
    if not is_torch_class(type(tensor)):
        raise InputError("bad-argument", f"expected a symshape or torch tensor, got {type(tensor).__name__}")
    from symshape.testing.torch_probes import TorchProbe

    return TorchProbe(tensor)


def is_torch_class(kind: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(kind, type) and issubclass(kind, torch.Tensor)


def _contradictions(probe: Probe, seen: dict[str, Any]) -> Iterator[str]:
    sizes, strides, rank, numel, offset = seen.values()
    if rank != len(sizes):
        yield f"dim() is {rank}, but the sizes are {list(sizes)}"
    is_ragged = any(isinstance(size, SymInt) and size.is_nested for size in sizes)
    if not is_ragged and _differ(numel, product(sizes)):
        yield f"numel() is {numel}, but the sizes are {list(sizes)}"
    geometry = f"sizes {list(sizes)}, strides {list(strides)} and offset {offset}"
    if len(strides) != len(sizes):
        yield f"there must be a stride for each size, got {geometry}"
    elif any(isinstance(value, int) and value < 0 for value in (*sizes, *strides, offset)):
        yield f"nothing may be negative, got {geometry}"
    elif not probe.has_bit and env_of((*sizes, *strides, offset)) is None:
        # On symbols the other accessors guard or raise by design.
        yield from _against_plain_tensor(probe, TensorImpl(sizes, strides, offset), geometry)


def _differ(a: Any, b: Any) -> bool:
    difference = a - b
    if isinstance(difference, SymInt):
        return bool(difference.hint) or difference.env.prove(difference == 0) is False
    return bool(difference)


def _against_plain_tensor(probe: Probe, plain: TensorImpl, geometry: str) -> Iterator[str]:
    questions: list[tuple[Any, ...]] = [
        *((name,) for name in ("sizes", "strides", "storage_offset", "is_non_overlapping_and_dense")),
        *(("is_contiguous", each) for each in FORMATS),
        *(("is_strides_like", each) for each in FORMATS[1:]),
    ]
    for accessor, *args in questions:
        right = getattr(plain, accessor)(*args)
        with suppress(Exception):  # a subclass may decline a question that only C++ asks
            answer = probe.read(accessor, *args)
            if (tuple(answer) if isinstance(answer, list) else answer) != right:
                yield f"{accessor}({', '.join(map(str, args))}) is {answer}, but {geometry} make it {right}"
