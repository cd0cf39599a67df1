"""A run's findings for each value of a program, as an annotated program or as JSON."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from symshape.base import collector_paused, printable
from symshape.dims import Guard, Int, format_expr
from symshape.ops import Tensor
from symshape.program.interpreter import Step, run_program
from symshape.program.ir import Assign, Function, FunctionCall, Parameter, Program
from symshape.program.printing import Printer
from symshape.program.tensors import describe, reported_geometry, type_of
from symshape.program.types import TensorType

_MAX_ALTERNATIVES = 4


class Inference:
    """Runs the program, and notes each value as it is made, since a later write may change it."""

    def __init__(
        self,
        program: Program,
        bindings: Mapping[str, int],
        *,
        entry: str | None = None,
        as_json: bool = False,
    ) -> None:
        self._program = program
        self._bindings = bindings
        self._entry = program.entry(entry)
        self._functions = {function.name: function for function in program.functions}
        self._comments: defaultdict[int, dict[str, None]] = defaultdict(dict)
        self._values: list[dict[str, Any]] = []
        self._as_json = as_json
        with collector_paused():
            self.run = run_program(
                program, bindings, entry=entry, on_input=self._note_input, on_step=self._note_step
            )
        self._comment(self._entry, self.run.result)

    def _note_input(self, parameter: Parameter, value: Any) -> None:
        if self._as_json:
            self._record(self._entry, parameter.name, parameter, None, value)
        elif isinstance(value, Tensor) and (value.impl.policy.python or value.impl.policy.custom):
            comment = f"{describe(value)}, {value.symbolic_status().value} symbolic"
            self._comments[id(parameter)][comment] = None
        elif not isinstance(parameter.type, TensorType) or type_of(value).sizes != parameter.type.sizes:
            self._comment(parameter, value)

    def _note_step(self, step: Step) -> None:
        statement = step.statement
        if self._as_json:
            values = step.result if isinstance(statement.target, tuple) else [step.result]
            for name, value in zip(statement.names or [None], values):
                self._record(step.function, name, statement, step.op.name if step.op else None, value)
            return
        self._comment(statement, step.result)
        if isinstance(statement.value, FunctionCall):
            callee = self._functions[statement.value.function]
            for subject, value in [*zip(callee.parameters, step.args), (callee, step.result)]:
                self._comment(subject, value)

    def _comment(self, subject: object, value: Any) -> None:
        seen = self._comments[id(subject)]
        if value is not None and len(seen) <= _MAX_ALTERNATIVES:
            seen[describe(value)] = None

    def _record(
        self, function: Function, name: str | None, subject: Assign | Parameter, op: str | None, value: Any
    ) -> None:
        line = subject.where and subject.where.line
        self._values.append(
            {"function": function.name, "name": name, "line": line, "operator": op, "value": _encode(value)}
        )

    def text(self) -> str:
        """The program with each value's metadata as a comment, then what the answer relies on."""
        printer = Printer(self._program, comment=self._comment_on, bindings=self._bindings)
        env, lines = self.run.env, [""]
        for name, (low, high) in self._new_symbols().items():
            limits = [
                f"{word} {limit}"
                for word, limit in (("at least", low), ("at most", high))
                if limit is not None
            ]
            lines.append(f"# {name} depends on data: {' and '.join(limits) or 'any integer'}")
        for title, conditions in (("guards", env.guards), ("checks", env.checks)):
            lines.append(f"# {title}:" if conditions else f"# {title}: none")
            lines += [printable(f"#   {each}    from {each.origin}") for each in conditions]
        return printer.text() + "\n" + "\n".join(lines) + "\n"

    def _comment_on(self, subject: object) -> str:
        texts = list(self._comments.get(id(subject), ()))
        return " | ".join(texts[:_MAX_ALTERNATIVES] + ["..."] * (len(texts) > _MAX_ALTERNATIVES))

    def _new_symbols(self) -> dict[str, tuple[int | None, int | None]]:
        env = self.run.env
        return {
            name: env.bounds(value) for name, value in env.symbols.items() if name not in self.run.symbols
        }

    def json(self) -> dict[str, Any]:
        env = self.run.env
        return {
            "symbols": {
                name: dict(zip(("min", "max"), env.bounds(value)), hint=value.hint)
                for name, value in env.symbols.items()
            },
            "bindings": dict(self._bindings),
            "values": self._values,
            "result": _encode(self.run.result),
            "guards": [_encode_guard(guard) for guard in env.guards],
            "checks": [_encode_guard(check) for check in env.checks],
        }


def _encode_guard(guard: Guard) -> dict[str, Any]:
    return {"condition": str(guard), "operator": guard.operator, "where": guard.where and str(guard.where)}


def _encode_size(size: Int) -> int | str:
    return size if isinstance(size, int) else format_expr(size.form)


def _encode(value: Any) -> Any:
    if isinstance(value, Tensor):
        sizes, strides, offset = reported_geometry(value)
        return {
            "dtype": value.dtype.name,
            "sizes": [_encode_size(size) for size in sizes],
            "strides": [_encode_size(stride) for stride in strides],
            "offset": _encode_size(offset),
            "device": str(value.device),
            "status": value.symbolic_status().value,
        }
    if type(value) is tuple:
        return [_encode(field) for field in value]
    is_plain = (
        value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))
    )
    return value if is_plain else describe(value)
