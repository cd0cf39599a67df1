import gzip
import json
import math

import pytest

from profiler.reading import looks_like_trace, parse_trace, read_trace
from profiler.trace import (
    DeviceValue,
    OpaqueValue,
    Operands,
    SymbolicValue,
    TensorValue,
    format_trace,
    write_trace,
)
from profiler.trace.diff import diff_traces
from symshape.base import InputError, LimitError
from tests.trace.support import DAMAGED, MLP, ODD, TRACES, archive, as_json, content, from_json, named, odd

PLAIN = content(MLP)
KINETO = b'{"schemaVersion": 1, "traceEvents": [{"ph": "X", "name": "aten::mm"}]}'


@pytest.mark.parametrize(
    ("model", "nodes", "calls"),
    [("mlp", 42, 5), ("mlp_train", 197, 50), ("resnet", 274, 39), ("llama", 486, 149)],
)
def test_model_traces_have_their_nodes_and_calls(model, nodes, calls):
    trace = read_trace(next((TRACES / "models").glob(f"{model}.B3.*")))
    assert (len(trace.nodes), len(trace.top_level_calls()), trace.problems) == (nodes, calls, ())
    assert len(list(trace.walk())) == nodes


@pytest.mark.parametrize("name", [name for name in ODD if name not in DAMAGED])
def test_a_rewrite_of_what_pytorch_wrote_is_the_same_bytes(name):
    assert format_trace(read_trace(odd(name))).encode() == content(odd(name))


@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.decode().encode("utf-16"),
        PLAIN.decode().encode("utf-16-be"),
        json.dumps(json.loads(PLAIN), indent="\t").encode(),
        archive({"._et.json": b"\0\5\x16\7", "kernel.py": b"pass", "kineto.json": KINETO, "et": PLAIN}),
        gzip.compress(archive({"../et.json.gz": gzip.compress(PLAIN)})),
    ],
    ids=["plain", "bom-crlf", "utf-16", "utf-16-be", "reindented", "tar", "gzip-in-tgz"],
)
def test_containers_are_known_by_content(data, tmp_path):
    path = tmp_path / "a trace.txt"
    path.write_bytes(data)
    trace = read_trace(path)
    assert (trace.nodes, trace.problems) == (read_trace(MLP).nodes, ())
    assert list(tmp_path.iterdir()) == [path]


def flattened(document):
    def flat(node):
        fields = {"name": node["name"].replace("execution_trace", "execution_graph"), "id": node["id"]}
        fields |= {"parent": node["ctrl_deps"]} | {attr["name"]: attr["value"] for attr in node["attrs"][:7]}
        for side in ("input", "output"):
            arrays = node[f"{side}s"]
            fields |= {f"{side}s": arrays["values"]}
            fields |= {f"{side}_shapes": arrays["shapes"], f"{side}_types": arrays["types"]}
        return fields

    return document | {"schema": "1.0.1", "nodes": [flat(node) for node in document["nodes"]]}


def test_the_flat_schema_reads_as_the_same_tree_and_is_written_back_flat():
    document = flattened(as_json(MLP))
    document["nodes"][3]["mine"] = [1]
    trace = from_json(document)
    assert diff_traces(trace, read_trace(MLP)) == []
    assert trace.top_level_calls()[0].arguments()[0].strides is None
    assert json.loads(format_trace(trace)) == document


def test_unknown_fields_survive_at_every_level(tmp_path):
    document = as_json(MLP) | {"rank": {"of": 8}}
    node = named(document, "aten::relu")
    node["dur"] = 1e-9
    node["inputs"]["layouts"] = ["strided"]
    node["attrs"][0]["doc"] = "é"
    node["attrs"].append({"name": "pg_ranks", "type": "list", "value": [0, 1]})
    write_trace(from_json(document), tmp_path / "out.json.gz")
    assert as_json(tmp_path / "out.json.gz") == document


def test_values_are_decoded():
    calls = read_trace(odd("scalars")).top_level_calls()
    tensor = TensorValue(4, 5, 0, 8, 4, "cpu", "float32", (2, 4), (4, 1))
    assert calls[0].arguments() == [tensor, -math.inf, math.inf]
    assert calls[-1].overload == "aten::randn.generator"
    assert calls[-1].arguments() == [[2], OpaqueValue("Generator"), None, None, DeviceValue("cpu"), False]
    index = read_trace(odd("lists")).top_level_calls()[2]
    assert [tensor.dtype for tensor in index.arguments()[1]] == [None, "int64"]


def test_a_mangled_string_argument_gets_its_text_back():
    assert read_trace(odd("unicode-argument")).by_id[3].arguments() == ["é"]


def test_values_survive_encoding():
    unknown = TensorValue(4, dtype="complex64", shape=None, strides=None)
    symbolic = TensorValue(4, 5, "B", "3*B", 4, "cpu", "float32", ("B", 3), (3, 1))
    values = [unknown, [[symbolic], []], (1, "a,[b"), SymbolicValue("2*B"), OpaqueValue("SymInt"), 0.5, True]
    assert Operands.of(values).decode() == values
    assert Operands.of([unknown]).shapes == [["<Unknown>"]]


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (b"", "not-a-trace", "empty"),
        (b"\n\nB = symbol()", "not-a-trace", "<trace>:3:1"),
        (b"[1, 2]", "not-a-trace", '"nodes"'),
        (b'{"nodes": []}', "not-a-trace", '"schema"'),
        (b'{"schema": "1.1.1", "nodes": 3}', "not-a-trace", '"nodes"'),
        (b'{"schema": "1.1.1", "nodes": [{"id": "a"}]}', "not-a-trace", "$.id"),
        (b'{"schema": "2.0", "nodes": []}', "unknown-schema", "'2.0'"),
        (b"PK\x03\x04", "not-a-trace", "zip"),
        (KINETO[:-10], "not-a-trace", "ends early"),
        (b'[{"name": "a", "ph": "X"}]', "not-a-trace", "Chrome"),
        (archive({"notes": b"hello"}), "not-a-trace", "archive"),
        (archive({"0.json": PLAIN, "1.json": PLAIN}), "several-traces", "0.json, 1.json"),
        (archive({"0.json": PLAIN})[:2000], "damaged-archive", "damaged"),
        (b'{"schema": "1.1.1", "nodes": ' + b"[" * 5_000_000, "limit", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_trace_is_refused_with_the_reason(data, code, words):
    with pytest.raises(InputError) as refusal:
        parse_trace(data)
    assert refusal.value.code == code
    assert words in str(refusal.value)


def test_the_size_limit_holds_after_unpacking_and_can_be_set(tmp_path, monkeypatch):
    path = tmp_path / "big.tar"
    path.write_bytes(archive({"et.json.gz": gzip.compress(PLAIN + b" " * (1 << 20))}))
    assert len(read_trace(path).nodes) == 42
    monkeypatch.setenv("SYMPROF_MAX_TRACE_MIB", "1")
    with pytest.raises(LimitError, match="SYMPROF_MAX_TRACE_MIB"):
        read_trace(path)


def test_traces_are_told_from_programs_and_operator_lists():
    assert all(map(looks_like_trace, [PLAIN, PLAIN.decode().encode("utf-16"), KINETO, archive({"a": PLAIN})]))
    assert not any(map(looks_like_trace, [b"def main(): ...", b'{"operators": {}}', b""]))
