import json
import re

import profiler
from tests.report.support import LABELS, RECORDED, labelled_report, report_of


def data_of(markup):
    return json.loads(re.search(r'id="data">(.*?)</script>', markup)[1])


def test_the_file_refers_to_nothing_and_no_label_becomes_markup():
    markup = labelled_report().to_html()
    assert markup.count("<script") == markup.count("</script>") == 2
    assert not re.search(r"<[^>]*\s(src|href)=", markup.partition("<script")[0])
    assert re.findall(r"https?://[^\"]*|url\(|@import", markup) == ["http://www.w3.org/2000/svg"]
    assert [group["name"] for group in data_of(markup)["groups"]["labels"]] == LABELS


def test_the_page_keeps_the_symbols_that_were_given_values():
    report = profiler.report(RECORDED, {"S": 1000})
    fit = report.largest(10**8)
    data = data_of(report.to_html(fit))
    assert {each["name"]: each["value"] for each in data["symbols"]} == {"B": str(fit.value), "S": "1000"}
    assert data["fit"] == {"budget": "100000000", "symbol": "B", "devices": ["cpu"]}


def test_a_number_from_the_data_gets_a_box_only_if_a_figure_needs_it():
    lines = "n = aten.item(aten.sum(x))", "return aten.nonzero(x)"
    symbols = data_of(report_of("x: i64[B]", *lines).to_html())["symbols"]
    assert [(each["name"], each["kind"]) for each in symbols] == [
        ("B", "free"),
        ("S", "free"),
        ("u1", "data"),
    ]


def test_a_run_that_needs_its_values_keeps_them():
    lines = "x: f32[N]", "return aten.unbind(aten.nonzero(x))"
    data = data_of(report_of(*lines, symbols="N = symbol()\n", bindings={"N": 0}).to_html())
    assert (data["fixed"], data["symbols"]) == ({"N": "0"}, [])
