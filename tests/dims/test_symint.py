import contextlib
import functools
import math
import operator
import pickle
import random

import pytest
import sympy

import symshape as ss
from symshape.dims import evaluate, form_of, format_expr, parse_expr
from tests.dims.trees import NAMES, PYTHON, SYMSHAPE, grid, random_tree, read, z3_finds

UNBOUNDED = dict.fromkeys(NAMES, (None, None))


def value_at(value, **point):
    return evaluate(form_of(value), point)


def symbolic(tree):
    env = ss.ShapeEnv()
    return read(tree, SYMSHAPE, {name: env.symbol(name, min=None) for name in NAMES})


def test_arithmetic_and_its_text_agree_with_python():
    rng = random.Random(0)
    points = grid(UNBOUNDED)
    for _ in range(1200):
        tree = random_tree(rng, 4)
        value = symbolic(tree)
        assert parse_expr(str(value)) == form_of(value), tree
        text = compile(str(value), "<expression>", "eval")
        for point in rng.choices(points, k=12):
            assert value_at(value, **point) == eval(text, dict(point)) == read(tree, PYTHON, point), tree


def as_tree(expr):
    """A normal form, written out again as a tree."""
    if isinstance(expr, int):
        return expr
    terms = []
    for monomial, coefficient in expr.terms.items():
        factors = [atom.name or fold(atom.kind, map(as_tree, atom.args)) for atom in monomial]
        terms.append(fold("*", [coefficient, *factors]))
    return fold("+", terms)


def fold(op, parts):
    return functools.reduce(lambda left, right: (op, left, right), parts)


def test_z3_finds_no_point_where_a_rewrite_differs():
    rng = random.Random(1)
    for _ in range(200):
        tree = random_tree(rng, 3, linear=rng.random() < 0.7)
        assert not z3_finds(UNBOUNDED, [("!=", tree, as_tree(form_of(symbolic(tree))))]), tree


