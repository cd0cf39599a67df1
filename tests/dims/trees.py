"""Random expression trees that can be read as Python integers, as SymInts and as z3 terms."""

import itertools
import operator

import z3

import symshape as ss

NAMES = ("a", "b", "c")
RANGES = [(0, None), (0, None), (1, None), (2, None), (None, None), (0, 9), (-4, 4), (None, -1), (1, 3)]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
_SHARED = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_SHARED |= dict(
    zip(COMPARISONS, [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge])
)


def _z3_floordiv(a, b):
    return z3.If(b > 0, a / b, (-a) / (-b))


PYTHON = _SHARED | {"//": operator.floordiv, "%": operator.mod, "min": min, "max": max}
SYMSHAPE = PYTHON | {"min": ss.sym_min, "max": ss.sym_max}
Z3 = _SHARED | {
    "//": _z3_floordiv,
    "%": lambda a, b: a - b * _z3_floordiv(a, b),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a > b, a, b),
}


def random_tree(rng, depth, linear=False):
    """Divisors are never zero. A `linear` tree multiplies and divides by constants only."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(NAMES) if rng.random() < 0.7 else rng.randint(-4, 9)
    op = rng.choice(["+", "+", "-", "*", "*", "//", "//", "%", "%", "min", "max"])
    left, right = random_tree(rng, depth - 1, linear), random_tree(rng, depth - 1, linear)
    if op in ("*", "//", "%") and (linear or rng.random() < 0.7):
        right = rng.choice([-6, -3, -2, -1, 2, 2, 3, 4, 4, 6, 8])
    elif op in ("//", "%"):
        right = rng.choice([("max", right, 1), ("min", right, -1), ("+", ("*", right, 2), 1)])
    return op, left, right


def random_claim(rng, linear=False):
    """Ranges, assumptions and a claim. Reusing parts makes claims that are often decidable."""
    ranges = {name: rng.choice(RANGES) for name in NAMES}
    parts = [random_tree(rng, 2, linear) for _ in range(2)] + list(NAMES[:2])

    def comparison():
        left = rng.choice(parts)
        if rng.random() < 0.6:
            left = (rng.choice(["//", "%", "*", "+"]), left, rng.choice([2, 3, 4, -2]))
        right = rng.choice([*parts, 0, 0, 1, rng.randint(-3, 9)])
        return rng.choice(COMPARISONS), left, right

    return ranges, [comparison() for _ in range(rng.choice([0, 1, 1, 2, 3]))], comparison()


def read(tree, operations, values, constant=int):
    if isinstance(tree, tuple):
        return operations[tree[0]](*(read(part, operations, values, constant) for part in tree[1:]))
    return values[tree] if isinstance(tree, str) else constant(tree)


def grid(ranges, span=(-7, -3, -2, -1, 0, 1, 2, 3, 4, 5, 8, 12)):
    axes = [
        [v for v in span if (low is None or v >= low) and (high is None or v <= high)]
        for low, high in ranges.values()
    ]
    return [dict(zip(ranges, point)) for point in itertools.product(*axes)]


def z3_finds(ranges, conditions, extra=lambda values: True):
    """Whether z3 finds a point. When it gives up, that counts as none found."""
    values = {name: z3.Int(name) for name in ranges}
    solver = z3.Solver()
    solver.set("rlimit", 300_000)
    for name, (low, high) in ranges.items():
        solver.add(
            True if low is None else values[name] >= low, True if high is None else values[name] <= high
        )
    solver.add(*(read(condition, Z3, values, z3.IntVal) for condition in conditions), extra(values))
    return solver.check() == z3.sat
