"""The symbols of a recording, and the guards that questions about them leave in the program."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from symshape.base import Position, SymshapeError, UndecidableError
from symshape.dims import Int, RecordingEnv, SymBool, SymInt, form_of, substitute, symbols_in, symbols_of
from symshape.dims.conditions import equal
from symshape.dims.expr import mul
from symshape.ops import leaves
from symshape.program import Origin, Symbol
from symshape.pytorch.recording.data import Data, TooExpensiveError
from symshape.pytorch.recording.origins import Origins
from symshape.pytorch.recording.values import Call, Value
from symshape.pytorch.recording.writer import Writer


class Obstacle(NamedTuple):
    """Where and why the code failed on symbols."""

    where: Position | None
    reason: str


class Sizes:
    def __init__(self, writer: Writer, origins: Origins, hints: Mapping[str, int]) -> None:
        self.env = RecordingEnv()
        self.data = Data(self.env)
        self.hints = dict(hints)
        self.declared: dict[str, Int] = {}
        self.fixed: Mapping[str, Obstacle] = {}
        self.unnamed: dict[str, None] = {}
        """Data-dependent sizes that no top-level call has accounted for."""
        self._writer = writer
        self._origins = origins
        self._guards_written = self._checks_written = 0
        self._symbol_count = 0
        self.held: tuple[SymInt, SymBool] | None = None
        self._hints_of_sizes: dict[object, int | None] = {}
        self._located: object = None

    def symbol(self, name: str, hint: int) -> Int:
        """The size of that name. The hint counts only if the caller of the recording gave none."""
        if name not in self.declared:
            hint = self.hints.setdefault(name, hint)
            self.declared[name] = symbol = self.env.symbol(name, min=1, hint=hint)
            self._writer.symbols.append(Symbol(name, min=1, hint=hint))
            self._symbol_count += 1
            if name in self.fixed:
                self.declared[name] = hint
                where, reason = self.fixed[name]
                self._writer.origin = Origin(where.source, where.line) if where else None
                self._writer.check(equal(symbol.form, hint), reason)
        return self.declared[name]

    def hint(self, size: SymInt) -> int | None:
        if (hint := self._hints_of_sizes.get(size.form)) is None:
            hint = self._hints_of_sizes[size.form] = size.hint
        return hint

    def shown(self, size: SymInt) -> Int:
        """Text may be a key, so a data-dependent size goes into it as its value, if that is cheap."""
        if not symbols_of(size.form) & self.data.sources.keys():
            return size
        try:
            number = self.data.value_of(size)
        except TooExpensiveError:
            return size
        self.locate()
        self._writer.assume(f"{size} was put into text as {number}")
        return number

    def locate(self) -> None:
        """What happens next comes from the line that is running."""
        origin = self._origins.current()
        self._writer.origin = origin
        if origin is not self._located:
            self._located, self.env.position = origin, origin.position

    def ask(self, question: Callable[[Any], Any], subject: Any, message: str = "") -> Any:
        if type(subject) is SymBool and (verdict := self.env.prove(subject)) is not None:
            return verdict
        self.write_guards()
        self.locate()
        try:
            return question(subject)
        except UndecidableError as error:
            self._give_hints(error, _symbols_in([subject]))
            return question(subject)
        finally:
            self.write_guards(message)
            for check in self.env.checks[self._checks_written :]:
                self._writer.check(check.condition, message)
            self._checks_written = len(self.env.checks)

    def run(self, call: Call, rule: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            result = rule(*args, **kwargs)
        except UndecidableError as error:
            metas = [value.tensor.impl.meta for value in call.inputs]
            numbers = [(meta.sizes, meta.strides, meta.offset) for meta in metas]
            self._give_hints(error, _symbols_in([numbers, args, tuple(kwargs.values())]))
            result = rule(*args, **kwargs)
        self._checks_written = len(self.env.checks)  # the rule defers them again when the program runs
        if self.env.symbol_count != self._symbol_count:
            self.note_symbols(call)
        return result

    def note_symbols(self, call: Call) -> None:
        """Ascribe the symbols that are new to this call."""
        names = [*self.env.symbols]
        call.symbols, self._symbol_count = (*call.symbols, *names[self._symbol_count :]), len(names)
        self.data.sources |= dict.fromkeys(call.symbols, call)
        self.unnamed |= dict.fromkeys(call.symbols)

    def _give_hints(self, error: SymshapeError, names: set[str]) -> None:
        try:
            is_helped = self.data.give_hints(names)
        except TooExpensiveError as reason:
            sizes = ", ".join(sorted(names & self.data.sources.keys()))
            problem = f"the code needs the value of {sizes}, which depends on data, and {reason.message}"
            way_out = "record with smaller sizes or a smaller model, or state it with torch._check"
            raise TooExpensiveError(reason.code, f"{problem}; {way_out}", self.env.position) from None
        if not is_helped:
            raise error

    def write_guards(self, message: str = "") -> None:
        if self.held is not None:
            (_, is_one), self.held = self.held, None
            self.locate()
            bool(is_one)
        guards = self.env.guards
        while self._guards_written < len(guards):
            guard = guards[self._guards_written]
            self._guards_written += 1
            self._writer.check(guard.condition, message)
            if symbols_in(guard.condition) & self.data.sources.keys():
                self._writer.assume(f"{guard} held for the data of the recording")

    def name_symbols(self, call: Call, results: Sequence[Any]) -> None:
        unnamed = set(call.symbols)
        shown = _symbols_in([each.tensor.shape if type(each) is Value else each for each in results])
        if shown & unnamed or not call.operator.is_composite:
            self.unnamed.clear()
        for value in results:
            for dim, size in enumerate(value.tensor.shape if type(value) is Value else ()):
                for name in unnamed & _symbols_in([size]):
                    symbol, factor = self.env.symbols[name], substitute(form_of(size), {name: 1})
                    if mul(symbol.form, factor) is form_of(size):
                        unnamed.remove(name)
                        self._writer.name_size(symbol, value, dim, factor)

    def name_the_rest(self, why: str) -> None:
        """Those that only the parts of a composite made, which its backward pass may use."""
        for name in self.unnamed:
            self._writer.data_dependent_size(self.env.symbols[name], why)
        self.unnamed.clear()


def _symbols_in(values: Sequence[Any]) -> set[str]:
    names: set[str] = set()
    for value in leaves(values):
        if type(value) is SymInt:
            names |= symbols_of(value.form)
        elif type(value) is SymBool:
            names |= symbols_in(value.form)
    return names
