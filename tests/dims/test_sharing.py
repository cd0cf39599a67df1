"""An environment under interrupts, threads and long use."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import symshape as ss
from symshape.dims import env as env_module
from symshape.dims.live_values import LiveValues


def interrupted(action, after_lines):
    """Whether the action was still running when Ctrl-C came, after so many lines of `dims` and `tensor`."""
    lines = itertools.count()

    def on_line(frame, event, argument):
        if event == "line" and next(lines) == after_lines:
            raise KeyboardInterrupt
        return on_line

    watched = ("dims/env.py", "dims/guard_pruning.py", "dims/guards.py", "tensor/impl.py")
    before = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename.endswith(watched) else None)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("ask", [lambda B: ss.empty(B, 4).squeeze().dim() == 2, lambda B: bool(B != 1)])
def test_an_interrupt_never_loses_a_guard(ask):
    for line in itertools.count():
        env = ss.ShapeEnv()
        B = env.symbol("B", min=1, hint=8)
        if not interrupted(lambda: ask(B), line):  # noqa: B023
            break
        assert ask(B)
        assert not all(guard.holds({"B": 1}) for guard in env.guards), line
    assert line > 20


def test_an_interrupt_never_hides_a_stored_symbol():
    B = ss.ShapeEnv().symbol("B", min=1)
    for line in itertools.count():
        impl = ss.empty(2, 4).impl
        if not interrupted(lambda: impl.sym_set_sizes_and_strides([B, 4], [4, 1]), line):  # noqa: B023
            break
        assert impl.meta.env is None or impl.has_symbolic_sizes_strides(), line
    assert line > 5


def test_threads_with_their_own_environments_give_one_threads_answers():
    def differences(_):
        a = ss.ShapeEnv().symbol("in_threads")
        return {type((a + k) // 7919 - (a + k) // 7919 + a * k - k * a) for k in range(3000)} | {
            type(a // k + k - (a + k * k) // k) for k in range(2, 1000)
        }

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(differences, range(4))) == [{int}] * 4
    finally:
        sys.setswitchinterval(interval)


@pytest.fixture
def default_env(monkeypatch):
    """A new default environment that starts to forget early."""
    env = ss.ShapeEnv()
    env._values = LiveValues(spare_symbols=20)
    monkeypatch.setattr(env_module, "_default_env", env)
    return env


def test_the_default_environment_keeps_only_what_is_in_use(default_env):
    x = ss.empty(6, 4)
    kept, tied = x.nonzero(), x.nonzero()
    default_env.check(kept.shape[0] > tied.shape[0] + 2)
    del tied
    for _ in range(300):
        default_env.check(x.nonzero().shape[0] != 5)
        last = kept.nonzero()
    assert len(default_env.symbols) < 60 and len(default_env.checks) < 60
    assert str(default_env.checks[0]) == "u0 >= u1 + 3"
    assert default_env.prove(kept.shape[0] >= 3) and default_env.bounds(kept.shape[0])[1] == 24
    assert default_env.prove(last.shape[0] <= 2 * kept.shape[0])
    assert ss.cat([kept, last]).shape[0] == kept.shape[0] + last.shape[0]


def test_forgetting_never_merges_two_quotients(default_env):
    x = ss.empty(600)
    sizes = [x.nonzero().shape[0] for _ in range(2)]
    for size in sizes:
        default_env.check(size % 4 == 0)
    del sizes[0], size
    for _ in range(50):
        x.nonzero()
    later = x.nonzero().shape[0]
    default_env.check(later % 4 == 0)
    assert default_env.prove(later == sizes[0]) is None and default_env.prove(sizes[0] % 2 == 0)


def test_a_users_environment_forgets_nothing():
    with ss.ShapeEnv() as env:
        for _ in range(1100):
            env.unbacked()
    assert len(env.symbols) == 1100
