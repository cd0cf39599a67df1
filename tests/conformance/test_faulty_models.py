"""Each fault is one edit to the model's source. The right rule must be the first of its chapter to fail."""

import inspect
import textwrap

import pytest

from symshape.conformance import answer, metadata, report
from symshape.conformance.runner import Run
from symshape.conformance.selection import select_vectors
from symshape.tensor import TensorImpl, flags, formats, queries

FAULTS = {
    "trusts the raw bit": (
        "check.custom-policy",
        TensorImpl.symbolic_status,
        "self.policy.effective is DEFAULT",
        "not self.policy.symbolic_bit",
    ),
    "reads a set bit as definitely": (
        "check.stale-bit",
        TensorImpl.symbolic_status,
        "self.meta.env is not None",
        "self.policy.symbolic_bit",
    ),
    "may_have is the raw bit": (
        "check.predicates",
        TensorImpl.may_have_symbolic_sizes_strides,
        "not self.does_not_have_symbolic_sizes_strides()",
        "self.policy.symbolic_bit",
    ),
    "== for >= on the policy": ("policy.order", TensorImpl.matches_policy, ">=", "=="),
    "ignores the Python request": (
        "policy.requests",
        TensorImpl.matches_policy,
        "self.policy.effective",
        "self.policy.custom",
    ),
    "no size-1 exemption": ("layout.size-one", flags._packs_in_order, "(sizes[dim] == 1) | ", ""),
    "no shortcut for empty tensors": ("layout.empty", flags._is_empty, "size == 0", "False"),
    "strides-like allows no gap": ("layout.strides-like", flags._ascends_in_order, ">= floor", "== floor"),
    "an ambiguous layout is strides-like": (
        "layout.strides-like-ambiguous",
        flags._ascends_in_order,
        "floor != strides[1]",
        "True",
    ),
    "a size of 0 zeroes strides": (
        "meta.contiguous-strides",
        formats.contiguous_strides,
        "_plain_strides(sizes)",
        "tuple(__import__('math').prod(sizes[dim + 1 :]) for dim in range(len(sizes)))",
    ),
    "strides wait for CustomSizes": (
        "accessor.strides",
        TensorImpl.sym_strides,
        "CUSTOM_STRIDES",
        "CUSTOM_SIZES",
    ),
    "an int accessor ignores the bit": (
        "accessor.bit-int",
        TensorImpl._refuse_symbolic,
        "self.policy.symbolic_bit",
        "self.meta.env is not None",
    ),
    "takes any flag from Python": (
        "override.python-type",
        queries.flag_from,
        "answer, bool)",
        "answer, object)",
    ),
    "set_size is refused too early": ("mutator.size", TensorImpl.set_size, "CUSTOM_SIZES", "CUSTOM_STRIDES"),
    "a detached copy drops the bit": (
        "mutator.detach",
        TensorImpl.shallow_copy_and_detach,
        "self.policy.symbolic_bit",
        "False",
    ),
    "the observer may guard": ("observer.no-guard", metadata._observe, "with forbid_guards():", "if True:"),
}


def edited(function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source
    namespace = {}
    exec(source.replace(old, new), function.__globals__, namespace)
    return namespace[function.__name__].__code__


@pytest.mark.parametrize(("rule", "function", "old", "new"), FAULTS.values(), ids=FAULTS)
def test_the_report_names_the_rule(monkeypatch, rule, function, old, new):
    vectors = select_vectors([rule.partition(".")[0]])
    monkeypatch.setattr(function, "__code__", edited(function, old, new))
    run = Run()
    for vector in vectors:
        run.record(vector, answer(vector.case))
    results = report.to_json(run, shown_per_rule=1)
    assert not results["ok"]
    assert next(name for name, counts in results["rules"].items() if counts["failed"]) == rule
