"""Show that linear constraints have no integer solution.

Equalities are eliminated exactly. Inequalities go by Fourier-Motzkin elimination, rounding each
derived row to integers, which is sound but may miss a contradiction.
"""

import math
from collections import Counter
from typing import TypeAlias

import attrs

Row: TypeAlias = dict[int, int]
"""Coefficients by variable number, with the constant under `CONSTANT`."""
CONSTANT = 0
_MAX_ROWS = 300


class _Infeasible(Exception):
    pass


@attrs.define(eq=False, repr=False)
class Budget:
    """How many more rows may be looked at."""

    rows: int


def is_infeasible(zero: list[Row], nonnegative: list[Row], budget: Budget) -> bool:
    try:
        rows = _tightened(_without_equalities(zero, nonnegative))
        while 0 < len(rows) <= min(_MAX_ROWS, budget.rows):
            budget.rows -= len(rows)
            rows = _tightened(_without_one_variable(rows))
    except _Infeasible:
        return True
    budget.rows -= len(rows)
    return False


def _combine(a: Row, j: int, b: Row, k: int) -> Row:
    row = {variable: j * coefficient for variable, coefficient in a.items()}
    for variable, coefficient in b.items():
        row[variable] = row.get(variable, 0) + k * coefficient
    return {variable: coefficient for variable, coefficient in row.items() if coefficient}


def _content(row: Row) -> int:
    return math.gcd(*[coefficient for variable, coefficient in row.items() if variable != CONSTANT])


def _without_equalities(zero: list[Row], nonnegative: list[Row]) -> list[Row]:
    zero = list(zero)
    while zero:
        row = zero.pop()
        content, constant = _content(row), row.get(CONSTANT, 0)
        if constant % content if content else constant:
            raise _Infeasible
        if not content:
            continue
        row = {variable: coefficient // content for variable, coefficient in row.items()}
        pivot = min((variable for variable in row if variable != CONSTANT), key=lambda v: abs(row[v]))
        if abs(row[pivot]) == 1:
            change = _combine(row, row[pivot], {}, 0)
        else:
            # As in Euclid's algorithm: shifting the pivot shrinks the row's other coefficients.
            change = {variable: k // row[pivot] for variable, k in row.items() if variable != pivot}
            zero.append(row)
        zero, nonnegative = (
            [_combine(each, 1, change, -each[pivot]) if pivot in each else each for each in rows]
            for rows in (zero, nonnegative)
        )
    return nonnegative


def _tightened(rows: list[Row]) -> list[Row]:
    """Rows divided by their content, keeping the strongest of those that differ only in the constant."""
    strongest: dict[tuple[tuple[int, int], ...], int] = {}
    for row in rows:
        content, constant = _content(row), row.get(CONSTANT, 0)
        if content:
            key = tuple(sorted((v, k // content) for v, k in row.items() if v != CONSTANT))
            strongest[key] = min(constant // content, strongest.get(key, constant // content))
        elif constant < 0:
            raise _Infeasible
    return [{**dict(key), CONSTANT: constant} for key, constant in strongest.items()]


def _without_one_variable(rows: list[Row]) -> list[Row]:
    """Eliminate the variable that makes the fewest new rows. Past the budget, drop its rows instead."""
    signs = Counter((variable, k > 0) for row in rows for variable, k in row.items() if variable != CONSTANT)
    pivot = min((variable for variable, _ in signs), key=lambda v: signs[v, True] * signs[v, False])
    kept = [row for row in rows if pivot not in row]
    if signs[pivot, True] * signs[pivot, False] > _MAX_ROWS:
        return kept
    lower = [row for row in rows if row.get(pivot, 0) > 0]
    upper = [row for row in rows if row.get(pivot, 0) < 0]
    return kept + [_combine(low, -high[pivot], high, low[pivot]) for low in lower for high in upper]
