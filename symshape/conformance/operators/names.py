"""Choose operators by name, wildcard or set."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from symshape.base import InputError, did_you_mean, shorten
from symshape.ops import OpOverload, find_op, overload_names, supported_ops


def core_aten() -> list[OpOverload]:
    """The overloads that PyTorch 2.13 tags as `core`."""
    names = Path(__file__).with_name("core_aten.txt").read_text(encoding="utf-8").split()
    return list(map(find_op, sorted(names)))


def select_operators(patterns: Iterable[str]) -> list[OpOverload]:
    return list(dict.fromkeys(op for pattern in patterns for op in operators_named(pattern)))


def operators_named(pattern: str) -> list[OpOverload]:
    """A name without an overload stands for the default one, or for all if there is no default."""
    if pattern.lower().replace("_", "-") in ("core", "core-aten"):
        return core_aten()
    known = {op.name: op for op in supported_ops()}
    if pattern in ("all", "*"):
        return list(known.values())
    name = pattern.removeprefix("torch.ops.")
    namespace, _, rest = name.partition(".")
    if "::" not in name:
        has_namespace = rest and any(each.startswith(f"{namespace}::") for each in known)
        name = f"{namespace}::{rest}" if has_namespace else f"aten::{name}"
    found = [
        op
        for op in known.values()
        if fnmatchcase(op.name, name)
        or fnmatchcase(f"{op.base_name}.{op.schema.overload or 'default'}", name)
    ] or [op for op in known.values() if op.base_name == name]
    if found:
        return found
    if overloads := overload_names(name.partition(".")[0]):
        with_rules = ", ".join(each for each in overloads if each in known) or "none of its overloads"
        problem = "has no rule" if name in overloads else "names no overload with a rule"
        raise InputError("no-rule", f"{shorten(name)} {problem}; there is one for {with_rules}")
    message = f"{shorten(pattern)!r} names no operator{did_you_mean(name, known)}"
    raise InputError("unknown-operator", f"{message}; give a name, a wildcard, core or all")
