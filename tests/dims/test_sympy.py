import math
import pickle
import random

import pytest
import sympy

import profiler
import symshape as ss
from symshape.dims import form_of, from_sympy
from symshape.program import parse_program
from tests.dims.trees import NAMES, PYTHON, SYMSHAPE, random_tree, read


@pytest.fixture
def env():
    return ss.ShapeEnv()


@pytest.fixture
def B(env):
    return env.symbol("B", min=1, hint=8)


@pytest.fixture
def S(env):
    return env.symbol("S", hint=5)


def test_an_expression_comes_back_as_it_left_and_lambdifies_to_its_value():
    rng = random.Random(4)
    for _ in range(100):
        env, tree = ss.ShapeEnv(), random_tree(rng, 3)
        symbols = {name: env.symbol(name, min=None) for name in NAMES}
        if isinstance(value := read(tree, SYMSHAPE, symbols), ss.SymInt):
            back = from_sympy(value.expr)
            assert back.env is env and form_of(back) is form_of(value), tree
            point = {name: rng.randint(-9, 9) for name in NAMES}
            function = sympy.lambdify([each.expr for each in symbols.values()], value.expr, "math")
            assert function(*point.values()) == value.subs(point) == read(tree, PYTHON, point), tree


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (lambda b, s: sympy.floor((b + 1) / 2), "(B + 1)//2"),
        (lambda b, s: sympy.ceiling(s / b), "-((-S)//B)"),
        (lambda b, s: sympy.Mod(s, 4) + b**2, "B**2 + S % 4"),
        (lambda b, s: sympy.Max(b, s, 3), "max(B, S, 3)"),
        (lambda b, s: sympy.Min(b, 7), "min(B, 7)"),
        (lambda b, s: sympy.Abs(b - s), "max(B - S, S - B)"),
        (lambda b, s: sympy.factor(b * s + b), "B*S + B"),
        (lambda b, s: sympy.Eq(b, s) | ~(b > 3), "B == S or B <= 3"),
    ],
)
def test_sympys_own_functions_are_read(B, S, build, text):
    assert str(from_sympy(build(B.expr, S.expr))) == text


@pytest.mark.parametrize(
    "build", [lambda b: b / 2, sympy.sqrt, lambda b: 1 / b, lambda b: b + 0.5, sympy.sin]
)
def test_what_is_no_integer_is_refused(B, build):
    with pytest.raises(ss.InputError, match="not an integer expression"):
        from_sympy(build(B.expr))


def test_a_plain_symbol_is_found_by_name(env, B):
    plain = sympy.Symbol("B")
    with pytest.raises(ss.InputError, match=r"B is not declared.*with env"):
        from_sympy(2 * plain)
    with env:
        assert from_sympy(2 * plain) == 2 * B
    assert from_sympy(B.expr + plain) == env.from_sympy(2 * plain) == 2 * B


def test_symbols_of_two_environments_stay_apart(B):
    other = ss.ShapeEnv().symbol("B", min=1, hint=8)
    assert from_sympy((2 * B + 1).expr).env is B.env
    assert from_sympy((2 * other + 1).expr).env is other.env
    with pytest.raises(ss.InputError, match="two ShapeEnvs"):
        from_sympy(B.expr + other.expr)


def test_the_symbolic_functions_take_sympy(env, B, S):
    assert str(ss.sym_max(S.expr, 4)) == "max(S, 4)"
    assert type(ss.sym_min(B, (B - 1).expr)) is ss.SymInt
    assert env.bounds(3 * B.expr) == (3, None)
    assert env.prove(env.unbacked(max=B.expr).expr <= B.expr) is True
    env.check(sympy.Eq(S.expr, 5))
    assert list(map(str, env.guards)) == ["S == 5"]
    assert ss.Tensor([2 * B.expr, 3]).shape == (2 * B, 3)


def test_a_symbol_carries_the_sign_of_its_declared_range(env, B, S):
    free, negative = env.symbol("free", min=None), env.symbol("negative", min=None, max=-1)
    signs = [(each.expr.is_positive, each.expr.is_nonnegative) for each in (B, S, free, negative)]
    assert signs == [(True, True), (None, True), (None, None), (False, False)]
    assert B.expr.is_integer and sympy.sqrt(B.expr**2) == B.expr
    before = S.expr
    assert S > 0
    assert S.expr == before


