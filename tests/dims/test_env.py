import threading

import pytest

import symshape as ss


def texts(guards):
    return [str(guard) for guard in guards]


def test_a_proved_question_adds_no_guard():
    env = ss.ShapeEnv()
    B = env.symbol("B", min=1, hint=8)
    assert B * 4 > 0
    assert env.guards == []


def test_a_guard_says_where_it_came_from_and_is_learned():
    env = ss.ShapeEnv()
    B = env.symbol("B", min=1, hint=8)
    assert B % 4 == 0
    assert B % 2 == 0 and B >= 4
    assert texts(env.guards) == ["B % 4 == 0"]
    assert "test_env.py:" in env.guards[0].origin


def test_a_branch_on_one_fails_its_guard_at_one():
    env = ss.ShapeEnv()
    n = env.symbol("n", min=1, hint=4)
    assert not n == 1  # noqa: SIM201
    assert [guard.holds({"n": 1}) for guard in env.guards] == [False]


def test_equal_hints_do_not_merge_symbols_and_a_hint_of_one_is_no_constant():
    env = ss.ShapeEnv()
    a, b, one = env.symbol("a", hint=6), env.symbol("b", hint=6), env.symbol("one", hint=1)
    assert env.prove(a == b) is None
    assert str(one * 3) == "3*one"


def test_an_open_question_names_the_expression_and_the_way_out():
    env = ss.ShapeEnv()
    u = env.symbol("u")
    with pytest.raises(ss.UndecidableError, match=r"2\*u.*no hint for u.*env.check"):
        int(2 * u)
    with pytest.raises(ss.UndecidableError, match=r"u >= 6.*give a hint"):
        bool(u > 5)
    env.check(u > 5)
    assert u > 5
    assert (texts(env.guards), texts(env.checks)) == ([], ["u >= 6"])


def test_a_false_check_names_the_hints():
    env = ss.ShapeEnv()
    with pytest.raises(ss.RejectedError, match="B % 3 == 0 does not hold at B=8"):
        env.check(env.symbol("B", hint=8) % 3 == 0)


def test_an_unbacked_symbol_borrows_the_hint_of_its_equal():
    env = ss.ShapeEnv()
    B, u = env.symbol("B", hint=8), env.unbacked()
    env.check(u == 2 * B)
    assert u.hint == 16
    assert u > 10
    assert len(env.guards + env.checks) == 2


def test_a_hinted_part_settles_a_mixed_question():
    env = ss.ShapeEnv()
    B, u = env.symbol("B", hint=8), env.symbol("u")
    assert (u == 3) | (B > 4)
    assert texts(env.guards) == ["B >= 5"]


def test_environments_do_not_mix():
    a, b = ss.ShapeEnv().symbol("n"), ss.ShapeEnv().symbol("n")
    for mix in (lambda: a + b, lambda: a == b, lambda: (a > 1) & (b > 1), lambda: ss.Tensor([a, b])):
        with pytest.raises(ss.InputError, match="two ShapeEnvs"):
            mix()


def test_a_nested_int_equals_only_itself():
    env = ss.ShapeEnv()
    j, k = env.nested_int(), env.nested_int()
    assert (j == j, 3 * j == j * 3, j == k, j == 5, j != 5, bool(j >= 2)) == (
        True,
        True,
        False,
        False,
        True,
        True,
    )
    with pytest.raises(ss.UndecidableError, match="ragged"):
        int(j)


def test_forbidding_guards_leaves_the_environment_alone():
    env = ss.ShapeEnv()
    B = env.symbol("B", min=1, hint=8)
    with ss.forbid_guards():
        assert B > 0
        for change in (lambda: int(B), lambda: bool(B > 4), lambda: env.check(B > 4), env.unbacked):
            with pytest.raises(ss.UndecidableError):
                change()
    assert env.guards == [] and list(env.symbols) == ["B"]


def test_forbidding_guards_spares_other_threads():
    env = ss.ShapeEnv()
    B = env.symbol("B", hint=8)
    with ss.forbid_guards():
        thread = threading.Thread(target=lambda: int(B))
        thread.start()
        thread.join()
    assert texts(env.guards) == ["B == 8"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("2x", {}),
        ("min", {}),
        ("B", {}),
        ("n", {"min": 3, "max": 2}),
        ("n", {"hint": -1}),
        ("n", {"hint": 1.5}),
    ],
)
def test_bad_declarations(name, options):
    env = ss.ShapeEnv()
    env.symbol("B")
    with pytest.raises(ss.InputError):
        env.symbol(name, **options)


def test_a_guard_is_recorded_without_idle_parts():
    env = ss.ShapeEnv()
    n, m = env.symbol("n", hint=5), env.symbol("m", hint=3)
    assert (n != 1) | ((n != 1) & (m != 2)) | (n >= 4)
    assert texts(env.guards) == ["n != 1"]
