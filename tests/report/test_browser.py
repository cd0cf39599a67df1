"""The page, used as a reader would use it."""

import json
import re

import pytest

import profiler
from symshape.dims import evaluate, holds, parse_condition, parse_expr
from symshape.program import parse_program, read_program
from tests.report.browser import CHROMIUM, chromium
from tests.report.support import EXAMPLES, LABELS, RECORDED, labelled_report, report_of
from tests.trace.support import TRACES, odd

pytestmark = pytest.mark.external
PEAK = "#totals .exact >> nth=0"


@pytest.fixture(scope="module")
def tab():
    pytest.importorskip("playwright")
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def show(tab, tmp_path):
    def open_page(report=None, fit=None, width=1200):
        (tmp_path / "page.html").write_text((report or profiler.report(RECORDED)).to_html(fit), "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    errors = []
    listeners = {"pageerror": lambda error: errors.append(error), "console": lambda text: errors.append(text)}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_default_timeout(10_000)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert errors == []


def type_in(page, **boxes):
    for name, text in boxes.items():
        page.get_by_label(name if name == "Budget" else f"{name} =", exact=True).fill(str(text))


def rows(page, table):
    return [
        line.split("\t") for line in page.locator(f"{table} > div > table > tbody > tr").all_inner_texts()
    ]


def peak_at(**sizes):
    return f"{profiler.report(RECORDED, sizes).peak_memory['cpu']:,}"


def shows_a_figure(page):
    return bool(re.search(r"\d ?[kMGTPE]?(B|FLOP)\b", page.inner_text("main").partition("What is not")[0]))


def test_the_peak_lists_its_tensors_and_leads_to_their_calls(show):
    page = show()
    type_in(page, B=100, S=4)
    assert page.inner_text("#chosen") == (
        f"At the peak: {peak_at(B=100, S=4)} bytes in 7 tensors, "
        "during aten::linear in layers.1.fc at model.py:10"
    )
    assert "activations 922 kB" in page.inner_text("#categories")
    assert page.locator("#timeline .band").count() == 6
    made = ["activations", "layers.0.fc", "aten::linear", "model.py:10"]
    assert rows(page, "#live")[0] == ["hidden", "410 kB", "float32[100, 4, 256]", *made]
    page.click("#live >> text=aten::scaled_dot_product_attention")
    assert "layers.0.attention" in page.inner_text("#tree .found")
    assert page.evaluate("document.activeElement.matches('.found')")
    page.select_option("#grouping", "module")
    assert rows(page, "#live")[0][:2] == ["layers.*.fc", "709 kB"]


@pytest.mark.parametrize("within_step", [0.1, 0.9])
def test_either_half_of_a_step_is_its_call(show, within_step):
    page = show()
    page.locator("#timeline svg").scroll_into_view_if_needed()
    band = page.locator("#timeline .band >> nth=0").bounding_box()
    page.mouse.click(band["x"] + (1 + within_step) * band["width"] / 12, band["y"] + band["height"] - 5)
    assert page.inner_text("#timeline figcaption").endswith("in call 1, aten::view")
    assert page.inner_text("#chosen").startswith("In call 1: 261,888 bytes in 5 tensors")
    page.press("#moment", "ArrowRight")
    assert page.inner_text("#chosen").startswith("In call 2: ")
    page.click("text=Go to the peak")
    assert page.inner_text("#chosen").startswith("At the peak")


def test_the_options_carry_over_and_the_largest_size_is_exact(show):
    report = profiler.report(RECORDED, {"S": 2048})
    fit = report.largest(80 * 10**9)
    page = show(report, fit)
    assert [box.input_value() for box in page.locator("#bar [type=text]").all()] == [
        str(fit.value),
        "2048",
        "80GB",
    ]
    assert f"The largest B that fits is {fit.value:,}, with a peak of {fit.peak:,} bytes" in page.inner_text(
        "#fits"
    )
    assert page.locator("#memory .budget").count() == page.locator("#fits .budget").count() == 1
    type_in(page, B=fit.value + 1)
    assert "bytes over the budget" in page.inner_text("#totals")
    type_in(page, S=100, Budget="1.5 GiB")
    expected = profiler.report(RECORDED, {"S": 100}).largest(3 << 29)
    page.click(f"text=Use B = {expected.value}")
    assert page.inner_text(PEAK) == f"{expected.peak:,}"


@pytest.mark.parametrize(
    ("declared", "check", "budget", "answer"),
    [
        ("max=64, hint=8", "B > 0", 8000, "is 64, with a peak of 5,120 bytes. That is the top of its range."),
        ("min=1, hint=8", "B <= 32", 8000, "is 32, with a peak of 2,560 bytes. Memory would allow more"),
        ("min=1, hint=8", "B % 8 == 0", 8000, "is 96, with a peak of 7,680 bytes. Memory would allow more"),
        ("min=2, hint=8", "B > 0", 159, "No B fits: at B = 2 the peak is 160 bytes."),
    ],
)
def test_the_largest_size_respects_ranges_and_guards(show, declared, check, budget, answer):
    lines = f"check({check})", "return aten.relu(x)"
    page = show(report_of("x: f32[B, 10]", *lines, symbols=f"B = symbol({declared})\n"))
    type_in(page, Budget=budget)
    assert answer in page.inner_text("#answers")


def test_work_is_ranked_at_the_typed_sizes_and_opens_onto_its_calls(show):
    page = show()
    ranked = [row[0] for row in rows(page, "#ranking")]
    assert ranked == ["layers.*", "layers.*.fc", "layers.*.attention", "(no module)"]
    page.check("text=By operator")
    assert rows(page, "#ranking")[0][0] == "aten::linear"
    type_in(page, S=4096)
    assert rows(page, "#ranking")[0][0] == "aten::scaled_dot_product_attention"
    page.click("#ranking th >> text=calls")
    assert rows(page, "#ranking")[0][0] == "aten::view"
    page.click("#ranking >> text=aten::linear")
    assert "float32[3, 4096, 64]float32[256, 64] →float32[3, 4096, 256]" in page.inner_text(
        "#ranking .details"
    )
    assert "65536*B*S" in page.inner_text("#ranking .details")


def test_the_tree_is_searched_and_shows_a_far_call(show):
    page = show(report_of("x: f32[B]", *["aten.neg_(x)"] * 500, "with label('far'):", "    aten.exp_(x)"))
    page.fill("#search", "EXP")
    assert page.inner_text("#found-count") == "1 found"
    page.click("#matches button")
    assert page.inner_text("#tree .found").startswith("aten::exp_")
    assert page.locator("#tree .row").count() < 30


def test_flops_mean_the_same_in_the_table_and_in_the_tree(show):
    page = show()
    page.check("text=By label")
    page.check("text=Exact figures")
    forward = profiler.report(RECORDED, {"B": 3, "S": 17}).labels["forward"]
    expected = [f"{forward.flops:,} + unknown", f"{forward.attention_flops:,}"]
    assert rows(page, "#ranking")[0][3:5] == expected
    assert page.locator("#branches summary >> nth=0").locator("> span").all_inner_texts()[1:3] == expected
    assert (
        page.locator("#tree .heading span").all_inner_texts()[1:]
        == page.locator("#ranking th").all_inner_texts()[3:6]
    )


def test_what_is_not_known_is_said(show):
    page = show()
    unknowns = page.inner_text("#unknowns")
    assert "S <= 4096 from model.py:10" in unknowns
    assert "the loss was finite on random data from train.py:20" in unknowns
    assert "my::log: it has no rule" in unknowns
    page.check("text=By operator")
    assert next(row[3:6] for row in rows(page, "#ranking") if row[0] == "my::log") == [
        "unknown",
        "0",
        "unknown",
    ]
    assert not page.is_visible("#maybe")


def test_a_ragged_or_data_dependent_size_starts_empty(show):
    page = show(profiler.report(read_program(EXAMPLES / "ragged.sym")))
    assert page.get_by_label("J =").input_value() == ""
    assert "J is a ragged size" in page.inner_text("#unknown-sizes")
    assert "Type a value for J" in page.inner_text("#totals .total >> nth=0")
    assert "a subclass answers for its sizes" in page.inner_text("#maybe")
    assert "maybe symbolic" in page.inner_text("#branches")
    type_in(page, J=10)
    assert page.inner_text(PEAK) == "3,968"
    page = show(report_of("x: f32[B]", "aten.neg(x)", "return aten.nonzero(x)"))
    assert "u0 depends on the data, through aten::nonzero at <program>:5" in page.inner_text("body")
    assert not page.is_visible("#timeline")


def test_the_figures_match_the_boxes_after_going_back(show):
    page = show()
    type_in(page, B=64, S=2048)
    assert page.evaluate("location.hash") == "#B=64&S=2048"
    page.goto("about:blank")
    page.go_back()
    assert (page.get_by_label("B =").input_value(), page.inner_text(PEAK)) == ("64", peak_at(B=64, S=2048))
    page.goto(page.url.partition("#")[0] + "#B=5&S=2048")
    page.wait_for_selector(f"text={peak_at(B=5, S=2048)}")


def test_no_figure_shows_while_any_box_is_invalid(show):
    page = show()
    problems = {"": "needs a value", "0": "at least 1", "2k": "whole number", "1e30": "whole number"}
    problems |= {"9" * 30: "at most 9,223,372", str(2**60): "more than 2**63 - 1 elements"}
    for text, problem in problems.items():
        type_in(page, B=text, S=len(text) + 2)
        assert problem in page.inner_text("#problems")
        assert not shows_a_figure(page)
    type_in(page, B=1, Budget="lots")
    assert "such as 80GB" in page.inner_text("#problems")
    type_in(page, S=17, Budget="")
    assert shows_a_figure(page)
    assert page.inner_text(PEAK) == peak_at(B=1, S=17)


def test_a_size_outside_a_guard_names_it_and_the_way_out(show):
    lines = "x: f32[B, 4]", "return aten.neg(aten.squeeze(x))"
    page = show(report_of(*lines))
    type_in(page, B=1)
    assert re.search(r"only where B (>= 2|!= 1), from aten::squeeze.*--set B=1", page.inner_text("#problems"))
    assert not shows_a_figure(page)
    assert show(report_of(*lines, bindings={"B": 1})).inner_text(PEAK) == "32"


def test_exact_figures_are_reached_by_keyboard(show):
    page = show()
    type_in(page, B=7777, S=4019)
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == peak_at(B=7777, S=4019)
    assert rows(page, "#live")[0][1] == f"{7777 * 4019 * 1024:,}"


def test_a_narrow_window_cuts_nothing_off_and_keeps_the_boxes_in_view(show):
    page = show(width=390)
    page.press("#moment", "Home")
    for _ in range(2):
        page.press("#moment", "ArrowRight")
    for selector in "html", "#chosen", "#timeline figcaption":
        assert page.eval_on_selector(selector, "each => each.scrollWidth <= each.clientWidth")
    assert "aten::scaled_dot_product_attention" in page.inner_text("#chosen")
    page.locator("#tree").scroll_into_view_if_needed()
    assert 0 <= page.get_by_label("B =").bounding_box()["y"] < 100


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(show, scheme):
    def luminance(name):
        digits = page.evaluate("name => getComputedStyle(document.body).getPropertyValue(name)", f"--{name}")
        channels = bytes.fromhex(digits.replace("#fff", "#ffffff").lstrip("#")[:6])
        linear = [((each / 255 + 0.055) / 1.055) ** 2.4 for each in channels]
        return 0.05 + sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear))

    page = show()
    page.emulate_media(color_scheme=scheme)
    for ink in "ink", "faint", "blue", "orange", "green", "red":
        for ground in "page", "card":
            darker, lighter = sorted([luminance(ink), luminance(ground)])
            assert lighter / darker >= 5.5, (ink, ground)


