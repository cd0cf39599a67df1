"""One operator call, from its arguments to its result.

The order is: bind to the schema, tell the hooks, offer the call to subclasses, run the rule. A call
that was seen before skips to its result, unless that would skip a hook or an override.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import attrs

from symshape.base import RejectedError, SymshapeError, UnsupportedError
from symshape.devices import CPU
from symshape.dims import (
    ShapeEnv,
    SymBool,
    SymInt,
    is_speculating,
    knowledge,
    mixed_environments,
    run_pruning_guards,
)
from symshape.ops import call_cache, hooks
from symshape.ops.binding import Binder
from symshape.ops.call_cache import cached_calls, describe
from symshape.ops.results import results_agree, tensors_in
from symshape.ops.schema import Schema
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import CONCRETE, SizesStridesPolicy, strided


@attrs.define(eq=False, repr=False)
class OperatorRule:
    function: Callable[..., Any]
    tags: Tag
    is_composite: bool = False
    """Whether observers see the operators that it calls."""
    is_pure: bool = True
    """Whether its result depends on nothing but its arguments' metadata, so that it may be remembered."""
    mixes_devices: bool = False
    accepts_any_layout: bool = False
    rebinds: bool = False
    """Whether the argument that it writes takes the storage of its result."""


_NOTHING = (None, None, None)
_WITHOUT_SYMBOLS = frozenset({int, bool, float, str, type(None)})
_impure_calls = 0
"""Counted so that a rule is not remembered if anything that it called could not be."""


def forbid_caching() -> None:
    """Say that the answer of the rule that is running depends on more than its arguments."""
    global _impure_calls
    _impure_calls += 1


