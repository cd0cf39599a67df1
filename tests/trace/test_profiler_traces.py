"""Reading torch.profiler's traces."""

import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from profiler import lift, read_trace, report
from profiler.reading import parse_trace
from profiler.replay.calls import check_trace
from profiler.selective import operators_of_trace
from profiler.trace import LOST, format_trace
from profiler.trace.diff import diff_traces
from profiler.trace.summary import signature, summarize
from symshape import InputError, LimitError, SymshapeError
from symshape.program import parse_program
from tests.tools.compare_profiler_traces import outcome, paired_calls
from tests.trace.profiles import ERAS, PROFILES, Profile, gpu_step, tensor
from tests.trace.support import archive, as_json, codes, content, from_json, places

TRAINING = PROFILES / "train.B3.S17.json.gz"


def signatures(trace):
    return list(map(signature, trace.top_level_calls()))


def require_alike(derived, recorded):
    pairs = paired_calls(derived, recorded)
    wrong = [signature(theirs) for ours, theirs in pairs if outcome(ours, theirs) != "right"]
    assert len(pairs) > 50 and not wrong
    assert report(derived).flops == report(recorded).flops > 0


@pytest.mark.parametrize("name", ["lossy", "train.B3.S17"])
def test_overloads_and_results_are_those_of_the_same_runs_execution_trace(name):
    require_alike(read_trace(PROFILES / f"{name}.json.gz"), read_trace(PROFILES / f"{name}.et.json.gz"))


@pytest.mark.torch
def test_so_are_those_of_a_fresh_recording(tmp_path):
    from tests.trace.profiled_workload import record_both, strings_and_indices, training

    train = training(4, 9)
    record_both(lambda: (strings_and_indices(), train()), tmp_path / "run")
    require_alike(read_trace(tmp_path / "run.json"), read_trace(tmp_path / "run.et.json"))


@pytest.mark.parametrize("name", ["lossy", "train.B3.S17"])
@pytest.mark.parametrize("lacking", [["Input Strides"], ["Input Strides", "Concrete Inputs"]])
def test_with_less_recorded_a_result_is_unknown_but_never_wrong(name, lacking):
    document = as_json(PROFILES / f"{name}.json.gz")
    for event in document["traceEvents"]:
        event["args"] = {key: value for key, value in event.get("args", {}).items() if key not in lacking}
    pairs = paired_calls(from_json(document), read_trace(PROFILES / f"{name}.et.json.gz"))
    found = [outcome(*pair) for pair in pairs]
    assert not [signature(ours) for (ours, _), each in zip(pairs, found) if each == "wrong"]
    assert found.count("right") > (0.95 if len(lacking) == 1 else 0.4) * len(found)


def test_the_tree_and_its_scopes_are_the_execution_traces():
    def outline(trace):
        return [
            (depth, node.name, node.scope, node.is_aten and node.attr("seq_id"))
            for depth, node in trace.walk()
        ]

    assert outline(read_trace(TRAINING)) == outline(read_trace(PROFILES / "train.B3.S17.et.json.gz"))


@pytest.mark.parametrize("era", ERAS)
def test_each_era_gives_overloads_results_and_devices(era):
    calls = gpu_step(era).trace().top_level_calls()
    names = ["mul.Tensor", "to.device", "linear", "relu", "view", "linear"]
    assert [call.overload.removeprefix("aten::") for call in calls] == names
    viewed = (512, 4096) if era in ("2.1", "2.4") else None
    results = [call.results()[0] for call in calls]
    assert [each.shape for each in results] == [(512, 1024)] * 2 + [(512, 4096)] * 2 + [viewed, (512, 1024)]
    assert [each.device for each in results] == ["cpu"] + ["cuda:1"] * 5
    assert results[2].strides == ((4096, 1) if era == "2.4" else None)
    assert results[4].storage_id == calls[4].arguments()[0].storage_id
    assert results[3].storage_id != calls[3].arguments()[0].storage_id


def test_an_argument_that_matters_is_never_guessed():
    profile, x = Profile("2.0"), tensor(4, 5, 6)
    profile.call("aten::softmax", x, 1, None)
    profile.call("aten::transpose", x, 0, 1)
    profile.call("aten::mul", tensor(4, dtype="long int"), 2)
    results = [call.results()[0] for call in profile.trace().top_level_calls()]
    assert [each.shape for each in results] == [(4, 5, 6), None, None]
    assert profile.trace().top_level_calls()[0].arguments()[1] == LOST


