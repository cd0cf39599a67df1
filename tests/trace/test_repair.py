import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiler.reading import parse_trace, read_trace
from profiler.trace import Node, Trace, format_trace
from profiler.trace.diff import diff_traces
from profiler.trace.model import process_node
from profiler.trace.summary import summarize
from symshape.base import InputError, LimitError
from tests.trace.support import DAMAGED, MLP, ODD, as_json, codes, content, from_json, named, odd, places


def assert_sound(trace):
    (root,) = trace.children(None)
    assert root.is_process
    assert len(list(trace.walk())) == len(trace.nodes) == len(trace.by_id)
    assert parse_trace(format_trace(trace).encode(errors="backslashreplace")).problems == ()


@pytest.mark.parametrize("name", ODD)
def test_recorded_damage_is_named_and_repaired(name):
    trace = read_trace(odd(name))
    assert set(codes(trace)) == DAMAGED.get(name, set())
    assert all(problem.node or problem.line for problem in trace.problems)
    assert_sound(trace)


def test_a_killed_run_keeps_every_finished_node():
    trace = read_trace(odd("killed"))
    assert trace.nodes_read == 104
    assert {"schema", "pid", "time", "start_ts", "finish_ts"} <= trace.header.keys()


def test_a_cut_at_any_point_keeps_the_nodes_before_it():
    data = content(odd("subclass-concrete-size"))
    for end in range(data.index(b"\n      }") + 8, len(data) - 1, 37):
        trace = parse_trace(data[:end])
        assert codes(trace)[0] == "truncated"
        assert trace.nodes_read == data[:end].count(b"\n      }")


def test_calls_after_a_throw_go_back_to_where_they_were_made():
    trace = read_trace(odd("operator-throws"))
    assert [trace.parent(call).name[:5] for call in trace.top_level_calls()] == ["outer", *["[pyto"] * 4]


@pytest.mark.parametrize(
    "label", ['a"b', "two\nlines", r"C:\data", "ends in \\", '", "ctrl_deps": 9,', '"}]']
)
def test_an_unescaped_label_keeps_its_text(label):
    data = content(odd("label-with-quote")).replace(b'a"b', label.encode())
    trace = parse_trace(data)
    assert [(problem.code, problem.node, problem.line) for problem in trace.problems] == [
        ("unescaped-label", 3, 11)
    ]
    assert trace.by_id[3].name == label


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "nodes"),
    [
        ("scalars", b'"-inf","inf"', b"-inf,inf", "bare-float", 38),
        ("label-unicode", "é".encode(), b"\xe9", "bad-encoding", 3),
        ("label-unicode", b'"ctrl_deps": 2', b'"ctrl_deps": "2"', "bad-node", 2),
        ("label-unicode", b'"ctrl_deps": 2', b'"ctrl_deps": ?', "bad-json", 2),
        ("label-unicode", b"\n}", b"\n} {", "bad-json", 3),
    ],
)
def test_other_damage_to_the_text(name, old, new, code, nodes):
    trace = parse_trace(content(odd(name)).replace(old, new))
    assert (set(codes(trace)), trace.nodes_read) == ({code}, nodes)
    assert_sound(trace)


def test_a_repeated_node_is_dropped_and_a_clash_of_ids_is_renumbered():
    document = as_json(MLP)
    relu = named(document, "aten::relu")
    document["nodes"][-1:-1] = [relu, relu | {"name": "other"}]
    trace = from_json(document)
    assert (codes(trace), trace.nodes_read, len(trace.nodes)) == (["duplicate-id"] * 2, 44, 43)
    assert_sound(trace)


def test_a_cycle_is_broken():
    document = as_json(MLP)
    named(document, "aten::relu")["ctrl_deps"] = named(document, "aten::clamp_min")["id"]
    trace = from_json(document)
    assert codes(trace) == ["cycle"]
    assert_sound(trace)


def test_a_missing_process_node_is_restored():
    document = as_json(MLP)
    document["nodes"].pop()
    assert codes(from_json(document)) == ["missing-root"]
    assert diff_traces(from_json(document), read_trace(MLP)) == []


@pytest.mark.parametrize("renumber", [lambda id: id + 1000, lambda id: id * 10])
def test_renumbering_and_sorting_are_not_damage(renumber):
    document = as_json(MLP)
    document["nodes"].sort(key=lambda node: node["id"])
    for node in document["nodes"]:
        node["id"], node["ctrl_deps"] = renumber(node["id"]), renumber(node["ctrl_deps"])
    assert from_json(document).problems == ()


def test_the_depth_of_the_tree_is_limited():
    def chain(depth):
        labels = [Node.of(id, "label", id - 1) for id in range(depth + 1, 1, -1)]
        return format_trace(Trace([*labels, process_node()])).encode()

    deepest = parse_trace(chain(256))
    assert diff_traces(deepest, deepest) == []
    with pytest.raises(LimitError, match="256"):
        parse_trace(chain(257))


def read_and_use(data):
    with contextlib.suppress(InputError):
        trace = parse_trace(data)
        assert_sound(trace)
        summarize(trace)
        assert diff_traces(trace, trace) == []


SAMPLE = content(odd("subclass-concrete-size"))
SCRAPS = [b"", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b"\n", b"\xff", b"-", b"9" * 30, b"NaN", b"\\ud800"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=6,
)


@given(
    st.lists(st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 40), st.sampled_from(SCRAPS)), max_size=4)
)
def test_damaged_text_gives_a_sound_trace_or_our_own_error(edits):
    data = SAMPLE
    for start, length, scrap in edits:
        data = data[:start] + scrap + data[start + length :]
    read_and_use(data)


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 17) | ANY_JSON), max_size=3))
def test_wrong_values_give_a_sound_trace_or_our_own_error(edits):
    document = json.loads(SAMPLE)
    targets = list(places(document))
    for index, value in edits:
        holder, key = targets[index % len(targets)]
        holder[key] = value
    read_and_use(json.dumps(document).encode())
