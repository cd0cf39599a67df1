"""Collects the statements of a recording, and gives the program each tensor before it is used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import attrs

from symshape import program as ir
from symshape.base import LimitError
from symshape.devices import CPU
from symshape.dims import Condition, Expr, SymInt, algebra, expr, form_of
from symshape.ops import Tensor, overload_names
from symshape.pytorch.recording.statements import Block, Entry, Namer
from symshape.pytorch.recording.symbolic_numbers import Formula
from symshape.pytorch.recording.values import Buffer, Call, Contents, Operator, Value
from symshape.tensor import DType, Storage

MAX_CALLS = 150_000
_NAMES_PER_DEL = 8
_ASSUMPTIONS_PER_LINE = 4


class Writer:
    def __init__(self) -> None:
        self.symbols: list[ir.Symbol] = []
        self.origin: ir.Origin | None = None
        """Of the statements that are written next."""
        self._open = [Block("")]
        self._inputs: list[tuple[Value, ir.TensorType, Storage]] = []
        self._assumptions: dict[ir.Origin | None, set[str]] = {}
        self._attention = "default"
        self.calls = 0

    def _add(self, kind: Callable[..., Any], *operands: Any, result: Any = None) -> Entry:
        entry = Entry(kind, operands, self.origin, result)
        self._open[-1].body.append(entry)
        return entry

    def open(self, name: str, *, is_observed: bool = True, **attributes: int) -> Block:
        block = Block(name, attributes, is_observed)
        self._open[-1].body.append(block)
        self._open.append(block)
        return block

    def close(self, block: Block) -> None:
        """Labels that were left open inside it end too."""
        if block in self._open:
            del self._open[self._open.index(block) :]

    def call(self, call: Call, result: Any, opaque: tuple[Any, ...] | None = None) -> None:
        """`opaque` holds the estimate and the costs of a call that has no rule."""
        self.calls += 1
        if self.calls > MAX_CALLS:
            way_out = "stop after a few optimizer steps with --steps, or record one step as a function"
            raise LimitError(f"the code makes more than {MAX_CALLS:,} calls; {way_out}")
        for value in call.inputs:
            value.is_used = True
            if not value.stem:
                self.define(value)
        operator = call.operator
        if opaque is None:
            entry = self._add(
                ir.Call, _spelling(operator.name), call.args, call.kwargs, call.if_needed, result=result
            )
        else:
            is_pytorchs = operator.name in overload_names(operator.base_name)
            name = operator.name if is_pytorchs else str(operator.schema)
            entry = self._add(ir.OpaqueCall, name, call.args, call.kwargs, *opaque, result=result)
        entry.operator = operator
        if type(result) is Value:
            entry.result = self._claim(result, operator.stem)
        elif type(result) in (tuple, list):
            entry.result = self._claim_all(result, operator.stem)

    def _claim(self, value: Value, stem: str) -> Value | None:
        """None for an argument that the call hands back, since that has its name."""
        if value.stem:
            return None
        value.stem = stem
        return value

    def _claim_all(self, result: Any, stem: str) -> Any:
        if type(result) in (tuple, list):
            return [self._claim_all(each, stem) for each in result]
        return self._claim(result, stem) if type(result) is Value else result

    def define(self, value: Value) -> None:
        """Give the program a tensor that no top-level call made."""
        value.is_used = True
        buffer, meta = value.buffer, value.tensor.impl.meta
        if value.stem:
            return
        if buffer.is_outside and value.view_call is None:
            value.stem = "input"
            self._inputs.append((value, ir.type_of(value.tensor), value.tensor.untyped_storage()))
            buffer.owners = buffer.owners or [value]
        elif not buffer.owners and not buffer.is_outside:
            self.allocate([buffer], "made by no call")
            self.define(value)
        else:
            block = self.open("saved view", is_observed=False) if self._open[-1].is_observed else Block("")
            if value.view_call is not None:
                self.call(value.view_call, value.view_call.result)
            else:
                self._view(value, buffer.owners[0], meta)
            self.close(block)

    def _view(self, value: Value, owner: Value, meta: Any) -> None:
        owner.is_used, value.stem = True, "view"
        base: Any = owner
        if owner.tensor.dtype is not meta.dtype:
            flat, base = (Value(value.tensor, value.buffer, stem="view", is_used=True) for _ in range(2))
            count = (owner.tensor.untyped_storage().nbytes() or 0) // owner.tensor.element_size()
            self._add(ir.Call, "aten::as_strided", (owner, (count,), (1,), 0), {}, result=flat)
            self._add(ir.Call, "aten::view.dtype", (flat, meta.dtype), {}, result=base)
        self._add(
            ir.Call, "aten::as_strided", (base, meta.sizes, meta.strides, meta.offset), {}, result=value
        )

    def allocate(self, buffers: Iterable[Buffer], why: str) -> None:
        """Stand in for storages that were made out of sight, as inside a composite."""
        block = self.open(why, is_observed=False)
        for buffer in buffers:
            first = next(iter(buffer.views.values()))
            meta = first.tensor.untyped_storage().extent or first.tensor.impl.meta
            if meta is not first.tensor.impl.meta:
                first = Value(Tensor(meta.sizes, meta.strides, dtype=meta.dtype, device=meta.device), buffer)
            first.stem, buffer.owners = "saved", [first]
            options = {"dtype": meta.dtype} | ({} if meta.device == CPU else {"device": meta.device})
            if ir.type_of(first.tensor).strides is None:
                self._add(ir.Call, "aten::empty", (meta.sizes,), options, result=first)
            else:
                self._add(ir.Call, "aten::empty_strided", (meta.sizes, meta.strides), options, result=first)
        self.close(block)

    def name_size(self, symbol: SymInt, value: Value, dim: int, factor: Expr) -> None:
        """Bind a data-dependent symbol to a variable of its name. The dim is `factor` times as long."""
        value.is_used = True
        if factor == 1:
            self._add(ir.Compute, "size", (value, dim), result=symbol)
        else:
            self._add(_quotient, Formula("size", (value, dim)), factor, result=symbol)

    def data_dependent_size(self, symbol: SymInt, why: str) -> None:
        block = self.open(why, is_observed=False)
        count = Value(Tensor([], dtype=DType.int64), Buffer(Contents(), CPU), stem="count", is_used=True)
        self._add(ir.Call, "aten::empty", ((),), {"dtype": count.tensor.dtype}, result=count)
        self._add(ir.Call, "aten::item", (count,), {}, result=symbol)
        self._add(ir.Note, "del", (count,))
        self.close(block)

    def restart(self) -> None:
        """Forget what was written. The caller makes inputs of the tensors that are alive."""
        self._open, self._inputs, self._attention, self.calls = [Block("")], [], "default", 0

    def free(self, buffers: list[Buffer]) -> None:
        owners = [owner for buffer in buffers for owner in buffer.owners]
        buffers.clear()
        for owner in owners:
            owner.is_used = True
        for start in range(0, len(owners), _NAMES_PER_DEL):
            self._add(ir.Note, "del", owners[start : start + _NAMES_PER_DEL])

    def mark(self, value: Value, role: str, name: str) -> None:
        buffer = value.buffer
        if not buffer.name:
            buffer.name = name
            self.note("mark", value, role, name)
            buffer.owners[0].stem = name

    def note(self, kind: str, value: Value, *rest: Any) -> None:
        self.define(value)
        self._add(ir.Note, kind, (value, *rest))

    def assume(self, text: str) -> None:
        said = self._assumptions.setdefault(self.origin, set())
        if len(said) >= _ASSUMPTIONS_PER_LINE and text not in said:
            text = "further values are as they were in the recording"
        if text not in said:
            said.add(text)
            self._add(ir.Note, "assume", (text,))

    def use_attention(self, kernels: str) -> None:
        if kernels != self._attention:
            self._attention = kernels
            self._add(ir.Note, "attention_kernels", (kernels,))

    def check(self, condition: Condition, message: str) -> None:
        self._add(ir.Check, condition, message)

    def move_out(self, inner: Block, is_outside: Callable[[Operator], bool]) -> None:
        """Move the calls that end a closed block, as far as they pass the test, to after it."""
        start = len(inner.body)
        for index in reversed(range(start)):
            entry = inner.body[index]
            if isinstance(entry, Entry) and entry.operator is not None:
                if not is_outside(entry.operator):
                    break
                start = index
        self._open[-1].body += inner.body[start:]
        del inner.body[start:]

    def program(self, results: Sequence[Value], attributes: dict[str, Any]) -> ir.Program:
        for value in results:
            self.define(value)
        namer = Namer({symbol.name for symbol in self.symbols})
        parameters = [ir.Parameter(namer.name(value), kind) for value, kind in self._input_types()]
        body = [*namer.statements(self._open[0].body)]
        returned = namer.operand(results)
        result = returned[0] if len(returned) == 1 else returned or None
        main = ir.Function("main", parameters, body, result, attributes={"lifetimes": "exact", **attributes})
        return ir.Program(self.symbols, [main])

    def _input_types(self) -> Iterator[tuple[Value, ir.TensorType]]:
        sharers: dict[Buffer, list[int]] = {}
        for index, (value, _, _) in enumerate(self._inputs):
            sharers.setdefault(value.buffer, []).append(index)
        for value, kind, storage in self._inputs:
            first, *others = sharers[value.buffer]
            nbytes = form_of(storage.nbytes() or 0)
            is_larger = nbytes != form_of(value.tensor.impl.meta.required_nbytes())
            name = f"storage_{first}" if others else None
            yield value, attrs.evolve(kind, storage=name, storage_nbytes=nbytes if is_larger else None)


def _quotient(size: ir.Var, factor: Expr) -> Expr:
    return algebra.floordiv(expr.symbol(size.name), algebra.extremum("max", factor, 1))


@cache
def _spelling(name: str) -> str:
    """The overload is left out where no other could be meant."""
    others = [each for each in overload_names(name) if each != name and not each.endswith("out")]
    return f"{name}.default" if others and "." not in name else name