def test_users_text_stays_text_and_our_own_has_no_backticks(show):
    page = show(labelled_report())
    page.check("text=By label")
    assert [page.inner_text("body").count(label) for label in LABELS] == [2] * len(LABELS)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.title() == "<program> - symprof report"
    page = show(profiler.report(read_program(EXAMPLES / "embedding.sym")))
    assert "as by symshape plan" in page.inner_text("body")
    assert "`" not in page.inner_text("body")


def test_real_traces_render(show):
    page = show(profiler.report(profiler.read_trace(TRACES / "models" / "mlp_train.B3.S17.json.gz")))
    assert "3,871,104" in page.inner_text("#totals")
    assert "gradients" in page.inner_text("#categories")
    assert show(profiler.report(profiler.read_trace(odd("empty")))).locator("svg").count() == 0
    assert (
        show(report_of("x: f32[3]", "return x")).inner_text("#chosen") == "At the peak: 12 bytes in 1 tensor"
    )


def test_the_page_evaluates_formulas_as_python_does(show):
    sizes = {"B": 7, "é": 2**40 + 1}
    formulas = ["3*B**2*é - B - 1", "-B**2 + (5 - é)//3", "(B - é) % 5*2", "max(B, min(é//B, 9), -2)"]
    guards = ["B % 7 == 0 and (é < 3 or B != 1)", "B > 7 or B >= é and B <= 7"]
    script = """([sizes, texts]) => {
        const at = new Map(Object.entries(sizes).map(([name, size]) => [name, BigInt(size)]));
        return texts.map((text) => String(evaluate(text, at)));
    }"""
    expected = [evaluate(parse_expr(text), sizes) for text in formulas]
    expected += [holds(parse_condition(text), sizes) for text in guards]
    assert show().evaluate(script, [sizes, formulas + guards]) == list(map(json.dumps, expected))


