"""Ways to ask about values that may be plain or symbolic, for code that serves both."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

from symshape.base import InputError, did_you_mean
from symshape.dims import algebra
from symshape.dims.conditions import Condition, all_of, any_of, compare_with_zero, map_relations, symbols_in
from symshape.dims.env import ShapeEnv
from symshape.dims.expr import Atom, Expr, Kind, Poly, inner_first, symbols_of
from symshape.dims.printing import format_expr
from symshape.dims.symbolic import (
    Bool,
    DivisionByZeroError,
    Int,
    SymBool,
    SymInt,
    mixed_environments,
    sym_max,
    sym_min,
)


def known(condition: Bool) -> bool:
    """Whether it is proved. Adds no guard, so `False` says nothing: use it only for shortcuts."""
    return condition.env._proves(condition.form) if isinstance(condition, SymBool) else condition


def expect(condition: Bool) -> bool:
    """Assume it unless it is false, always or at the hints. Records a guard or a deferred check."""
    return condition.env._require(condition.form) if isinstance(condition, SymBool) else condition


def guard_if_true(condition: Bool) -> bool:
    """Whether it is proved or true at the hints, guarding only then.

    For choosing among cases that are each enough on their own, where the last is required.
    """
    if not isinstance(condition, SymBool):
        return condition
    return known(condition) or (condition.hint is True and expect(condition))


def _joined(conditions: Iterable[Bool], join: Callable[[list[Condition]], Condition], decisive: bool) -> Bool:
    symbolic = []
    for condition in conditions:
        if isinstance(condition, SymBool):
            symbolic.append(condition)
        elif bool(condition) is decisive:
            return decisive
    if not symbolic:
        return not decisive
    return symbolic[0]._with(join([SymBool.form_of(each, symbolic[0].env) for each in symbolic]))


def sym_all(conditions: Iterable[Bool]) -> Bool:
    """`all` as one question, which adds no guard until it is asked."""
    return _joined(conditions, all_of, decisive=False)


def sym_any(conditions: Iterable[Bool]) -> Bool:
    return _joined(conditions, any_of, decisive=True)


def sym_equal(a: Sequence[Int], b: Sequence[Int]) -> Bool:
    """Whether two shapes are equal, as one question."""
    if a is b or len(a) != len(b):
        return a is b
    undecided = []
    for x, y in zip(a, b):
        if x is not y and (same := x == y) is not True:
            undecided.append(same)
    return not undecided or sym_all(undecided)


def product(values: Iterable[Int]) -> Int:
    constant = 1
    symbolic: Int | None = None
    for value in values:
        if type(value) is not int and isinstance(value, SymInt):
            symbolic = value if symbolic is None else symbolic * value
        else:
            constant *= value
    return constant if symbolic is None else symbolic if constant == 1 else symbolic * constant


def env_of(values: Iterable[object]) -> ShapeEnv | None:
    """The one environment of the symbolic values, if there are any."""
    env = None
    for value in values:
        if type(value) is SymInt or type(value) is SymBool:
            if env is not None and value.env is not env:
                raise mixed_environments(f"using {value} here")
            env = value.env
    return env


def form_of(value: Int) -> Expr:
    """The bare expression: hashable, and equal only where the text is."""
    return value.form if isinstance(value, SymInt) else value


def hint_of(value: Int) -> int | None:
    return value.hint if isinstance(value, SymInt) else value


_OPERATIONS: dict[Kind, Callable[[Int, Int], Int]] = {
    "//": operator.floordiv,
    "%": operator.mod,
    "min": sym_min,
    "max": sym_max,
}


def _require_values(names: Iterable[str], values: Mapping[str, Int]) -> None:
    for name in sorted(name for name in names if name not in values):
        raise InputError("unknown-symbol", f"the symbol {name} is not declared{did_you_mean(name, values)}")


def instantiate(expr: Expr, values: Mapping[str, Int]) -> Int:
    """The value of an expression when each symbol stands for an `int` or a `SymInt`."""
    if not isinstance(expr, Poly):
        return expr
    _require_values(symbols_of(expr), values)
    results: dict[Atom, Int] = {}

    def add_up(part: Expr) -> Int:
        if not isinstance(part, Poly):
            return part
        terms = [product([k, *(results[atom] for atom in monomial)]) for monomial, k in part.terms.items()]
        return reduce(operator.add, terms)

    for atom in inner_first(expr):
        operands = [add_up(arg) for arg in atom.args]
        if atom.kind in ("//", "%") and type(operands[1]) is int and operands[1] == 0:
            raise DivisionByZeroError("division-by-zero", f"the divisor {format_expr(atom.args[1])} is zero")
        results[atom] = reduce(_OPERATIONS[atom.kind], operands) if operands else values[atom.name]
    return add_up(expr)


def instantiate_condition(condition: Condition, values: Mapping[str, Int]) -> Bool:
    """As `instantiate`, for a condition."""
    names = symbols_in(condition)
    _require_values(names, values)
    forms = {name: form_of(values[name]) for name in names}
    try:
        result = map_relations(
            condition, lambda each: compare_with_zero(each.op, algebra.substitute(each.expr, forms))
        )
    except ZeroDivisionError:
        raise DivisionByZeroError("division-by-zero", "a condition divides by zero") from None
    if isinstance(result, bool):
        return result
    env = env_of(values[name] for name in names)
    assert env is not None
    return SymBool(result, env)