def test_a_convolution_without_its_stride_takes_its_result_from_the_next_call():
    profile = Profile("2.0")
    for following in (tensor(8, 16, 14, 14), tensor(8, 3, 28, 28)):
        profile.call(
            "aten::conv2d", tensor(8, 3, 28, 28), tensor(16, 3, 3, 3), None, [2, 2], [1, 1], [1, 1], 1
        )
        profile.call("aten::relu", following)
    shown, _, hidden, _ = profile.trace().top_level_calls()
    assert (shown.results()[0].shape, shown.attr("estimate")) == ((8, 16, 14, 14), "outputs")
    assert hidden.results()[0].shape is None


def test_an_instant_at_a_calls_end_is_inside_it_only_if_it_is_so_elsewhere():
    spans = [
        ("t", 0, 5),
        ("transpose", 1, 2),
        ("t", 10, 1),
        ("transpose", 11, 0),
        ("t", 20, 1),
        ("empty", 21, 0),
    ]
    events = [
        {
            "ph": "X",
            "cat": "cpu_op",
            "name": f"aten::{name}",
            "ts": start,
            "dur": length,
            "args": {"External id": id},
        }
        for id, (name, start, length) in enumerate(spans, 1)
    ]
    trace = from_json({"traceEvents": events[::-1]})
    assert [call.name for call in trace.top_level_calls()] == ["aten::t"] * 3 + ["aten::empty"]


def test_check_fails_on_a_call_that_the_rule_rejects():
    profile = gpu_step()
    assert {each.kind for each in check_trace(profile.trace()).outcomes} == {"agrees"}
    profile.call("aten::mm", tensor(3, 4), tensor(5, 6))
    profile.call("aten::no_such_operator", tensor(3))
    *_, rejected, unknown = check_trace(profile.trace()).outcomes
    assert (rejected.kind, unknown.kind, unknown.code) == ("mismatch", "skipped", "no-rule")


def test_a_recorded_overload_name_settles_the_overload():
    profile = Profile()
    for name in ("aten::linalg_norm", "aten::linalg_norm.ord_str"):
        profile.call(name, tensor(4, 6), "fro", None, False, None)
    guessed, named = profile.trace().top_level_calls()
    assert (guessed.overload, named.overload) == ("aten::linalg_norm", "aten::linalg_norm.ord_str")
    assert named.name == "aten::linalg_norm"


def test_autocast_inside_a_composite_decides_its_dtype_and_is_no_mismatch():
    profile, full, half = Profile(), tensor(4, 4, dtype="float"), tensor(4, 4)

    def product():
        profile.call("aten::mm", full, full, inside=lambda: profile.call("aten::mm", half, half))

    profile.call("aten::inner", full, full, inside=product)
    profile.call("aten::inner", half, full, inside=product)
    profile.call("aten::inner", half, full)
    trace = profile.trace()
    assert signatures(trace)[0].endswith("-> bfloat16[4, 4]")
    assert [each.code or each.kind for each in check_trace(trace).outcomes] == [
        "agrees",
        "autocast",
        "mismatch",
    ]


def test_a_nested_tensor_is_skipped_and_an_empty_list_is_not_lost():
    profile, weights = Profile(), [tensor(4)]
    profile.call("aten::sin", None)
    profile.call("aten::relu", tensor(4))
    profile.call(
        "aten::_fused_sgd_", weights, weights, [], 0.0, 0.0, 0.1, 0.0, False, False, False, None, None
    )
    profile.events[-1]["args"]["Input type"] = ("TensorList",) * 3 + profile.events[-1]["args"]["Input type"][
        3:
    ]
    assert [each.kind for each in check_trace(profile.trace()).outcomes] == ["skipped", "agrees", "agrees"]


def test_check_fails_on_a_trace_without_shapes():
    profile = Profile()
    profile.call("aten::relu")
    assert [problem.code for problem in check_trace(profile.trace()).problems] == ["no-shapes"]