def test_sympy_form_has_the_same_values():
    rng = random.Random(2)
    for _ in range(100):
        tree = random_tree(rng, 3)
        if isinstance(value := symbolic(tree), ss.SymInt):
            point = {name: rng.randint(-9, 9) for name in NAMES}
            replaced = value.expr.xreplace(
                {each: sympy.Integer(point[each.name]) for each in value.expr.free_symbols}
            )
            assert replaced == read(tree, PYTHON, point), tree


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: (10 * (a % 3)) % 14,
        lambda a, b: ((a % 3) * b) % 6,
        lambda a, b: ((2 * a + 4) * (b // 5)) % 6,
        lambda a, b: (a // 2) // -3,
        lambda a, b: (-a - 2) % 8,
        lambda a, b: round(a, -1) + round(7 * a, -2) + round(b) + round(b, 2),
        lambda a, b: abs(a - b) + ~a + (a << 2) + (b >> 1) + a**2,
        lambda a, b: divmod(a, 4)[0] - divmod(7, 2 * b + 1)[1],
        lambda a, b: math.floor(a) + math.ceil(b) + math.trunc(a),
    ],
)
def test_known_traps(formula):
    env = ss.ShapeEnv()
    value = formula(env.symbol("a", min=None), env.symbol("b", min=None))
    for a in range(-40, 41):
        for b in (-6, 0, 2, 5):
            assert value_at(value, a=a, b=b) == formula(a, b)
    assert env.guards == env.checks == []


def test_cancelling_gives_a_plain_int():
    B = ss.ShapeEnv().symbol("B", min=1)
    assert [type(each) for each in (B - B + 4, B * 0, 6 * B // B, (4 * B) % 2)] == [int] * 4


@pytest.mark.parametrize("name", ["S", "N", "E", "I", "Q", "O", "beta", "größe"])
def test_any_identifier_is_a_plain_symbol(name):
    value = ss.ShapeEnv().symbol(name)
    assert (2 * value).expr == 2 * value.expr and value.expr.is_Symbol and value.expr.name == name
    assert format_expr(parse_expr(f"{name} + {name}")) == f"2*{name}"


@pytest.mark.parametrize(
    "compare", [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
)
@pytest.mark.parametrize("other", [2.0, 2.5, -0.5, math.inf, math.nan])
def test_comparisons_with_floats(compare, other):
    for hint in range(-2, 5):
        assert bool(compare(ss.ShapeEnv().symbol("n", min=None, hint=hint), other)) == compare(hint, other)


def test_a_float_is_opaque_until_its_value_is_asked_for():
    env = ss.ShapeEnv()
    scale = 1 / env.symbol("D", min=1, hint=4) ** 0.5
    assert isinstance(scale, ss.SymFloat) and env.guards == []
    assert float(scale) == 0.5
    assert list(map(str, env.guards)) == ["D == 4"]


def test_dividing_by_a_symbol_requires_it_not_to_be_zero():
    env = ss.ShapeEnv()
    n, zero = env.symbol("n"), env.symbol("zero", hint=0)
    assert (5 * n) // n == 5
    assert list(map(str, env.checks)) == ["n != 0"]
    with pytest.raises(ZeroDivisionError):
        5 // zero


def test_symbols_are_not_hashable():
    with pytest.raises(TypeError):
        _ = ss.ShapeEnv().symbol("B", hint=1) in {1, 2}


def test_deep_and_wide_expressions_overflow_no_stack():
    env = ss.ShapeEnv()
    value, expected = env.symbol("H", min=1, hint=9), 9
    for _ in range(2000):
        value, expected = (5 * value + 1) // 3 % 1001, (5 * expected + 1) // 3 % 1001
    assert value.hint == expected
    assert str(value).count("H") == 1
    assert env.prove(value >= 0)
    widest = functools.reduce(ss.sym_max, [env.symbol(f"s{i}", hint=i) for i in range(100)])
    assert widest.hint == 99


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("9**9**9", "limit"),
        ("(a+b+c+d+e+f+g)**60", "limit"),
        ("((9**200)**200)**200", "limit"),
        ("-" * 5000 + "a", "limit"),
        ("(" * 500 + "a" + ")" * 500, "bad-expression"),
        ("__import__('os').system('true')", "bad-expression"),
        ("a / 2", "bad-expression"),
        ("a ** b", "bad-expression"),
        ("1.5", "bad-expression"),
        ("a\0", "bad-expression"),
        ("", "bad-expression"),
        ("a // (b - b)", "division-by-zero"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused(text, code):
    with pytest.raises(ss.InputError) as caught:
        parse_expr(text)
    assert caught.value.code == code


def test_fuzzed_text_is_read_or_refused():
    rng = random.Random(3)
    pieces = [
        *"ab()+-*%,.0129 <=_'\\[]",
        "//",
        "**",
        "min(",
        "max(",
        "not ",
        " if ",
        "lambda",
        "é",
        "\n",
        "1e9",
    ]
    read_count = 0
    for _ in range(4000):
        with contextlib.suppress(ss.InputError):
            expr = parse_expr("".join(rng.choices(pieces, k=rng.randint(1, 7))))
            assert parse_expr(format_expr(expr)) == expr
            read_count += 1
    assert read_count > 100


@pytest.mark.parametrize("rounded", [math.floor, math.ceil])
def test_rounding_a_quotient_stays_symbolic_as_far_as_floats_are_exact(rounded):
    env = ss.ShapeEnv()
    result = rounded((env.symbol("n", min=None, hint=8) + 1) / 3)
    for n in (*range(-7, 8), 2**53 - 2, 2**53 + 4, 2**60):
        if all(guard.holds({"n": n}) for guard in env.guards):
            assert eval(str(result), {"n": n}) == rounded((n + 1) / 3)
        else:
            assert n > 2**53
    assert rounded(ss.ShapeEnv().symbol("n", hint=2**60 + 1) / 3) == rounded((2**60 + 1) / 3)


def test_formatting_adds_no_guard():
    env = ss.ShapeEnv()
    B = env.symbol("B", hint=8)
    assert (f"{B:>3} {B:,} {(B + 1) / 1e6:.2f}", env.guards) == ("  B B (B + 1) / 1000000.0", [])


def test_a_symbolic_tensor_pickles_with_what_its_environment_knows():
    env = ss.ShapeEnv()
    B = env.symbol("B", min=1, hint=8)
    x, size = pickle.loads(pickle.dumps((ss.empty(B).view(-1, 4), B)))
    assert size.env is not env and list(map(str, size.env.guards)) == ["B % 4 == 0"]
    assert size.env.prove(x.t().relu().numel() == size) is True
