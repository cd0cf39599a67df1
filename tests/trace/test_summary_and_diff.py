import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiler.reading import read_trace
from profiler.trace import TensorValue, format_trace
from profiler.trace.diff import diff_traces
from profiler.trace.model import Node, Trace, process_node
from tests.trace.support import MLP, TRACES, as_json, from_json, named, odd, trace_of


def test_summary_counts_operators_shapes_and_dtypes(symprof_cli):
    report = json.loads(symprof_cli("summary", MLP, "--json").stdout)
    assert (report["nodes"], report["calls"], report["threads"]) == (42, 5, 1)
    assert report["operators"]["aten::linear"] == {"top_level": 3, "all": 3}
    assert report["operators"]["aten::addmm"] == {"top_level": 0, "all": 3}
    assert (report["shapes"]["[3, 17, 80]"], report["dtypes"]) == (4, {"float32": 16})


def test_the_tree_stops_at_top_level_calls_unless_asked(symprof_cli):
    lines = symprof_cli("summary", MLP, "--tree").stdout.splitlines()
    assert lines[3] == "    aten::relu(float32[3, 17, 80]) -> float32[3, 17, 80]"
    assert len(lines) == 7
    assert len(symprof_cli("summary", MLP, "--tree", "--nested").stdout.splitlines()) == 42


def test_a_symbolic_tensor_is_not_shown_as_a_scalar(symprof_cli):
    assert "aten::relu(float32[?]) -> float32[?]" in symprof_cli("summary", odd("symbolic-sizes")).stdout


def test_a_damaged_trace_is_summarised_with_a_warning(symprof_cli):
    result = symprof_cli("summary", odd("killed"))
    assert (result.exit_code, "104 nodes" in result.stdout, "damaged" in result.stderr) == (0, True, True)


@pytest.mark.parametrize("arguments", [["summary", "-"], ["diff", "-", MLP], ["summary", "-", "--json"]])
def test_control_characters_never_reach_the_terminal(symprof_cli, arguments):
    steering = "\x1b]0;title\x07\x9b\u202e"
    tensor = TensorValue(4, 5, 0, 1, 4, steering, steering, (steering,), (1,))
    text = format_trace(trace_of((f"aten::{steering}", [tensor, steering], [])))
    output = symprof_cli(*arguments, input=text).output
    assert "title" in output
    assert not set(output) & set("\x1b\x07\x9b\u202e")


def test_a_malformed_value_names_the_file_and_the_node(symprof_cli):
    document = as_json(MLP)
    named(document, "aten::linear")["outputs"]["shapes"] = [[-9, 999]]
    result = symprof_cli("summary", "-", input=json.dumps(document))
    assert result.exit_code == 2
    assert "<stdin>: outputs of node 3 (aten::linear): expected a shape without" in result.stderr


def test_ids_and_file_order_make_no_difference():
    document = as_json(MLP)
    document["nodes"].reverse()
    for node in document["nodes"]:
        node["id"], node["ctrl_deps"] = 7 * node["id"], 7 * node["ctrl_deps"]
    named(document, "aten::relu")["inputs"]["values"][0][:2] = [900, 901]
    assert diff_traces(from_json(document), read_trace(MLP)) == []


def test_nan_equals_itself():
    assert diff_traces(read_trace(odd("scalars")), read_trace(odd("scalars"))) == []


def test_one_changed_stride_is_one_difference(symprof_cli):
    document = as_json(MLP)
    named(document, "aten::clamp_min")["outputs"]["strides"][0][2] = 2
    result = symprof_cli("diff", MLP, "-", "--json", input=json.dumps(document))
    (difference,) = json.loads(result.stdout)["differences"]
    assert result.exit_code == 1
    assert difference["path"] == ["thread", "aten::relu", "aten::clamp_min"]
    assert difference["details"] == ["outputs[0] strides: [1360, 80, 1] -> [1360, 80, 2]"]
    assert symprof_cli("diff", MLP, "-", "--top-level", input=json.dumps(document)).exit_code == 0


def test_moving_a_call_to_another_parent_is_a_difference():
    document = as_json(MLP)
    named(document, "aten::clamp_min")["ctrl_deps"] = 2
    assert {found.kind for found in diff_traces(read_trace(MLP), from_json(document))} == {"added", "removed"}


def test_another_size_changes_shapes_but_not_the_tree():
    found = diff_traces(read_trace(MLP), read_trace(TRACES / "models" / "mlp.B5.S23.json.gz"), top_level=True)
    assert [difference.kind for difference in found] == ["changed"] * 5


def calls(names):
    return trace_of(*((f"aten::{name}", [], []) for name in names))


@given(st.text("abc", max_size=30), st.text("abc", max_size=30))
def test_the_differences_turn_one_list_of_calls_into_the_other(a, b):
    found = diff_traces(calls(a), calls(b))
    removed, added = {d.a for d in found}, {d.b for d in found}
    assert [x for id, x in enumerate(a, 3) if id not in removed] == [
        x for id, x in enumerate(b, 3) if id not in added
    ]


def test_scattered_insertions_are_found_as_such():
    found = diff_traces(calls("abcde" * 20), calls("abxcde" + "abcde" * 18 + "abcdye"))
    assert [(d.kind, d.path[-1]) for d in found] == [("added", "aten::x"), ("added", "aten::y")]


def test_the_number_that_item_returns_is_data():
    def returning(name, value):
        return Trace([process_node(), Node.of(2, name, 1, results=[value])])

    assert not diff_traces(returning("aten::item", 1.5), returning("aten::item", 2.5))
    assert diff_traces(returning("aten::item", 1.5), returning("aten::item", 2))
    assert diff_traces(returning("aten::numel", 1), returning("aten::numel", 2))
