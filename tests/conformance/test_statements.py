import json
import os

import symshape as ss
from symshape.conformance.operators.names import core_aten
from symshape.conformance.statements import state_rule
from symshape.ops import find_op
from tests.tools import generate_rule_page

IS_LONG = os.environ.get("SYMSHAPE_TEST_PROFILE") == "long"


def test_a_matrix_product(symshape_cli):
    (stated,) = json.loads(symshape_cli("rule", "mm", "--json").stdout)
    assert stated["schema"] == "aten::mm(Tensor self, Tensor mat2) -> Tensor"
    assert list(stated["requires"]) == [
        "self must have 2 dims",
        "mat2 must have 2 dims",
        "self's columns and mat2's rows must be equal",
        "self and mat2 must have one dtype",
    ]
    assert stated["formulas"] == ["self=[A, B], mat2=[B, C] -> [A, C]"]
    assert stated["results"]["result"]["strides"] == "contiguous" and stated["example"].startswith(
        "mm(float32["
    )


def test_a_property_is_stated_by_cases():
    result = state_rule(find_op("sum.dim_IntList")).results["result"]
    assert result["sizes"] == "those of self, reduced over dim (ops.reduction)"
    assert result["dtype"] == (
        "the argument dtype if dtype is given; int64 if self is integer or bool; otherwise that of self"
    )


def test_edge_cases_show_what_the_formulas_leave_out():
    edges = state_rule(find_op("narrow_copy")).edge_cases
    assert "start=-" in edges["start is negative"] and "self has no dims" not in edges
    assert state_rule(find_op("unfold")).edge_cases["self has no dims"].startswith("unfold(float32[], ")


def test_a_value_that_varies_is_named():
    assert (
        "indices must have grad_output.dim() dims"
        in state_rule(find_op("max_pool2d_with_indices_backward")).requires
    )


def test_an_operator_that_takes_a_storage_does_not_stop_the_others(symshape_cli):
    result = symshape_cli("rule", "set_.source_Storage", "t")
    assert result.exit_code == 0 and "could be drawn" in result.stdout and "aten::t(" in result.stdout


def test_the_statement_follows_the_rule():
    schema = "stated::grow(Tensor x, int by) -> Tensor"
    ss.register_op(schema)(lambda x, by: ss.empty([size + by * by for size in x.shape], dtype=ss.bool))
    before = state_rule(find_op("stated::grow"))
    assert before.results["result"]["dtype"] == "bool" and "by**2" in before.formulas[0]
    ss.register_op(schema)(lambda x, by: ss.empty_like(x))
    after = state_rule(find_op("stated::grow")).results["result"]
    assert (after["sizes"], after["dtype"]) == ("those of x", "that of x")


def test_the_page_is_current():
    """To rewrite it: python -m tests.tools.generate_rule_page"""
    page = generate_rule_page.TARGET.read_text(encoding="utf-8")
    assert page.startswith(generate_rule_page.INTRODUCTION) and page.count("\n## ") == len(core_aten())
    for op in core_aten()[:: 1 if IS_LONG else 12]:
        assert generate_rule_page.section(op) in page