def test_roofline_times_follow_the_sizes_as_the_command_gives_them(show):
    page = show(profiler.report(RECORDED, hardware="h100"))
    type_in(page, B=64, S=2048)
    expected = profiler.report(RECORDED, {"B": 64, "S": 2048}, hardware="h100")
    card = page.inner_text("#totals .total:has-text('Roofline time')")
    assert f"{expected.roofline_time_us:,.3f} µs" in card
    assert "A lower bound on NVIDIA H100" in card
    assert page.locator("#roofline .point").count() == 4
    assert "aten::scaled_dot_product_attention" in page.inner_text("#roofline figcaption")


def test_measured_time_ranks_the_work(show):
    report = profiler.report(profiler.read_trace(EXAMPLES / "gpu-profile.json"))
    page = show(report)
    page.check("text=Exact figures")
    name, costs = max(report.operators.items(), key=lambda each: each[1].device_time_us)
    first = rows(page, "#ranking")[0]
    assert (first[0], first[-1]) == (name, f"{costs.device_time_us:,g} µs")
    assert f"{report.device_time_us:,g} µs" in page.inner_text("#totals")
    assert page.locator("#roofline .point").count() > 0
    assert "No peak is predicted" in page.inner_text("#fits")


def test_one_box_fills_every_size_from_data(show):
    page = show(
        report_of("x: f32[99]", "return aten.nonzero(x), aten.nonzero(x), aten.nonzero(x)", symbols="")
    )
    page.get_by_label("Every size from data").fill("10")
    assert page.inner_text(PEAK) == str(4 * 99 + 3 * 80)


