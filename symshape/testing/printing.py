"""How Hypothesis prints our values in a counterexample: as Python that can be pasted into `@example`."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from symshape.dims import ShapeEnv, SymInt, env_of
from symshape.generation.calls import source
from symshape.ops import Tensor
from symshape.program import Program, format_program
from symshape.tensor import Layout, TensorImpl

T = TypeVar("T")


def with_symbols(build: Callable[..., T], /, **symbols: Mapping[str, int | None]) -> T:
    """Call `build` with symbols of a new `ShapeEnv`. Each is given as the options of `ShapeEnv.symbol`."""
    env = ShapeEnv()
    return build(**{name: env.symbol(name, **options) for name, options in symbols.items()})


def _in_symbols(text: str, env: ShapeEnv | None) -> str:
    if env is None:
        return text
    declarations = []
    for name, symbol in env.symbols.items():
        options = dict(zip(("min", "max"), env.bounds(symbol)), hint=symbol.hint)
        stated = {key: value for key, value in options.items() if value != (0 if key == "min" else None)}
        declarations.append(f"{name}={stated}")
    text = re.sub(r"\b(min|max)\(", r"ss.sym_\1(", text)
    return f"with_symbols(lambda {', '.join(env.symbols)}: {text}, {', '.join(declarations)})"


def _tensor_text(tensor: Tensor) -> str:
    for holder in (tensor, tensor.impl):
        if wrapping := getattr(holder, "wrapping", None):
            inner, options = wrapping
            return f"wrapped({_tensor_text(Tensor.from_impl(inner))}, {options})"
    is_plain = type(tensor) is Tensor and type(tensor.impl) is TensorImpl and tensor.layout is Layout.strided
    if not is_plain:
        return repr(tensor)
    return _in_symbols(source(tensor), env_of((*tensor.shape, *tensor.stride(), tensor.storage_offset())))


def _program_text(program: Program) -> str:
    text = format_program(program)
    literal = repr(text) if "\\" in text or "'''" in text else f"'''\n{text.rstrip()}\n'''"
    return f"ss.parse_program({literal})"


def _print_with(kind: type, text_of: Callable[[Any], str]) -> None:
    def pretty(value: Any, printer: Any, cycle: bool) -> None:
        # IPython has the same hook, and should go on showing the short form.
        is_hypothesis = type(printer).__module__.startswith("hypothesis")
        printer.text(text_of(value) if is_hypothesis else repr(value))

    kind._repr_pretty_ = pretty  # type: ignore[attr-defined]


_print_with(Tensor, _tensor_text)
_print_with(SymInt, lambda value: _in_symbols(str(value), value.env))
_print_with(Program, _program_text)
