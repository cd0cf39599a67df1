import gc
import itertools
import json
import threading
import warnings
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

import symshape as ss
from profiler import ExecutionTraceObserver, ObserverWarning, read_trace, record_function
from profiler.reading import parse_trace
from profiler.replay.calls import check_trace
from profiler.trace import SymbolicValue, format_trace
from profiler.trace.diff import diff_traces
from symshape.ops import memo_disabled
from tests.observer.workload import aten, hiding, observed, outline, run
from tests.trace.support import MLP

WHOLE = [
    "thread parent=process",
    "aten::neg parent=outer",
    "PythonSubclass parent=aten::sin",
    "aten::sin parent=outer",
    "aten::cos parent=outer",
    "outer parent=thread",
    "aten::exp parent=thread",
    "process parent=process",
]


def problems_in(trace):
    return check_trace(parse_trace(format_trace(trace).encode())).problems


def call(trace, name):
    return next(node for node in trace.nodes if node.name == name)


@pytest.mark.parametrize("bit", [False, True])
@pytest.mark.parametrize(
    ("kind", "size"), [("backed", "s65"), ("unbacked", "u0"), ("nested", "j0"), ("raise", "j0")]
)
def test_a_hidden_size_costs_no_node_and_no_guard(kind, size, bit):
    tensor, env = hiding(kind, bit=bit)
    with observed("three-state") as (observer, caught):
        run(tensor)
    assert (outline(observer.trace), env.guards, env.checks, caught) == (WHOLE, [], [], [])
    sine = call(observer.trace, "aten::sin")
    assert sine.inputs.shapes == sine.outputs.shapes == [[size, 3]]
    assert sine.statuses("input") == [tensor.symbolic_status()]
    assert problems_in(observer.trace) == []


def _raises(size):
    raise KeyError("no sizes")


OVERRIDES = {
    "stored": lambda size: None,
    "plain": lambda size: (4, 3),
    "symbolic": lambda size: (size, 3),
    "guarding": lambda size: (int(size), 3),
    "new symbol": lambda size: (size.env.unbacked(), 3),
    "calling": lambda size: aten.neg(ss.Tensor([4, 3])).shape,
    "negative": lambda size: (-1, 3),
    "other rank": lambda size: (2, 2, 3),
    "nonsense": lambda size: "oops",
    "raising": _raises,
}


def outcome(policy, sizes, strides, stored_symbol, observer):
    env = ss.ShapeEnv()
    size = env.symbol("B", hint=4)

    class Odd(ss.Tensor, policy=policy):
        def override_sizes(self):
            return OVERRIDES[sizes](size)

        def override_strides(self):
            return OVERRIDES[strides](size)

    tensor = Odd([size if stored_symbol else 4, 3])
    with observer:
        try:
            result = repr(aten.sin(tensor))
        except Exception as error:
            result = repr(error)
    return result, list(map(str, env.guards + env.checks)), list(env.symbols)


@given(
    st.sampled_from(["default", "strides", "sizes"]),
    st.sampled_from(list(OVERRIDES)),
    st.sampled_from(list(OVERRIDES)),
    st.booleans(),
)
def test_observing_never_changes_what_the_program_does(policy, sizes, strides, stored_symbol):
    observer = ExecutionTraceObserver()
    unobserved = outcome(policy, sizes, strides, stored_symbol, threading.Lock())
    assert outcome(policy, sizes, strides, stored_symbol, observer) == unobserved
    assert call(observer.trace, "aten::sin").inputs.shapes != [[]]
    assert parse_trace(format_trace(observer.trace).encode()).problems == ()
    assert "bad-value" not in [problem.code for problem in problems_in(observer.trace)]


@pytest.mark.parametrize("override", ["guarding", "raising", "nonsense"])
def test_a_shape_that_cannot_be_read_safely_is_unknown(override):
    observer = ExecutionTraceObserver()
    outcome("sizes", override, "stored", False, observer)
    assert call(observer.trace, "aten::sin").inputs.shapes == [["<Unknown>"]]


def test_bit_only_loses_the_call_of_a_subclass_that_intercepts_nothing():
    size = ss.ShapeEnv().unbacked()

    class Hidden(ss.Tensor, policy="sizes"):
        def override_sizes(self):
            return (size,)

    observer = ExecutionTraceObserver(check="bit-only")
    with pytest.warns(ObserverWarning, match=r"aten::sin\) is lost"), observer:
        run(Hidden([0]))
    assert [node.name for node in observer.trace.top_level_calls()] == ["aten::neg", "aten::cos", "aten::exp"]
    assert [problem.code for problem in problems_in(observer.trace)] == ["lost-node"]


def test_a_warning_that_is_an_error_waits_until_the_trace_is_written(tmp_path):
    with warnings.catch_warnings(), pytest.raises(ObserverWarning, match="s65 == 4"):
        warnings.simplefilter("error")
        with ExecutionTraceObserver(tmp_path / "t.json", check="bit-only"):
            run(hiding("backed")[0])
    assert outline(read_trace(tmp_path / "t.json")) == WHOLE


def test_symbolic_arguments_keep_their_expressions():
    B = ss.ShapeEnv().symbol("B", hint=8)
    with ExecutionTraceObserver() as observer:
        aten.view(ss.Tensor([B, 6]), [2 * B, 3])
    view = call(observer.trace, "aten::view")
    assert view.arguments()[1] == [SymbolicValue("2*B"), 3]
    assert (view.results()[0].shape, view.results()[0].numel) == (("2*B", 3), "6*B")
    assert view.results()[0].storage_id == view.arguments()[0].storage_id


