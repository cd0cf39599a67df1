"""Real values, computed only when the code asks for one, by running just the calls that lead to it."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from symshape.base import UndecidableError
from symshape.devices import Device
from symshape.dims import Int, RecordingEnv, SymInt, evaluate, form_of, symbols_of
from symshape.ops import UNDEFINED, Tag, leaves
from symshape.program import OpaqueValue
from symshape.program.operations import OPERATIONS
from symshape.pytorch import private
from symshape.pytorch.recording.interception import for_real
from symshape.pytorch.recording.symbolic_numbers import Formula
from symshape.pytorch.recording.values import Call, Contents, Value
from symshape.pytorch.tensors import export_value
from symshape.tensor import TensorMeta

MAX_COMPUTED_ELEMENTS = 1 << 25
"""How many elements the calls behind one value may write."""
_SAMPLE = 1 << 12
_HINTS, _RANDOM, _UNSET = "the sizes of the recording", "random data", "zeros in place of unset data"
_ALONE = "this rank's data in place of the others'"
_UNSET_FACTORIES = ("aten::empty", "aten::new_empty")
ON_HINTS = frozenset({_HINTS})
FINITE = Contents(basis=frozenset({"no number being infinite or NaN"}))
IGNORED = Contents()
"""Stands for the data of an argument that a call overwrites, or takes only the metadata of."""


class TooExpensiveError(UndecidableError):
    pass


class Data:
    def __init__(self, env: RecordingEnv) -> None:
        self.sources: dict[str, Call] = {}
        """For each data-dependent symbol, the call that made it."""
        self._env = env
        self._sizes: dict[str, int] = {}
        self._runs = 0

    def read(self, meta: TensorMeta, contents: Contents) -> tuple[Any, frozenset[str]]:
        """The real tensor, and what it rests on."""
        with for_real():
            self._compute([contents.call, *self._sources_of(_numbers_of(meta))])
            return self._tensor(meta, contents), _basis_of(contents) | ({_HINTS} if meta.env else set())

    def answer(self, call: Call) -> tuple[Any, frozenset[str]]:
        """What a call that returns a number really gives, and what that rests on."""
        with for_real():
            if call.operator.name == "aten::is_nonzero" and self._can_be_sampled(call):
                return self._sample(call, {}), frozenset({f"a sample of {_RANDOM}"})
            try:
                self._compute(list(self._needs(call)))
            except TooExpensiveError:
                self._take_numbers_as_finite(call)
                self._compute(list(self._needs(call)))
            return self._run(call, [self._tensor(*read) for read in call.reads]), self._basis(call)

    def _take_numbers_as_finite(self, call: Call) -> None:
        """Training loops ask whether a loss or a gradient has overflowed, which would need the whole step."""
        for each in self._leading_to(call):
            if each.operator.tests_finiteness:
                each.reads = [(meta, FINITE) for meta, _ in each.reads]

    def resized(self, value: Value, sizes: list[Int]) -> Contents:
        """The value's elements, cut or repeated to the hints of these sizes, if they are cheap to compute."""
        wanted = [*map(self._size, sizes)]
        try:
            tensor, basis = self.read(value.tensor.impl.meta, value.buffer.contents)
        except TooExpensiveError:
            return Contents()
        if not tensor.numel() or math.prod(wanted) > MAX_COMPUTED_ELEMENTS:
            return Contents()
        with for_real():
            for dim, size in enumerate(wanted):
                tensor = tensor.index_select(dim, torch.arange(size, device="cpu") % tensor.size(dim))
            return Contents(storage=tensor.contiguous().untyped_storage(), basis=basis | ON_HINTS)

    def is_certain(self, what: Call | Contents) -> bool:
        """Whether it is the same in every run, at every size. Computes nothing."""
        if isinstance(what, Contents):
            return not _basis_of(what) if what.call is None else self.is_certain(what.call)
        return not any(
            _own_basis(each) or any(_basis_of(read) for _, read in each.reads if read.call is None)
            for each in self._leading_to(what)
        )

    def _leading_to(self, call: Call) -> Iterator[Call]:
        """The call, and those that it needs which have not run."""
        seen, stack = {call}, [call]
        while stack:
            yield (latest := stack.pop())
            needs = set(self._needs(latest)) - seen
            seen |= needs
            stack += needs

    def value_of(self, size: SymInt) -> int:
        with for_real():
            self._compute([*self._sources_of([size])])
        return self._size(size)

    def give_hints(self, names: set[str]) -> bool:
        """Compute these data-dependent sizes, for the environment to decide by. False if all have a hint."""
        symbols = self._env.symbols
        missing = [name for name in names & self.sources.keys() if symbols[name].hint is None]
        with for_real():
            self._compute([self.sources[name] for name in missing if name not in self._sizes])
        for name in missing:
            self._env.set_hint(name, self._sizes[name])
        return bool(missing)

    def _sources_of(self, numbers: Any) -> Iterator[Call]:
        for number in numbers if self.sources else ():
            if type(number) is SymInt:
                names = symbols_of(number.form) & self.sources.keys() - self._sizes.keys()
                yield from (self.sources[name] for name in sorted(names))

    def _needs(self, call: Call) -> Iterator[Call]:
        yield from (contents.call for _, contents in call.reads if contents.call is not None)
        numbers = [number for meta, _ in call.reads if meta.env for number in _numbers_of(meta)]
        yield from self._sources_of([*numbers, *leaves((call.args, tuple(call.kwargs.values())))])

    def _compute(self, wanted: list[Any]) -> None:
        order: list[Call] = []
        stack = [(call, False) for call in wanted if call is not None]
        entered, elements = set(), 0
        while stack:
            call, is_ready = stack.pop()
            if is_ready:
                order.append(call)
            elif call not in entered:
                entered.add(call)
                elements += sum(self._elements(write[0]) for write in call.writes if write)
                if elements > MAX_COMPUTED_ELEMENTS:
                    problem = f"it would take more than {MAX_COMPUTED_ELEMENTS:,} elements to compute"
                    raise TooExpensiveError("too-expensive", problem)
                stack += [(call, True), *((need, False) for need in self._needs(call))]
        order.reverse()
        entered.clear()
        with self._seeded() if any(call.operator.is_random for call in order) else nullcontext():
            while order:  # so that what is done with can be freed
                self._execute(order.pop())

    def _elements(self, meta: TensorMeta) -> int:
        nbytes = meta.required_nbytes()
        if isinstance(nbytes, SymInt):
            nbytes = nbytes.hint or self._env.bounds(nbytes)[0] or 0
        return nbytes // meta.dtype.itemsize

    def _basis(self, call: Call) -> frozenset[str]:
        return frozenset(_own_basis(call).union(*(_basis_of(contents) for _, contents in call.reads)))

    def _execute(self, call: Call) -> None:
        written = written_by(call)
        copies: dict[Contents, Contents] = {}
        for value, (_, contents) in zip(call.inputs, call.reads):
            # Batch norm's kernels write to vectors that their schemas call constant.
            may_change = value in written or (value.buffer.is_outside and len(value.tensor.shape) == 1)
            if contents.storage is not None and may_change:
                copies[contents] = Contents(storage=contents.storage.clone())
        tensors = [self._tensor(meta, copies.get(contents, contents)) for meta, contents in call.reads]
        result = self._run(call, tensors)
        outputs = [each for each, ours in zip(leaves([result]), leaves([call.result])) if type(ours) is Value]
        made = len(outputs)
        by_value = dict(zip(call.inputs, tensors))
        outputs += [by_value[value] for value in written]
        for ours, real in zip(leaves([call.result]), leaves([result])):
            pairs = zip(ours.tensor.shape, real.shape) if type(ours) is Value else [(ours, real)]
            self._sizes |= {str(a): int(b) for a, b in pairs if self.sources.get(str(a)) is call}
        basis = self._basis(call)
        is_unset = call.operator.base_name.startswith(_UNSET_FACTORIES)
        for index, (write, real) in enumerate(zip(call.writes, outputs)):
            if write is not None:
                meta, contents = write
                contents.call, contents.basis = None, basis
                if is_unset or real is None:
                    continue
                if index < made and not self._is_laid_out(real, meta):
                    real = self._tensor(meta, Contents()).copy_(real)
                contents.storage = real.untyped_storage()
        call.reads, call.writes = [], []

    def _is_laid_out(self, real: Any, meta: TensorMeta) -> bool:
        return (*real.stride(), real.storage_offset()) == tuple(map(self._size, (*meta.strides, meta.offset)))

    def _run(self, call: Call, tensors: list[Any]) -> Any:
        if call.operator.is_collective:
            return self._exchange(call, tensors)
        if call.operator.stem == "pin_memory":
            return tensors[0].clone()
        remaining = iter(tensors)

        def real(operand: Any) -> Any:
            kind = type(operand)
            if kind is Value:
                return next(remaining)
            if kind is tuple:
                return [real(each) for each in operand]
            if kind is Formula:
                return OPERATIONS[operand.operation].apply(*real(operand.operands))
            if kind is OpaqueValue or operand is UNDEFINED:
                return None
            return (
                "cpu" if kind is Device else self._size(operand) if kind is SymInt else export_value(operand)
            )

        try:
            args = real(call.args)
            kwargs = {name: name != "pin_memory" and real(each) for name, each in call.kwargs.items()}
            with private.DisableAutocast():
                return call.operator.run(*args, **kwargs)
        except (RuntimeError, IndexError) as error:
            reason = str(error).partition("\n")[0]
            raise TooExpensiveError(
                "not-computed", f"{call.operator.name} failed on real data: {reason}"
            ) from None

    def _exchange(self, call: Call, tensors: list[Any]) -> list[Any]:
        """What arrives in a collective is what this rank sent, cut or repeated to fit."""
        real, written = dict(zip(call.inputs, tensors)), written_by(call)
        sent = [tensor.flatten() for value, tensor in real.items() if value not in written]
        results = [each for each in leaves([call.result]) if type(each) is Value]
        made = {each: self._tensor(each.tensor.impl.meta, Contents()) for each in results if each not in real}
        if sent and (elements := torch.cat(sent)).numel():
            for tensor in (*made.values(), *map(real.__getitem__, written)):
                places = torch.arange(tensor.numel(), device="cpu") % elements.numel()
                tensor.copy_(elements[places].view(tensor.shape))
        return [(real | made)[each] for each in results]

    def _size(self, size: Int) -> int:
        if not isinstance(size, SymInt):
            return size
        hints = {name: self._env.symbols[name].hint for name in symbols_of(size.form)}
        return evaluate(
            form_of(size), {name: self._sizes.get(name, hint) or 0 for name, hint in hints.items()}
        )

    def _tensor(self, meta: TensorMeta, contents: Contents) -> Any:
        sizes, strides = ([*map(self._size, each)] for each in (meta.sizes, meta.strides))
        storage, dtype = contents.storage, export_value(meta.dtype)
        if storage is None:
            storage = torch.zeros(
                self._size(meta.required_nbytes()), dtype=torch.uint8, device="cpu"
            ).untyped_storage()
        return torch.empty(0, dtype=dtype, device="cpu").set_(
            storage, self._size(meta.offset), sizes, strides
        )

    def _can_be_sampled(self, call: Call) -> bool:
        """Whether it asks `any` or `all` of a large random tensor, as an initialiser that redraws does."""
        is_random = is_large = False
        for each in self._leading_to(call):
            operator = each.operator
            is_elementwise = operator.tags & (Tag.POINTWISE | Tag.READS_VALUES) or operator.ignores_self
            has_data = any(meta.sizes and contents.storage is not None for meta, contents in each.reads)
            if has_data or not (is_elementwise or operator.name in ("aten::any", "aten::all")):
                return False
            is_random |= _RANDOM in _own_basis(each)
            is_large |= any(self._elements(meta) > _SAMPLE for meta, _ in each.reads)
        return is_random and is_large

    def _sample(self, call: Call, done: dict[Call, Any]) -> Any:
        tensors = []
        for meta, contents in call.reads:
            if contents.call is not None:
                tensor = done[contents.call] if contents.call in done else self._sample(contents.call, done)
            elif meta.sizes:
                tensor = torch.zeros(_SAMPLE, dtype=export_value(meta.dtype), device="cpu")
            else:
                tensor = self._tensor(meta, contents)
            tensors.append(tensor.clone())
        with self._seeded():
            done[call] = self._run(call, tensors)
        return done[call]

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """The same on every run, and unseen by the user's generator."""
        self._runs += 1
        state = torch.get_rng_state()
        torch.default_generator.manual_seed(self._runs)
        try:
            yield
        finally:
            torch.set_rng_state(state)


def _own_basis(call: Call) -> set[str]:
    operands = leaves((call.args, tuple(call.kwargs.values())))
    is_symbolic = any(type(each) in (SymInt, Formula) for each in operands)
    basis = {_HINTS} if is_symbolic or any(meta.env for meta, _ in call.reads) else set()
    basis |= {_ALONE} if call.operator.is_collective else set()
    return basis | ({_RANDOM} if call.operator.is_random else set())


def _basis_of(contents: Contents) -> frozenset[str]:
    return (
        contents.basis
        if contents.storage is not None or contents in (IGNORED, FINITE)
        else frozenset({_UNSET})
    )


def _numbers_of(meta: TensorMeta) -> tuple[Int, ...]:
    return (*meta.sizes, *meta.strides, meta.offset)


def written_by(call: Call) -> Collection[Value]:
    if call.written is None:
        args, kwargs = call.args, call.kwargs
        given = [args[i] if i < len(args) else kwargs.get(name) for i, name in call.operator.written]
        call.written = dict.fromkeys([each for each in leaves(given) if type(each) is Value])
    return call.written