def test_collectives_are_listed_by_group_at_the_typed_sizes(show):
    reduce = "opaque('_c10d_functional::all_reduce', x, 'sum', '{}', estimate=f32[B, 250])"
    body = "".join(f"    {reduce.format(group)}\n" for group in ("dp", "dp", "<b>tp"))
    text = "B = symbol(hint=1)\n@attributes(world_size=4, groups={'dp': [0, 2]})\ndef main(x: f32[B, 250]):\n"
    page = show(profiler.report(parse_program(text + body)))
    type_in(page, B=7)
    assert rows(page, "#collectives > div") == [
        ["all_reduce", "dp", "2", "2", "14 kB"],
        ["all_reduce", "<b>tp", "not recorded", "1", "7 kB"],
    ]


def test_a_lifted_program_shows_its_range_and_fits_the_high_end(show):
    sizes = [{"B": 3, "S": 17}, {"B": 5, "S": 23}]
    traces = [
        (at, profiler.read_trace(TRACES / "models" / "mlp.B{B}.S{S}.json.gz".format(**at))) for at in sizes
    ]
    report = profiler.report(profiler.lift(traces).program, {"S": 100})
    fit = report.largest(10**9)
    page = show(report, fit)
    page.check("text=Exact figures")
    assert f"and at most {fit.peak:,}" in page.inner_text("#totals")
    assert f"The largest B that fits is {fit.value:,}," in page.inner_text("#answers")
    assert "A trace records no frees" in page.inner_text("#memory")
    type_in(page, B=fit.value + 1)
    assert ("It may not fit" in page.inner_text("#totals")) == (fit.value_at_best > fit.value)
