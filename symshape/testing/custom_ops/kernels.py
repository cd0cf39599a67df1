"""Run a case through an operator's real kernel and through its fake one."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from symshape.base import InputError, did_you_mean
from symshape.pytorch.private import ConstantSource, FakeTensor, FakeTensorMode, OpOverload, OpOverloadPacket
from symshape.testing.custom_ops.cases import (
    Case,
    Path,
    Slot,
    TensorArg,
    as_case,
    built,
    filled,
    numbers,
    tensors,
    with_numbers,
)
from symshape.testing.custom_ops.values import SAMPLE, Values, fitting_values
from symshape.testing.fake_answers import FakeAnswer, read_fake
from symshape.testing.outcomes import Outcome, observe

_MAX_REFILLS = 24
_MAX_VAIN_REFILLS = 12


def overload_of(op: Any) -> Any:
    if isinstance(op, torch.library.CustomOpDef):
        return op._opoverload
    if isinstance(op, OpOverloadPacket):
        if len(names := op.overloads()) > 1:
            raise InputError("bad-argument", f"{op} has several overloads; name one of {', '.join(names)}")
        return getattr(op, names[0])
    if not isinstance(op, OpOverload):
        raise InputError(
            "bad-argument", f"expected an operator such as torch.ops.lib.name.default, got {op!r}"
        )
    return op


class Kernels:
    def __init__(self, op: Any) -> None:
        self.op = op
        self.arguments: list[Any] = op._schema.arguments
        self.names: list[str] = [each.name for each in self.arguments]
        self.positional = sum(not each.kwarg_only for each in self.arguments)
        self._outcomes: dict[Case, Outcome] = {}
        self._answers: dict[Case, FakeAnswer] = {}
        self._symbolic_answers: dict[object, tuple[FakeAnswer, dict[Slot, Any]]] = {}
        self._cured_lines: set[object] = set()
        self._vain_refills: dict[object, set[Case]] = defaultdict(set)
        self._concrete_mode = _fake_mode()

    def case_of(self, args: Sequence[Any], kwargs: Mapping[str, Any] | None) -> Case:
        """Bind the user's arguments to the schema, defaults included, since those are varied too."""

        def refuse(problem: str) -> InputError:
            return InputError("bad-argument", f"the sample does not fit {self.op._schema}: {problem}")

        if not isinstance(args, tuple | list):
            raise refuse(f"args must be a tuple such as (x,), got {type(args).__name__}")
        if len(args) > self.positional:
            raise refuse(f"it has {len(args)} positional arguments")
        given = dict(zip(self.names, args))
        for name in kwargs or {}:
            if name in given:
                raise refuse(f"{name} is given twice")
            if name not in self.names:
                raise refuse(f"there is no argument {name}{did_you_mean(name, self.names)}")
        given |= kwargs or {}
        for each in self.arguments:
            if each.name not in given and not each.has_default_value():
                raise refuse(f"{each.name} is missing")
        return tuple(as_case(given.get(each.name, each.default_value)) for each in self.arguments)

    def name_of(self, slot: Slot, case: Case) -> str:
        name = self.names[slot.path[0]] + "".join(f"[{index}]" for index in slot.path[1:])
        return name if slot.dim is None else f"{name}.size({slot.dim + len(tensors(case)[slot.path].sizes)})"

    def call(self, function: Callable[..., Any], values: Sequence[Any]) -> Any:
        keywords = dict(zip(self.names[self.positional :], values[self.positional :]))
        return function(*values[: self.positional], **keywords)

    def _observe(self, values: Sequence[Any]) -> Outcome:
        arguments = dict(zip(self.names, values))
        return observe(lambda: self.call(self.op, values), arguments, read_fake, among_results=True)

    def run_real(self, case: Case) -> Outcome:
        return self._observe(built(case, lambda _, tensor: tensor.real()))

    def real(self, case: Case) -> Outcome:
        if case not in self._outcomes:
            self._outcomes[case] = self.run_real(case)
        return self._outcomes[case]

    def accepts(self, case: Case) -> bool:
        return self.real(case).error is None

    def refilled(self, case: Case) -> Case:
        """The case with other elements in its integer tensors, if only that makes the kernel accept it.

        The sample's indices and offsets seldom suit other sizes. Where the kernel fails at a line at which
        no elements have helped so far, they are tried a few times only, and not if the fake kernel refuses.
        """
        error = self.real(case).error
        if error is None or not (options := _refill_options(case)):
            return case
        line = tuple((frame.f_code, number) for frame, number in traceback.walk_tb(error.__traceback__))
        if line not in self._cured_lines:
            if (
                len(self._vain_refills[line]) >= _MAX_VAIN_REFILLS
                or self.fake(case).outcome.error is not None
            ):
                return case
            self._vain_refills[line].add(case)
        for refilled in filter(self.accepts, _refills(case, options)):
            self._cured_lines.add(line)
            return refilled
        return case

    def run_fake(self, case: Case) -> FakeAnswer:
        if self._concrete_mode.shape_env.var_to_range:  # each earlier symbol would slow the next call
            self._concrete_mode = _fake_mode()
        return self._observe_fake(case, self._concrete_mode, {})

    def fake(self, case: Case) -> FakeAnswer:
        """Cases that differ only in their elements share an answer."""
        key = filled(case, [*tensors(case)], SAMPLE)
        if key not in self._answers:
            self._answers[key] = self.run_fake(case)
        return self._answers[key]

    def symbolic(self, case: Case, integers: tuple[Slot, ...] = ()) -> tuple[FakeAnswer, dict[Slot, Any]]:
        """Each size of 2 or more is a symbol, as are the `integers`. Gives the symbols too."""
        if (case, integers) not in self._symbolic_answers:
            self._symbolic_answers[case, integers] = self._run_symbolic(case, integers)
        return self._symbolic_answers[case, integers]

    def _run_symbolic(self, case: Case, integers: tuple[Slot, ...]) -> tuple[FakeAnswer, dict[Slot, Any]]:
        mode = _fake_mode()
        sizes: dict[Slot, Any] = {}
        for slot, size in numbers(case).items():
            if (slot.dim is not None or slot in integers) and size > 1:
                source = ConstantSource(f"size{len(sizes)}")
                symbol = mode.shape_env.create_symbol(size, source, DimDynamic.DYNAMIC)
                sizes[slot] = mode.shape_env.create_symintnode(symbol, hint=size, source=source)
        symbols = {slot: size.node.expr for slot, size in sizes.items()}
        return self._observe_fake(case, mode, sizes), symbols

    def _observe_fake(self, case: Case, mode: Any, symbols: Mapping[Slot, Any]) -> FakeAnswer:
        def build(path: Path, tensor: TensorArg) -> Any:
            rank = len(tensor.sizes)
            sizes = [symbols.get(Slot(path, dim - rank), size) for dim, size in enumerate(tensor.sizes)]
            return FakeTensor(mode, tensor.on("meta", sizes), tensor.sample.device)

        with mode.shape_env.suppress_guards():
            values = built(with_numbers(case, {s: n for s, n in symbols.items() if s.dim is None}), build)
        with mode:
            return FakeAnswer(self._observe(values), mode.shape_env)


