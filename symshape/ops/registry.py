"""Which operators exist, and the decorators that give them rules."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import attrs

from symshape.base import InputError, UnsupportedError, did_you_mean, shorten
from symshape.base.files import bundled_text
from symshape.ops import call_cache
from symshape.ops.derived import adapt
from symshape.ops.dispatcher import OperatorRule, OpOverload
from symshape.ops.mechanisms.flops import Formula
from symshape.ops.out_forms import OutForm, functional_form, out_forms
from symshape.ops.schema import Schema, parse_schema, pytorch_schemas
from symshape.ops.tags import Tag

Function = TypeVar("Function", bound=Callable[..., Any])

_rules: dict[str, tuple[OperatorRule, bool, bool]] = {}
"""By full name: the rule as it was written, with its `casts` and `sees_out`."""
_operators: dict[str, OpOverload] = {}


class Work(NamedTuple):
    """What an operator is declared to do."""

    tags: Tag
    flops: Formula | None


_work: dict[str, dict[str, Work]] = {}
"""By base name, then by full name."""


def rule(
    *names: str,
    tags: Tag = Tag.NONE,
    flops: Formula | None = None,
    casts: bool = False,
    sees_out: bool = False,
    pure: bool = True,
    mixes_devices: bool = False,
    any_layout: bool = False,
    composite: bool = False,
    rebinds: bool = False,
) -> Callable[[Function], Function]:
    """Make a function the rule of each named overload, such as `"add.Tensor"`; `aten::` is implied.

    It takes all the schema's arguments by position, changes none, and returns the result. Name the
    in-place and `out=` overloads too, and their rules are derived from it.

    tags: what kind of work it does. Only a composite may have none.
    flops: a formula from `mechanisms/flops.py`, which implies `Tag.CONTRACTS`.
    casts: the derived forms work elementwise, so they cast the result and refuse an expanded target.
    sees_out: it gets the `out=` tensors too, as where the result takes their dtype.
    pure: false if the answer depends on more than the arguments' metadata, such as a storage's size.
    composite: observers see the operators that it calls, as its children.
    rebinds: self leaves its storage for that of the result.
    """

    def register(function: Function) -> Function:
        work = declare(*names, tags=tags, flops=flops)
        written = OperatorRule(function, work.tags, composite, pure, mixes_devices, any_layout, rebinds)
        for full_name in map(_qualified, names):
            assert full_name not in _rules, f"{full_name} has two rules"
            _rules[full_name] = written, casts, sees_out
        return function

    return register


def composite(
    *names: str, tags: Tag = Tag.NONE, flops: Formula | None = None, mixes_devices: bool = False
) -> Callable[[Function], Function]:
    """A rule that PyTorch, too, writes in terms of other operators."""
    return rule(*names, tags=tags, flops=flops, mixes_devices=mixes_devices, composite=True)


def declare(*names: str, tags: Tag = Tag.NONE, flops: Formula | None = None) -> Work:
    """Say what work the overloads do, whether or not they have a rule."""
    work = Work(tags | Tag.CONTRACTS if flops else tags, flops)
    for name in map(_qualified, names):
        _work.setdefault(name.partition(".")[0], {})[name] = work
    work_of.cache_clear()
    return work


@lru_cache(maxsize=4096)
def work_of(name: str) -> Work | None:
    """An overload that is not declared, such as an `out=` form, is taken to work as its first sibling."""
    full_name = _qualified(name)
    siblings = _work.get(full_name.partition(".")[0], {})
    return siblings.get(full_name) or next(iter(siblings.values()), None)


def register_op(schema_or_name: str, *, pure: bool = False) -> Callable[[Function], Function]:
    """Give a rule to an operator of your own, or to one of PyTorch's that has none.

    Pass a schema such as `"mylib::twice(Tensor x) -> Tensor"`, or the name of a PyTorch overload. The
    function gets every argument by position. It may run more than once per call, to learn which
    guards it needs. `pure=True` promises that its answer may be remembered.
    """

    def register(function: Function) -> Function:
        name = _add_schema(schema_or_name) if "(" in schema_or_name else schema_or_name
        op = find_op(name)
        if op.name in _rules and Tag.CUSTOM not in op.tags and not _is_replaceable(op.name):
            raise InputError("operator-exists", f"{op.name} already has a built-in rule")
        op.rule = OperatorRule(function, Tag.CUSTOM, is_composite=True, is_pure=pure)
        _rules[op.name] = op.rule, False, False
        call_cache.cached_calls.clear()
        return function

    return register


def _is_replaceable(name: str) -> bool:
    _comment, *lines = bundled_text("ops", "replaceable_rules.txt").splitlines()
    return name in map(_qualified, " ".join(lines).split())


def _add_schema(text: str) -> str:
    schema = parse_schema(text)
    known = pytorch_schemas().setdefault(schema.base_name, {}).setdefault(schema.overload, schema.text)
    if parse_schema(known).arguments != schema.arguments:
        raise InputError("operator-exists", f"{schema.name} is already declared as {known}")
    return schema.name


def _qualified(name: str) -> str:
    return (name if "::" in name else f"aten::{name}").removesuffix(".default")


def overload_names(base_name: str) -> list[str]:
    """The full names of an operator's overloads, in PyTorch's order. Empty if there is no such operator."""
    return [f"{base_name}.{overload}".rstrip(".") for overload in pytorch_schemas().get(base_name, ())]


def find_op(name: str) -> OpOverload:
    """The overload with a name such as `aten::add.Tensor`. Its `rule` is `None` if it has none."""
    full_name = _qualified(name)
    if op := _operators.get(full_name):
        return op
    base_name, _, overload = full_name.partition(".")
    text = pytorch_schemas().get(base_name, {}).get(overload)
    if text is None:
        overloads = overload_names(base_name)
        help_text = (
            f"; it has {', '.join(overloads)}" if overloads else did_you_mean(base_name, pytorch_schemas())
        )
        raise UnsupportedError("unknown-operator", f"there is no operator {shorten(full_name)}{help_text}")
    schema = parse_schema(text)
    written, casts, sees_out = _rules.get(full_name, (None, False, False))
    if written and not written.rebinds:
        written = attrs.evolve(written, function=adapt(written.function, schema, casts, sees_out))
    if written is None and schema.outs and full_name in out_forms():
        written = derived_rule(schema, out_forms()[full_name])
    return _operators.setdefault(full_name, OpOverload(schema, written))


def functional_op(schema: Schema) -> OpOverload | None:
    """The overload with a rule whose results an `out=` overload writes."""
    names = [name for name in overload_names(schema.base_name) if name in _rules]
    found = functional_form(schema, [find_op(name).schema for name in names if name != schema.name])
    return None if found is None else find_op(found.name)


def derived_rule(schema: Schema, form: OutForm) -> OperatorRule:
    op = functional_op(schema)
    assert op and op.rule, f"{schema.name} has no functional form"
    return attrs.evolve(op.rule, function=form.derive(op.rule.function, op.schema, schema))


def supported_ops() -> Iterator[OpOverload]:
    """Every overload that has a rule, by name."""
    return map(find_op, sorted({*_rules, *out_forms()}))