def test_forward_and_backward_calls_count_for_their_module():
    profile, x = Profile(), tensor(4, 4)

    def module(name, inside):
        profile.call(f"nn.Module: {name}", inside=inside, category="python_function")

    def product(sequence, time):
        profile.call("aten::mm", x, x, kernel=time)
        profile.events[-1]["args"]["Sequence number"] = sequence

    module("Net_0", lambda: (module("Linear_0", lambda: product(5, 1)), product(6, 2)))
    module("Net_0", lambda: module("Linear_1", lambda: product(7, 4)))
    profile.call("MmBackward0", inside=lambda: profile.call("aten::mm", x, x, kernel=8, tid=9), tid=9)
    profile.events[-1]["args"] |= {"Sequence number": 5, "Fwd thread id": 1}
    profile.call("aten::relu", x, kernel=16)
    times = {name: costs.device_time_us for name, costs in report(profile.trace()).modules.items()}
    assert times == {"Net": 15, "Net.Linear": 13}


def test_diff_leaves_out_what_only_an_execution_trace_records():
    derived = read_trace(TRAINING)
    assert not diff_traces(derived, read_trace(PROFILES / "train.B3.S17.et.json.gz"))
    other_size = read_trace(PROFILES / "train.B5.S23.json.gz")
    changes = diff_traces(other_size, read_trace(PROFILES / "train.B3.S17.et.json.gz"))
    assert any("shape: [5, 6, 23] -> [3, 6, 17]" in detail for change in changes for detail in change.details)


def test_a_folder_is_refused_with_the_names_of_its_traces():
    with pytest.raises(InputError, match=r"it is a folder; name one of its files \(lossy"):
        read_trace(PROFILES)


def test_an_operator_list_has_all_overloads_where_the_trace_does_not_show_one():
    profile = Profile()
    profile.call("aten::add")
    profile.call("aten::mul", tensor(2), tensor(2))
    listed = operators_of_trace(profile.trace())
    names = ("aten::add.Scalar", "aten::mul.Tensor", "aten::mul.Scalar")
    assert list(map(listed.is_operator_selected, names)) == [True, True, False]


def test_an_archive_and_a_bare_list_of_events_read_alike():
    events = json.dumps(as_json(TRAINING)["traceEvents"]).encode()
    for data in (archive({"notes.txt": b"x", "run.pt.trace.json": content(TRAINING)}), events):
        assert signatures(parse_trace(data)) == signatures(read_trace(TRAINING))


def test_a_cut_file_keeps_its_whole_events():
    data, whole = content(TRAINING), signatures(read_trace(TRAINING))
    for length in range(20_000, len(data) - 2000, 19_997):
        trace = parse_trace(data[:length])
        found = signatures(trace)[:-1]
        assert codes(trace) == ["truncated"] and found and found == whole[: len(found)]


@pytest.mark.parametrize(
    ("old", "new", "label"),
    [
        ('"forward"', '"say "hi""', 'say "hi"'),
        ('"forward"', '"C:\\models"', "C:\\models"),
        ('"Ev Idx": 3', '"bandwidth": inf, "empty": , "Ev Idx": 3', "forward"),
    ],
)
def test_what_pytorch_fails_to_escape_is_mended(old, new, label):
    text = content(TRAINING).decode()
    assert old in text
    trace = parse_trace(text.replace(old, new).encode())
    assert codes(trace) == ["unescaped-label"] and signatures(trace) == signatures(read_trace(TRAINING))
    assert label in {node.name for node in trace.nodes}


def test_an_event_of_the_wrong_form_is_dropped_with_its_line():
    trace = parse_trace(gpu_step().text().replace('"dur": 90', '"dur": "long"', 1).encode())
    assert codes(trace) == ["bad-json"] and trace.problems[0].line > 1


def test_a_last_event_of_the_wrong_form_does_not_mean_that_the_file_was_cut():
    events = [*gpu_step().events, {"ph": "C", "args": {"Bytes": 1.5}}]
    assert codes(from_json({"traceEvents": events})) == ["bad-json"]


def test_sizes_may_be_written_as_floats():
    profile = Profile("2.1")
    profile.call("aten::relu", tensor(4.0, 6.0))
    assert signatures(profile.trace()) == ["aten::relu(bfloat16[4, 6]) -> bfloat16[4, 6]"]


def test_a_call_that_raised_is_listed_as_uncosted():
    profile = Profile()
    profile.call("aten::linalg_qr", tensor(4, dtype="float"), "reduced")
    assert report(profile.trace()).uncosted