def _fake_mode() -> Any:
    mode = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True)
    mode.cache_enabled = False  # calls seldom repeat
    return mode


def _refill_options(case: Case) -> dict[Path, list[Values]]:
    """For each tensor of integers that still holds the sample's elements, or offsets or lengths."""
    every = tensors(case)
    new_sizes: dict[int, dict[int, None]] = {}
    for each in every.values():
        for old, new in zip(each.sample.shape[::-1], each.sizes[::-1]):
            new_sizes.setdefault(old, {})[new] = None
    integers = [size for slot, size in numbers(case).items() if slot.dim is None and size >= 0]
    return {
        path: [*fitting_values(each.sample, new_sizes, integers)]
        for path, each in every.items()
        if each.values.kind in ("sample", "offsets", "lengths")
        and not (each.sample.is_floating_point() or each.sample.is_complex())
    }


def _refills(case: Case, options: Mapping[Path, Sequence[Values]]) -> Iterator[Case]:
    choices = islice(product(*map(enumerate, options.values())), _MAX_REFILLS**2)
    for choice in sorted(choices, key=lambda each: sum(rank for rank, _ in each))[:_MAX_REFILLS]:
        refilled = case
        for path, (_, values) in zip(options, choice):
            refilled = filled(refilled, [path], values)
        yield refilled
