"""Entries and whole lists: their rules, their algebra, and agreement with torchgen."""

import attrs
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from profiler.selective import (
    SelectiveBuilder,
    SelectiveBuildOperator,
    combine_operators,
    merge_debug_info,
    merge_operator_dicts,
    strip_operator_overload_name,
)
from symshape import InputError

NAMES = ["aten::add", "aten::add.Tensor", "aten::add.out", "aten::mm", "aten::mm.out", "my::op"]
QUERIES = ["is_operator_selected", "is_root_operator", "is_operator_selected_for_training"]
FLAGS = ["is_root_operator", "is_used_for_training", "include_all_overloads"]

words = st.sampled_from(["a", "b", "Float", "no", "12", "x: [y", "é\n\x1b"])
word_lists = st.lists(words, max_size=3)
entries = st.fixed_dictionaries(
    {}, optional={**dict.fromkeys(FLAGS, st.booleans()), "debug_info": word_lists}
)
documents = st.fixed_dictionaries(
    {"operators": st.dictionaries(st.sampled_from(NAMES), entries)},
    optional={
        "include_all_operators": st.sampled_from([False, False, False, True]),
        "include_all_non_op_selectives": st.booleans(),
        "kernel_metadata": st.dictionaries(words, word_lists, max_size=2),
        "et_kernel_metadata": st.dictionaries(st.sampled_from(NAMES), word_lists, max_size=2),
        **dict.fromkeys(["debug_info", "custom_classes", "build_features"], word_lists),
    },
)
lists = documents.map(SelectiveBuilder.from_yaml_dict)


def listing(**operators):
    """Each value names the flags that are true: r(oot), t(raining), a(ll overloads)."""
    entries = {
        "aten::" + name.replace("_", "."): dict(zip(FLAGS, (letter in letters for letter in "rta")))
        for name, letters in operators.items()
    }
    return SelectiveBuilder.from_yaml_dict({"operators": entries})


def answers(builder):
    names = [*NAMES, "aten::add.Scalar", "aten::sub"]
    return [getattr(builder, query)(name) for query in QUERIES for name in names] + [
        builder.is_kernel_dtype_selected(tag, dtype) for tag in "ab" for dtype in ("Float", "a")
    ]


def test_omitted_flags_are_true_and_entries_are_frozen():
    entry = SelectiveBuildOperator.from_yaml_dict("aten::add", {"name": "aten::add"})
    assert entry == SelectiveBuildOperator.from_legacy_operator_name_without_overload("aten::add")
    assert entry.to_dict() == dict.fromkeys(FLAGS, True)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        entry.name = "aten::sub"


def test_combining_ors_flags_and_keeps_each_debug_entry_once():
    a = SelectiveBuildOperator("aten::add", True, False, False, ["z", "m"])
    b = SelectiveBuildOperator("aten::add", False, True, False, ["m", "a"])
    both = SelectiveBuildOperator("aten::add", True, True, False, ("a", "m", "z"))
    assert combine_operators(a, b) == both
    assert merge_operator_dicts({a.name: a}, {b.name: b}) == {"aten::add": both}
    assert merge_debug_info(None, None) is None
    assert strip_operator_overload_name("aten::add.Tensor") == "aten::add"
    with pytest.raises(InputError, match="name-mismatch"):
        combine_operators(a, attrs.evolve(b, name="aten::add.out"))


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ({"add": "rt"}, [False, False, False]),
        ({"add": "rta"}, [True, True, True]),
        ({"add_Tensor": "rta"}, [False, False, False]),
        ({"add": "rta", "add_out": ""}, [True, False, True]),
        ({"add": "t", "add_out": "r"}, [True, True, False]),
    ],
)
def test_only_a_bare_name_covers_other_overloads(operators, expected):
    assert [getattr(listing(**operators), query)("aten::add.out") for query in QUERIES] == expected


def test_merging_can_make_a_root_that_neither_list_had():
    a, b = listing(add="r"), listing(add="a")
    assert [each.is_root_operator("aten::add.out") for each in (a, b, a | b)] == [False, False, True]


def test_missing_gives_each_reason():
    have = listing(add="", mm="r", mul="r", div="rta")
    assert have.missing(listing(add="r", mm="t", mul="a", sub="", div_out="rt")) == {
        "aten::add": "not listed as a root",
        "aten::mm": "not listed for training",
        "aten::mul": "not listed with all its overloads",
        "aten::sub": "not listed",
    }
    everything = SelectiveBuilder(include_all_operators=True)
    assert list(have.missing(everything)) == ["*"]
    assert not everything.missing(have)


@given(lists, lists, lists)
def test_merging_is_commutative_associative_and_idempotent(a, b, c):
    assert (a | b).to_yaml() == (b | a).to_yaml()
    assert (a | b) | c == a | (b | c)
    assert a | a == a == SelectiveBuilder.from_yaml_str(a.to_yaml())


def as_sets(value):
    if isinstance(value, dict):
        return {key: as_sets(item) for key, item in value.items()}
    return set(value) if isinstance(value, list | tuple) else value


@pytest.mark.torch
@given(documents, documents)
def test_torchgen_agrees_on_every_query_and_merge(first, second):
    selector = pytest.importorskip("torchgen.selective_build.selector")
    ours = [SelectiveBuilder.from_yaml_dict(document) for document in (first, second)]
    theirs = [selector.SelectiveBuilder.from_yaml_dict(document) for document in (first, second)]
    pairs = [*zip(ours, theirs), (ours[0] | ours[1], selector.combine_selective_builders(*theirs))]
    for our, their in pairs:
        assert answers(our) == answers(their)
        assert as_sets(our.to_dict()) == as_sets(their.to_dict())
        reloaded = selector.SelectiveBuilder.from_yaml_str(our.to_yaml())
        assert as_sets(reloaded.to_dict()) == as_sets(their.to_dict())
        for dump in (yaml.safe_dump, yaml.dump):
            assert SelectiveBuilder.from_yaml_str(dump(their.to_dict())) == our


@pytest.mark.torch
def test_torchgen_agrees_on_the_legacy_list():
    selector = pytest.importorskip("torchgen.selective_build.selector")
    theirs = selector.SelectiveBuilder.from_legacy_op_registration_allow_list(set(NAMES), True, True)
    assert SelectiveBuilder.from_yaml_str(yaml.safe_dump(NAMES)).to_dict() == theirs.to_dict()