def test_the_top_level_of_a_real_trace_is_reproduced():
    with ExecutionTraceObserver() as observer:
        x = ss.Tensor([3, 17, 44])
        for width in (80, 112, 12):
            x = aten.linear(x, ss.Tensor([width, x.shape[-1]]), ss.Tensor([width]))
            x = aten.relu(x) if width != 12 else x
    assert diff_traces(observer.trace, read_trace(MLP), top_level=True) == []
    assert "aten::addmm parent=aten::linear" in outline(observer.trace)


@pytest.mark.parametrize("check", ["three-state", "bit-only"])
def test_a_call_that_raises_stays_in_a_sound_tree(check):
    with ExecutionTraceObserver(check=check) as observer:
        with pytest.raises(ss.RejectedError), record_function("outer"):
            aten.mm(ss.Tensor([2, 3]), ss.Tensor([4, 5]))
        aten.neg(ss.Tensor([2]))
    assert outline(observer.trace)[1:4] == [
        "aten::mm parent=outer",
        "outer parent=thread",
        "aten::neg parent=thread",
    ]
    assert call(observer.trace, "aten::mm").attr("error") == "size-mismatch"
    assert problems_in(observer.trace) == []


def test_each_thread_has_a_tree_of_its_own():
    barrier = threading.Barrier(4)

    def work(size):
        with record_function(f"worker {size}"):
            for _ in range(20):
                barrier.wait(10)
                aten.neg(ss.Tensor([size]))

    with ExecutionTraceObserver() as observer:
        threads = [threading.Thread(target=work, args=(size,)) for size in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    trace = observer.trace
    assert (len(trace.top_level_calls()), problems_in(trace)) == (80, [])
    for node in trace.top_level_calls():
        label = trace.parent(node)
        assert label.name == f"worker {node.inputs.shapes[0][0]}"
        assert node.tid == label.tid == trace.parent(label).tid
    assert sorted(node.tid for node in trace.nodes if node.is_thread) == [1, 2, 3, 4]


def test_a_label_can_have_attrs_and_stand_for_another_thread():
    with ExecutionTraceObserver() as observer:
        with observer.label("NegBackward0", {"scope": 1, "tid": 2, "mine": "x"}):
            aten.neg(ss.Tensor([2]))
        aten.exp(ss.Tensor([2]))
    trace = observer.trace
    label = call(trace, "NegBackward0")
    assert (label.scope, label.attr("mine"), trace.parent(label).tid) == (1, "x", 2)
    assert ([node.tid for node in trace.top_level_calls()], problems_in(trace)) == ([2, 1], [])


def test_stopping_inside_a_label_orphans_nothing():
    label = record_function('still "open"\n')
    with ExecutionTraceObserver() as observer:
        label.__enter__()
        aten.neg(ss.Tensor([2]))
    label.__exit__(None, None, None)
    assert outline(parse_trace(format_trace(observer.trace).encode()))[1] == 'aten::neg parent=still "open"\n'
    assert problems_in(observer.trace) == []


def test_no_tensor_is_kept_alive_and_no_id_is_used_twice():
    with ExecutionTraceObserver() as observer:
        results = [weakref.ref(aten.neg(aten.neg(ss.Tensor([2])))) for _ in range(3)]
        gc.collect()
        assert [result() for result in results] == [None] * 3
    assert len({node.results()[0].id for node in observer.trace.top_level_calls()}) == 6


def test_a_failed_block_leaves_the_file_as_it_was(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("{}")
    with pytest.raises(KeyError), ExecutionTraceObserver(path) as observer:
        aten.neg(ss.Tensor([2]))
        raise KeyError
    assert (json.loads(path.read_text()), len(observer.trace.top_level_calls())) == ({}, 1)


def test_misuse_is_named():
    with pytest.raises(ss.InputError, match="three-state or bit-only"):
        ExecutionTraceObserver(check="bit")
    with ExecutionTraceObserver() as observer:
        with pytest.raises(ss.InputError, match="after"):
            _ = observer.trace
        with pytest.raises(ss.InputError, match="running"):
            observer.__enter__()


@pytest.mark.parametrize("check", ["three-state", "bit-only"])
def test_a_remembered_call_leaves_the_node_that_a_first_one_does(check):
    def nodes():
        env = ss.ShapeEnv()
        B = env.symbol("B", min=1, hint=2)
        plain, symbolic, stale = ss.empty(2, 3), ss.empty(B, 3), ss.empty(B, 3)
        stale.impl.sym_set_sizes_and_strides([2, 3], [3, 1])
        aten = ss.ops.aten
        with ExecutionTraceObserver(check=check) as observer:
            for tid, x in itertools.product([1, 1, 2], [plain, plain, stale, symbolic, symbolic]):
                with observer.label("100%d", {"tid": tid}):
                    y = x.relu()
                    x.t(), x * 2, y.add_(x), x.max(1), x.split(2, 1), aten._foreach_neg_([y])
                    aten.sub.Tensor(other=y, self=x), aten._assert_async.msg(aten.sum(x), "5%s")
        return observer.trace.nodes

    with memo_disabled():
        expected = nodes()
    assert nodes() == expected
    if check == "three-state":
        relus = [node.statuses("input")[0].value for node in expected if node.name == "aten::relu"]
        assert relus[:5] == ["definitely_not", "definitely_not", "maybe", "definitely", "definitely"]