def test_nesting_past_the_limit_is_refused():
    events = [{"ph": "X", "cat": "cpu_op", "name": "a", "ts": i, "dur": 1000 - 2 * i} for i in range(300)]
    with pytest.raises(LimitError, match="256"):
        from_json({"traceEvents": events})


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_gives_a_trace_or_an_error_of_ours(seed):
    rng, text = random.Random(seed), gpu_step(ERAS[seed]).text()
    junk = [None, -1, 2**70, 1e300, "", "[", "Scalar", "TensorList", [], [[]], [[-1]], ["x"], {}, True]
    for _ in range(120):
        document = json.loads(text)
        for holder, key in rng.sample(list(places(document)), 4):
            holder[key] = rng.choice(junk)
        data = json.dumps(document).encode()
        try:
            trace = parse_trace(data if rng.random() < 0.8 else data[: rng.randrange(len(data))])
            summarize(trace), check_trace(trace), report(trace).to_dict()
            assert parse_trace(format_trace(trace).encode()).nodes == trace.nodes
        except SymshapeError:
            continue


def test_real_calls_with_mangled_arguments_are_derived_or_unknown():
    rng = random.Random(0)
    events = [each for each in as_json(PROFILES / "lossy.json.gz")["traceEvents"] if each["ph"] == "X"]
    events.sort(key=lambda event: event["ts"])
    junk = [None, -1, 0, 2**63 - 1, "", "[-1, 0]", "-7", "nan", "Scalar", "TensorList", "bool", []]
    kinds = Counter()
    for start in rng.choices(range(1, len(events) - 12), k=500):
        part = json.loads(json.dumps(events[start : start + 12]))
        spots = [spot for each in part for spot in places(each["args"]) if isinstance(spot[0], list)]
        for holder, key in rng.choices(spots, k=6):
            holder[key] = rng.choice(junk)
        trace = from_json(part)
        kinds.update(outcome.code or outcome.kind for outcome in check_trace(trace).outcomes)
        assert report(trace, hardware="h100").calls == len(trace.top_level_calls())
    assert min(kinds["agrees"], kinds["mismatch"], kinds["lost-argument"]) > 10 and not kinds["rule-failed"]


def test_mangled_text_gives_a_trace_or_an_error_of_ours():
    rng, data = random.Random(0), gpu_step().text().encode()
    pieces = [*(bytes([each]) for each in b'{}[]",:\\\n\0\xff'), b"inf", b"1e999", b"\\ud800"]
    read = 0
    for _ in range(300):
        mangled = data
        for at in rng.sample(range(len(data)), 3):
            mangled = mangled[:at] + rng.choice(pieces) + mangled[at + rng.choice([0, 1, 40]) :]
        with suppress(InputError):
            trace = parse_trace(mangled)
            assert parse_trace(format_trace(trace).encode()).nodes == trace.nodes
            read += 1
    assert read > 250


def test_two_traces_lift_to_the_flops_and_bytes_of_a_third():
    sizes = [{"B": 3, "S": 17}, {"B": 5, "S": 23}, {"B": 7, "S": 37}]
    *given, (unseen, real) = [
        (at, read_trace(PROFILES / "train.B{B}.S{S}.json.gz".format(**at))) for at in sizes
    ]
    lifted, expected = lift(given), report(real)
    for predicted in (report(parse_program(lifted.text()), unseen), report(lifted.resize(unseen))):
        assert (predicted.flops, predicted.bytes_moved) == (expected.flops, expected.bytes_moved)
        assert predicted.peak_memory == {} and not predicted.uncosted


def test_a_call_that_stays_unknown_is_named_when_lifting():
    def recorded(B):
        profile = Profile()
        profile.call("aten::fused", tensor(B, 4), inside=lambda: profile.call("aten::relu", tensor(B, 4)))
        return {"B": B}, profile.trace()

    lifted = lift(map(recorded, (3, 5)))
    assert (
        "aten::fused" in lifted.warnings[-1] and "aten::fused" in report(lifted.program).assumptions[-1].text
    )
    assert report(lifted.program, {"B": 10}).bytes_moved == 2 * 10 * 4 * 2


def test_traces_without_shapes_cannot_be_lifted():
    profile = Profile()
    profile.call("aten::relu")
    with pytest.raises(InputError, match="record_shapes=True"):
        lift([({"B": B}, profile.trace()) for B in (3, 5)])
