"""`check_subclass`: find what is inconsistent in a tensor subclass, of symshape or of PyTorch."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from symshape.base import InputError
from symshape.dims import ShapeEnv, SymInt, env_of, product
from symshape.ops import Tensor, leaves
from symshape.tensor import DType, TensorImpl
from symshape.testing.bridge import require_torch, to_torch
from symshape.testing.calls import declarations, function_name, source
from symshape.testing.choices import Chooser
from symshape.testing.geometry import complexity, draw_shape, draw_tensor
from symshape.testing.probes import FORMATS, GuardedError, Probe, SymshapeProbe
from symshape.testing.search import smallest_failure
from symshape.testing.symbols import symbolized

ProblemKind: TypeAlias = Literal["contradiction", "unreached", "hidden-symbol", "guard", "error"]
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
    if not _is_torch(type(tensor)):
        raise InputError("bad-argument", f"expected a symshape or torch tensor, got {type(tensor).__name__}")
    from symshape.testing.bridge.probes import TorchProbe

    return TorchProbe(tensor)


def _is_torch(kind: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(kind, type) and issubclass(kind, torch.Tensor)


def _contradictions(probe: Probe, seen: dict[str, Any]) -> Iterator[str]:
    sizes, strides, rank, numel, offset = seen.values()
    if rank != len(sizes):
        yield f"dim() is {rank}, but the sizes are {list(sizes)}"
    if _differ(numel, product(sizes)):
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


class _Sample(NamedTuple):
    layout: Tensor
    sizes: Literal["concrete", "hinted", "unbacked"]

    def build(self) -> tuple[Tensor, list[str]]:
        """A new plain tensor, and the lines of Python that make it."""
        env = ShapeEnv()
        is_concrete = self.sizes == "concrete"
        tensor = self.layout if is_concrete else symbolized(self.layout, env, hinted=self.sizes == "hinted")
        lines = ["env = ss.ShapeEnv()", *declarations(env)] if env.symbols else []
        text = source(tensor).replace("max(", "ss.sym_max(")
        return Tensor(tensor.shape, tensor.stride(), tensor.storage_offset()), [*lines, f"x = {text}"]


def check_subclass(
    subject: Any,
    *,
    tensors: Literal["symshape", "torch"] | None = None,
    symbolic: bool = True,
    ignore: ProblemKind | Collection[ProblemKind] = (),
    examples: int = 200,
    seed: int = 0,
) -> None:
    """Raise `AssertionError` with the smallest layout found on which a subclass has problems.

    subject: an instance, or a class or function that makes one from a plain tensor. It may refuse some.
    tensors: which plain tensors it is given. By default torch's for a torch class, and else symshape's.
    symbolic: also give it tensors with hinted and unbacked sizes. Torch's are then fake.
    ignore: the kinds of problem to pass over.
    """
    __tracebackhide__ = True
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if not ignored <= set(get_args(ProblemKind)):
        kinds = ", ".join(get_args(ProblemKind))
        raise InputError("bad-argument", f"cannot ignore {sorted(ignored)}; choose from {kinds}")
    if tensors not in (None, "symshape", "torch"):
        raise InputError("bad-argument", f"tensors must be symshape or torch, got {tensors!r}")

    def problems_of(instance: Any) -> list[Problem]:
        return [problem for problem in subclass_problems(instance) if problem.kind not in ignored]

    if callable(subject):
        uses_torch = _is_torch(subject) if tensors is None else tensors == "torch"
        _sweep(subject, problems_of, uses_torch, symbolic, examples, seed)
    elif problems := problems_of(subject):
        raise AssertionError(_report(type(subject).__name__, problems))


def _sweep(
    make: Callable[[Any], Any],
    problems_of: Callable[[Any], list[Problem]],
    uses_torch: bool,
    symbolic: bool,
    examples: int,
    seed: int,
) -> None:
    __tracebackhide__ = True
    if uses_torch:
        require_torch("tensors='torch'")
    refusals: list[Exception] = []

    def generate(choose: Chooser) -> _Sample:
        layout = draw_tensor(choose, draw_shape(choose), DType.float32)
        return _Sample(
            layout, choose.pick((*("concrete",) * 4, "hinted", "unbacked")) if symbolic else "concrete"
        )

    def judge(sample: _Sample) -> list[Problem]:
        plain = sample.build()[0]
        plain = to_torch(plain) if uses_torch else plain
        try:
            instance = make(plain)
        except Exception as error:
            refusals.append(error)
            return []
        return problems_of(instance)

    name = function_name(make, "make")
    if failure := smallest_failure(generate, judge, lambda each: complexity(each.layout), examples, seed):
        imports = "from symshape.testing import check_subclass" + ", to_torch" * uses_torch
        check = f"check_subclass({name}({'to_torch(x)' if uses_torch else 'x'}))"
        lines = ["import symshape as ss", imports, *failure.case.build()[1], check]
        raise AssertionError("\n    ".join([f"{_report(name, failure.fault)}\nTo reproduce:", *lines]))
    if len(refusals) == examples:
        given = "torch" if uses_torch else "symshape"
        message = f"{name} must make an instance from one plain {given} tensor, but raised {refusals[0]!r}"
        raise InputError("nothing-checked", message) from refusals[0]


def _report(name: str, problems: list[Problem]) -> str:
    return "\n  ".join([f"{name} is not a consistent subclass", *map(str, problems)])