def test_calculus_on_a_dim(B, S):
    size = B * S**2 + B * (S // 2)
    assert from_sympy(sympy.diff(size, B)) == S**2 + S // 2
    assert (
        size.subs(B, 2).subs("S", 3) == size.expr.subs({B.expr: 2, sympy.Symbol("S", integer=True): 3}) == 20
    )
    assert sympy.lambdify([B, S], size)(2, 3) == sympy.lambdify([B.expr, S.expr], size.expr)(2, 3) == 20
    slope = sympy.diff(ss.sym_max(3 * B, B + 10), B)
    assert [slope.subs(B, value) for value in (2, 9)] == [1, 3]
    assert sympy.diff(ss.sym_min(3 * B, B + 10), B).subs(B, 2) == 3


def test_a_guard_goes_to_sympy(env, B, S):
    assert (B % 4 == 0) | (S > 9)
    (guard,) = env.guards
    assert guard.expr.free_symbols == {B.expr, S.expr}
    for point in ({"B": 4, "S": 0}, {"B": 5, "S": 0}, {"B": 5, "S": 10}):
        assert (
            guard.subs(point) == sympy.lambdify([B, S], guard, "math")(*point.values()) == guard.holds(point)
        )


def test_a_reports_formula_goes_to_sympy():
    report = profiler.report(
        parse_program("B = symbol(min=1)\ndef main(x: f32[B, 4]):\n    return x @ x.t()")
    )
    (B,) = report.flops.expr.free_symbols
    assert sympy.diff(report.flops, B) == 16 * B
    assert report.flops.subs(B, 3) == sympy.lambdify(B, report.flops)(3) == 72


def test_a_notebook_shows_mathematics(env, B, S):
    assert ((B // 2) ** 2)._repr_latex_() == r"$\displaystyle {\left\lfloor \frac{B}{2} \right\rfloor}^{2}$"
    assert r"\max\left(S, 4\right)" in ss.sym_max(S, 4)._repr_latex_()
    assert (B + S) % 4 == 1
    assert env.guards[0]._repr_latex_() == r"$\displaystyle \left(\left(B + S\right) \bmod 4\right) = 1$"
    assert (B >= S)._repr_latex_() == r"$\displaystyle B \geq S$"
    for _ in range(500):
        S = (5 * S + 1) // 3 % 1001
    assert S._repr_latex_() is None


def test_an_exported_expression_pickles(B):
    expr, size = pickle.loads(pickle.dumps(((2 * B).expr, B)))
    assert from_sympy(expr) == 2 * size


@pytest.mark.parametrize(
    "call",
    [
        lambda n: ss.empty((2 * n,)),
        lambda n: ss.zeros(n, 3).view(3, n),
        lambda n: ss.ones(n).view(n),
        lambda n: ss.ones(1, 3).expand(n, -1),
        lambda n: ss.arange(n),
        lambda n: ss.empty(2 * n, 4)[n:],
        lambda n: ss.empty(2 * n, 4)[:n, 0],
        lambda n: ss.empty(2 * n, 4)[n],
        lambda n: ss.empty(2 * n).split(n)[1],
        lambda n: ss.empty(2 * n).split([n, n])[1],
        lambda n: ss.empty(2 * n).narrow(0, 1, n),
        lambda n: ss.nn.functional.pad(ss.empty(4), (n, 0)),
        lambda n: ss.empty(4, dtype=ss.bool) * n,
        lambda n: ss.full([n], n),
        lambda n: ss.tensor([n, 2]),
        lambda n: ss.Tensor([n, 3], [1, n], n),
        lambda n: ss.Size([n, 3]).numel(),
        lambda n: ss.broadcast_shapes(n, (3, 1)),
    ],
)
def test_sympy_is_accepted_wherever_a_size_is(B, call):
    assert repr(call(B.expr)) == repr(call(B))


def test_sympy_sees_how_a_floor_division_grows():
    S = ss.ShapeEnv().symbol("S", min=1)
    pooled = (S // 2) * ((3 * S + 1) // 8)
    assert sympy.limit(pooled.expr / S.expr**2, S.expr, sympy.oo) == sympy.Rational(3, 16)
    assert sympy.latex(pooled) == sympy.latex(pooled.expr)


def test_a_rewritten_value_holds_only_sympys_own_functions():
    S = ss.ShapeEnv().symbol("S", min=None)
    value = ss.sym_max(S // 3, S % -4) + ss.sym_min(S, 2) % 5
    code = sympy.pycode(value.expr.rewrite(sympy.floor))
    for size in range(-9, 10):
        assert eval(code, {"math": math, "S": size}) == max(size // 3, size % -4) + min(size, 2) % 5