class OpOverload:
    """One overload of an operator, such as `aten.add.Tensor`."""

    def __init__(self, schema: Schema, rule: OperatorRule | None) -> None:
        self.schema = schema
        self.rule = rule
        self.name = schema.name
        self.base_name = schema.base_name
        self.binder = Binder(schema, any_may_be_undefined=Tag.OPAQUE in self.tags or schema.is_backward)
        written = [index for index, argument in enumerate(schema.arguments) if argument.is_written]
        self._targets = written[-len(schema.returns) :] if schema.outs else written[: len(schema.returns)]
        self._returns_written = bool(schema.returns) and all(each.is_written for each in schema.returns)

    @property
    def tags(self) -> Tag:
        return Tag.NONE if self.rule is None else self.rule.tags

    def __repr__(self) -> str:
        return f"{self.base_name.replace('::', '.')}.{self.schema.overload or 'default'}"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        parts: list[Any] = [self, len(args)]
        tensors: list[Tensor] = []
        if not describe(args, parts, tensors) or (kwargs and not describe(kwargs.items(), parts, tensors)):
            return self._dispatch(args, kwargs, None, tensors)
        key = tuple(parts)
        cached, env, known_then = cached_calls.get(key, _NOTHING)
        if cached is None or (env is not None and knowledge(env) is not known_then):
            return self._dispatch(args, kwargs, key, tensors)
        if not hooks.active or not hooks.are_in_force():
            return cached(tensors)
        is_composite = self.rule is None or self.rule.is_composite
        return self._dispatch(args, kwargs, key, tensors, None if is_composite else cached)

    def redispatch(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the rule without offering the call to subclasses, or telling observers, again."""
        return self._run_rule(self.binder.bind(args, kwargs), None, [])

    def split_arguments(self, bound: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Arguments in schema order, as the positional and keyword arguments of a call."""
        pairs = list(zip(self.schema.arguments, bound))
        args = tuple(value for argument, value in pairs if not argument.keyword_only)
        return args, {argument.name: value for argument, value in pairs if argument.keyword_only}

    def _dispatch(
        self,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        key: call_cache.Key | None,
        tensors: list[Tensor],
        cached: call_cache.CachedResult | None = None,
    ) -> Any:
        try:
            bound = self.binder.bind(args, kwargs)
            subclasses = _intercepting_subclasses(bound) if key is None else None
            if not hooks.active or not hooks.are_in_force():
                return self._offer(subclasses, bound) if subclasses else self._run_rule(bound, key, tensors)
            observed = self.binder.as_observed(bound, args, kwargs) if key is None else bound
            if subclasses:
                return hooks.call_watched(self, observed, self._offer, subclasses, bound)
            answer = (cached, tensors) if cached else (self._run_rule, bound, key, tensors)
            return hooks.call_watched(self, observed, _inner_calls_runner(), self, bound, *answer)
        except SymshapeError as error:
            _blame(error, self.name)
            raise

    def _offer(self, subclasses: list[type[Tensor]], bound: tuple[Any, ...]) -> Any:
        args, kwargs = self.split_arguments(bound)
        with hooks.scope("PythonSubclass", is_subclass=True):
            for subclass in subclasses:
                result = subclass.__torch_dispatch__(self, tuple(subclasses), args, kwargs)
                if result is not NotImplemented:
                    return result
        names = ", ".join(subclass.__name__ for subclass in subclasses)
        raise UnsupportedError("not-intercepted", f"__torch_dispatch__ of {names} returned NotImplemented")

    def _run_rule(self, bound: tuple[Any, ...], key: call_cache.Key | None, tensors: list[Tensor]) -> Any:
        rule = self.rule
        if rule is None:
            raise UnsupportedError("no-rule", "it has no rule; add one with register_op", operator=self.name)
        if key is None:
            tensors = tensors_in(bound)
        _check_placement(rule, tensors)
        env = _environment(bound, None)
        impure_before, known_before = _impure_calls, env and knowledge(env)
        if env is None and not hooks.active:
            result = rule.function(*bound)
        else:
            result = _evaluate(rule, bound, tensors, env, self.name)
        if not rule.is_pure:
            forbid_caching()
        if rule.rebinds:
            bound[0].impl.storage = result.impl.storage
            result.impl.storage.grow_to_hold(result.impl.meta)
        if self._returns_written:
            result, changed = self._write_back(bound, result)
            if changed:
                return result
        settled = env is None or (knowledge(env) is known_before and not is_speculating(env))
        if key is not None and settled and _impure_calls == impure_before:
            call_cache.remember(key, result, tensors, env)
        return result

    def _write_back(self, bound: tuple[Any, ...], result: Any) -> tuple[Any, bool]:
        """Rules change nothing: they return what a written argument becomes, and it is stored here."""
        targets = [bound[index] for index in self._targets]
        changed = False
        for target, new in zip(tensors_in(targets), tensors_in(result)):
            meta = new.impl.meta
            if meta is not target.impl.meta:
                target.impl.sym_set_sizes_and_strides(meta.sizes, meta.strides, meta.offset)
                target.impl.storage.grow_to_hold(meta)
                changed = True
        return (targets[0] if len(targets) == 1 else tuple(targets)), changed


@cache
def _inner_calls_runner() -> Callable[..., Any]:
    """A program that is never watched does not import it."""
    from symshape.ops.inner_calls import run_with_inner_calls

    return run_with_inner_calls


def _evaluate(
    rule: OperatorRule, bound: tuple[Any, ...], tensors: list[Tensor], env: ShapeEnv | None, name: str
) -> Any:
    def run_unwatched() -> Any:
        return hooks.call_unwatched(rule.function, *bound)

    def run() -> Any:
        return rule.function(*bound) if rule.is_composite or not hooks.active else run_unwatched()

    if env is None:
        return run()
    return run_pruning_guards(
        env, name, run, run_unwatched, lambda a, b, guessed: results_agree(a, b, tensors, guessed)
    )


def _blame(error: SymshapeError, operator: str) -> None:
    """Name the operator that the user called, and keep the innermost part of it that failed."""
    if error.operator != operator:
        error.part = error.part or error.operator
    error.operator = operator


def _intercepting_subclasses(bound: tuple[Any, ...]) -> list[type[Tensor]]:
    """From left to right, but a subclass before its base, as in PyTorch."""
    ordered: list[type[Tensor]] = []
    for kind in dict.fromkeys(type(tensor) for tensor in tensors_in(bound)):
        if kind.intercepts_operators():
            bases = (index for index, earlier in enumerate(ordered) if issubclass(kind, earlier))
            ordered.insert(next(bases, len(ordered)), kind)
    return ordered


def _check_placement(rule: OperatorRule, tensors: list[Tensor]) -> None:
    common = None
    for tensor in tensors:
        meta = tensor.impl.meta
        if meta.layout is not strided and not rule.accepts_any_layout:
            raise UnsupportedError("no-rule", f"its rule is for strided tensors, not {meta.layout} ones")
        if meta.device == common or rule.mixes_devices or (not meta.sizes and meta.device == CPU):
            continue
        if common is not None:
            raise RejectedError(
                "device", f"all tensors must be on one device, got {common} and {meta.device}"
            )
        common = meta.device


def _environment(values: Sequence[Any], found: ShapeEnv | None) -> ShapeEnv | None:
    """The one environment of the values, which must be `found` if that is given."""
    for value in values:
        kind = type(value)
        if kind in _WITHOUT_SYMBOLS:
            continue
        if kind is tuple or kind is list:
            env = _environment(value, found)
        elif kind is Tensor or isinstance(value, Tensor):
            impl = value.impl
            env = impl.meta.env or (None if impl.policy is CONCRETE else _reported_environment(value))
        else:
            env = value.env if kind is SymInt or kind is SymBool else None
        if env is not None and env is not found:
            if found is not None:
                raise mixed_environments("this call")
            found = env
    return found


def _reported_environment(tensor: Tensor) -> ShapeEnv | None:
    """The environment of symbols that only overrides report."""
    if tensor.impl.policy.effective is SizesStridesPolicy.DEFAULT:
        return None
    # An override that fails will fail again in the rule, if the rule needs it.
    with suppress(Exception):
        return _environment((tensor.shape, tensor.stride(), tensor.storage_offset()), None)
    return None
