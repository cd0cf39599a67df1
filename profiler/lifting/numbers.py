"""Settle a number, or the type of a tensor, or say why the traces do not."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from profiler.lifting.data_flow import Records, Variable
from profiler.lifting.errors import UnsettledError, unsettled
from profiler.lifting.formula_templates import Values
from profiler.lifting.formulas import Fitter
from profiler.lifting.sizes import Sizes, format_point
from profiler.replay.values import to_dtype
from symshape.base import SymshapeError, shorten
from symshape.dims import Expr, Int, form_of, format_expr, instantiate, parse_expr, symbols_of
from symshape.ops import Tensor
from symshape.program import TensorType
from symshape.tensor import Layout, contiguous_strides

_EXPONENTS = (1.0, -1.0, 0.5, -0.5)


class Numbers:
    """`place` names a number in messages."""

    def __init__(self, sizes: Sizes) -> None:
        self.env = sizes.new_env()
        self.symbols = dict(self.env.symbols)
        self.formulas: dict[Expr, None] = {}
        """Each one that was settled on, constants aside."""
        self._sizes = sizes
        self._fitter = Fitter(sizes)

    def integer(
        self,
        values: Values,
        place: str,
        own_sizes: Sequence[Expr] = (),
        *,
        is_shape: bool = True,
        bounds: Expr | None = None,
    ) -> Expr:
        """`own_sizes` are those of the call's tensors: they go first for a shape, and else break a tie.

        `bounds` is the size of the dim that the number cuts, if it does.
        """
        candidates = self._fitter.candidates(values, own_sizes if is_shape else ())
        if len(candidates) > 1:
            candidates = self._fitter.candidates(values, own_sizes)
        if len(candidates) > 1 and all(self._are_equal(candidates[0], each) for each in candidates[1:]):
            candidates = candidates[:1]
        if len(candidates) == 1 and bounds is not None:
            candidates = [*candidates, *self._offset_from(bounds, values, candidates[0])]
        if len(candidates) != 1:
            raise self._unsettled(values, place, candidates)
        (formula,) = candidates
        if not isinstance(formula, int):
            self.learn(formula)
        return formula

    def learn(self, formula: Expr) -> None:
        self.formulas[formula] = None
        self._fitter.learn(formula)

    def product(self, values: Values, own_sizes: Sequence[Expr]) -> Expr | None:
        """The constant, or the plain product of known sizes, that fits, if one does."""
        return next(iter(self._fitter.products(values, own_sizes)), None)

    def declare(self, name: str, hint: int) -> Expr:
        self.symbols[name] = self.env.symbol(name, min=0, hint=hint)
        self.learn(parse_expr(name))
        return parse_expr(name)

    def _are_equal(self, a: Expr, b: Expr) -> bool:
        """Whether earlier calls require it, as a skip connection requires `S` to be `2*(S//2)`."""
        return self.env.prove(self.value(a) == self.value(b)) is True

    def _offset_from(self, size: Expr, values: Values, formula: Expr) -> list[Expr]:
        """Cutting a dim of size `S` at `3*B` is no likelier than cutting it at `S - 8`."""
        gaps = {value - extent for value, extent in zip(values, self._sizes.values(size))}
        is_foreign = not symbols_of(formula) <= symbols_of(size)
        return [parse_expr(f"{format_expr(size)} + {min(gaps)}")] if is_foreign and len(gaps) == 1 else []

    def power(self, values: Sequence[float], place: str) -> tuple[Expr, float]:
        """A float that varies, as a power of a size. A trace keeps six decimals of it."""
        for exponent in _EXPONENTS:
            with suppress(ArithmeticError, TypeError, ValueError):
                bases = tuple(round(value ** (1 / exponent)) for value in values)
                fits = [
                    [round((base + step) ** exponent, 6) == round(value, 6) for step in (0, 1)]
                    for base, value in zip(bases, values)
                ]
                if all(fit == [True, False] for fit in fits):
                    return self.integer(bases, f"{place} to the power {1 / exponent:g}"), exponent
        advice = ", or all of them at the same step if it is a number such as a learning rate"
        raise self._unsettled(values, place, [], advice)

    def _unsettled(
        self, values: Sequence[object], place: str, rivals: Sequence[Expr], advice: str = ""
    ) -> UnsettledError:
        seen = ", ".join(f"{value} at {format_point(at)}" for value, at in zip(values, self._sizes.points))
        record = self._sizes.to_record(rivals, self.env.guards)
        if not rivals:
            return unsettled("no-formula", f"{place} is {seen}, and no formula fits", record, advice)
        listed = shorten("; ".join(map(format_expr, rivals)), 120)
        return unsettled(
            "several-formulas", f"{place} is {seen}, and several formulas fit ({listed})", record
        )

    def tensor_type(self, records: Records, place: str, own_sizes: Sequence[Expr] = ()) -> TensorType:
        """The records agree in rank, dtype and device."""
        first = records[0]
        shapes: Any = [record.shape for record in records]
        sizes = [self.integer(each, f"size {i} of {place}", own_sizes) for i, each in enumerate(zip(*shapes))]
        if not first.has_storage:
            return TensorType(to_dtype(first), sizes, layout=Layout.sparse_coo)
        steps: Any = [record.strides or contiguous_strides(shape) for record, shape in zip(records, shapes)]
        strides = None
        if steps != list(map(contiguous_strides, shapes)):
            strides = [
                self.integer(each, f"stride {i} of {place}", sizes) for i, each in enumerate(zip(*steps))
            ]
        offsets: Any = tuple(record.offset for record in records)
        offset = self.integer(offsets, f"the offset of {place}", sizes)
        return TensorType(
            to_dtype(first), sizes, strides, offset, None if first.device == "cpu" else first.device
        )

    def symbolic_tensor(self, declared: TensorType) -> Tensor:
        sizes = list(map(self.value, declared.sizes))
        strides = None if declared.strides is None else list(map(self.value, declared.strides))
        options: Any = {
            "dtype": declared.dtype,
            "device": declared.device.physical,
            "layout": declared.layout,
        }
        return Tensor(sizes, strides, self.value(declared.offset), **options)

    def value(self, formula: Expr) -> Int:
        return instantiate(formula, self.symbols)

    def adopt(self, tensor: Tensor, records: Records) -> bool:
        """Learn the sizes that a rule derived, unless a guard makes them wrong for some trace."""
        sizes = list(map(form_of, tensor.shape))
        if any(symbols_of(size) - self.symbols.keys() for size in sizes):
            return False
        if list(map(self._sizes.values, sizes)) != list(zip(*(record.shape or () for record in records))):
            return False
        for size in sizes:
            self._fitter.learn(size)
        return True

    def guess_tensor(self, records: Records, own_sizes: Sequence[Expr]) -> Tensor | None:
        """For a result that the rules give only at concrete sizes. It reaches no program."""
        formulas = dict(self.formulas)
        try:
            return self.symbolic_tensor(self.tensor_type(records, "a result", own_sizes))
        except SymshapeError:
            return None
        finally:
            self.formulas = formulas

    def coincidences(self) -> Iterator[str]:
        """The fitted formulas that these sizes cannot tell from a symbol plus a constant."""
        for formula, name in itertools.product(self.formulas, self._sizes.varying):
            gaps = {a - b for a, b in zip(self._sizes.values(formula), self._sizes.of(name))}
            if len(gaps) == 1 and name not in symbols_of(formula):
                rival = parse_expr(f"{name} + {min(gaps)}")
                record = format_point(self._sizes.to_record([formula, rival]))
                yield f"{format_expr(formula)} might be {format_expr(rival)}; a trace at {record} would tell"

    def sizes_of(self, variable: Variable) -> list[Expr]:
        return [] if variable.symbolic is None else list(map(self._plainest, variable.symbolic.shape))

    def _plainest(self, size: Int) -> Expr:
        """`min(S, 4)` as 4, and `min(S, 512)` as `S` once a later call has required them to be equal."""
        formula = form_of(size)
        twins = self._fitter.monomials(self._sizes.values(formula))
        if formula in twins:
            return formula
        for twin in twins:
            if isinstance(twin, int) and set(self._sizes.behaviour(formula)) == {twin}:
                return twin
            if symbols_of(twin) == symbols_of(formula) and self.env.prove(size == self.value(twin)):
                return twin
        return formula
