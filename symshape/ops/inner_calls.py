"""Tell observers of the calls that PyTorch makes inside an operator. `ops/kernels` declares them.

A declaration runs after the rule, on copies of the tensors and with its assumptions taken back, so it
changes no answer and adds no guard. What it called is kept as a script, and played for each such call.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from symshape.devices import CPU
from symshape.dims import ShapeEnv
from symshape.dims.hypothetical import run_hypothetically, settled_knowledge
from symshape.ops import hooks
from symshape.ops.call_cache import describe
from symshape.ops.inner_scripts import ESTIMATED, Script, play, write_script
from symshape.ops.out_forms import out_forms
from symshape.ops.results import tensors_in
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import TensorMeta

if TYPE_CHECKING:
    from symshape.ops.dispatcher import OpOverload

_MAX_SCRIPTS = 1 << 12


class Declaration(NamedTuple):
    function: Callable[..., Any] | None
    """None if there are no inner calls but the parts that a composite's rule calls."""
    any_device: bool
    unless: Callable[..., bool] | None = None
    """Tells from the arguments where a composite's parts are not those of PyTorch."""
    left_to_rule: Callable[..., bool] | None = None


declarations: dict[str, Declaration] = {}
"""By the overload's full name."""
_scripts: dict[tuple[Any, ...], Script] = {}
saver: ContextVar[str | None] = ContextVar("saver", default=None)
"""The operator, such as `aten::silu_`, whose calls are known to save tensors for a backward."""


@contextmanager
def saved_by(name: str | None) -> Iterator[None]:
    token = saver.set(name)
    try:
        yield
    finally:
        saver.reset(token)


@cache
def all_declarations() -> dict[str, Declaration]:
    """A program that is never watched does not even import them."""
    importlib.import_module("symshape.ops.kernels")
    return declarations


def run_with_inner_calls(op: OpOverload, bound: Sequence[Any], run: Callable[..., Any], *args: Any) -> Any:
    """`run(*args)` gives the result. Where the inner calls are not known, observers are told so."""
    # A derived `out=` overload is declared only for a kernel's call, which comes without `args`.
    if args and op.name in out_forms():
        hooks.note_estimate()
    key: list[Any] = [op, saver.get()]
    tensors: list[Tensor] = []
    is_plain = describe(bound, key, tensors)
    if not is_plain:
        tensors = tensors_in(bound)
    declaration = all_declarations().get(op.name)
    if declaration is None or op.tags is Tag.CUSTOM or not _applies(declaration, tensors, is_plain):
        hooks.note_estimate()
        return run(*args)
    if declaration.function is None or (declaration.left_to_rule and declaration.left_to_rule(*bound)):
        if declaration.unless and declaration.unless(*bound):
            hooks.note_estimate()
        return run(*args)
    before = [tensor.impl.meta for tensor in tensors]
    result = hooks.call_unwatched(run, *args)
    results: list[Tensor] = []
    is_plain &= describe([result], key, results)
    if not _applies(declaration, results, is_plain):
        hooks.note_estimate()
        return result
    env = next((meta.env for meta in (*before, *(each.impl.meta for each in results)) if meta.env), None)
    env = env or next((part for part in key if isinstance(part, ShapeEnv)), None)
    # Which argument a result is, or is a view of, is not part of its metadata.
    key += [_source_of(each, tensors) for each in results]
    key.append(env and settled_knowledge(env))
    script = _scripts.get(tuple(key))
    if script is None:
        script = _script(declaration.function, bound, before, result, env)
        if is_plain:
            if len(_scripts) >= _MAX_SCRIPTS:
                _scripts.clear()
            _scripts[tuple(key)] = script
    play(script, tensors + (results if is_plain else tensors_in([result])))
    return result


def _applies(declaration: Declaration, tensors: list[Tensor], is_plain: bool) -> bool:
    """Reading a subclass's sizes could run its overrides."""
    if not is_plain and not describe(tensors, [], []):
        return False
    return declaration.any_device or all(tensor.impl.meta.device == CPU for tensor in tensors)


def _source_of(result: Tensor, tensors: list[Tensor]) -> int | None:
    storage = result.impl.storage
    return next((index for index, each in enumerate(tensors) if each.impl.storage is storage), None)


def _script(
    function: Callable[..., Any],
    bound: Sequence[Any],
    before: list[TensorMeta],
    result: Any,
    env: ShapeEnv | None,
) -> Script:
    def write() -> Script:
        try:
            return write_script(function, bound, before, result)
        except Exception:  # Usually not modelled or not decidable. Watching must never make a call fail.
            return ESTIMATED

    script, used_hints = (write(), False) if env is None else run_hypothetically(env, write)
    return script._replace(is_estimate=True) if used_hints else script
