import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import profiler
from symshape.dims import evaluate, holds, parse_condition, parse_expr
from symshape.program import read_program
from tests.report.support import EXAMPLES, report_of
from tests.trace.support import TRACES, odd

LABELS = ["</script><script>document.title='run'</script>", "<!--<script>", "<img src=x onerror=y>", "$data"]
BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.lasttag not in ("script", "style"):
            self.texts.append(text)

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


def labelled_page():
    lines = [line for label in LABELS for line in (f"with label({label!r}):", "    aten.relu_(x)")]
    return report_of("x: f32[B, 1000]", "check(B % 8 == 0)", *lines, "return x").to_html()


@pytest.fixture
def render(tmp_path):
    def run(markup, script=""):
        if script:
            markup = re.sub(r"<meta http-equiv.*>", "", markup) + f"<script>{script}</script>"
        (tmp_path / "page.html").write_text(markup, encoding="utf-8")
        command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        done = subprocess.run([*command, (tmp_path / "page.html").as_uri()], capture_output=True, timeout=120)
        assert re.findall(r":CONSOLE.*", done.stderr.decode()) == []
        return done.stdout.decode()

    if not BROWSER:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    return run


def test_the_file_refers_to_nothing_and_no_label_becomes_markup():
    markup = labelled_page()
    page = Page(markup)
    assert page.count("script") == 2
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & attributes.keys()]
    assert re.findall(r"https?://[^\"]*|url\(|@import", markup) == ["http://www.w3.org/2000/svg"]
    data = json.loads(re.search(r'id="data">(.*?)</script>', markup)[1])
    assert list(data["labels"]) == LABELS


@pytest.mark.external
def test_labels_stay_text_in_the_browser(render):
    page = Page(render(labelled_page()))
    assert [page.texts.count(label) for label in LABELS] == [2] * len(LABELS)  # The table and the tree.
    assert (page.count("script"), page.count("img")) == (2, 0)
    assert "<program> - symprof report" in page.texts


@pytest.mark.external
def test_the_page_shows_statuses_memory_and_growth(render):
    page = Page(render(profiler.report(read_program(EXAMPLES / "ragged.sym")).to_html()))
    statuses = [each["data-status"] for _, each in page.tags if {"data-status", "title"} <= each.keys()]
    assert statuses[:4] == ["definitely_not", "definitely_not", "maybe", "definitely"]
    assert page.count("svg") == 4
    assert "3.2 kB at the peak, in call 2, aten::mul.Tensor" in page.texts


@pytest.mark.external
def test_a_new_size_changes_the_figures_and_may_break_a_guard(render):
    script = "const B = find('input'); B.value = 500; B.dispatchEvent(new Event('input'));"
    texts = Page(render(labelled_page(), script)).texts
    assert "2 MB at B = 500" in texts
    assert "These figures may be wrong: the formulas need B % 8 == 0." in texts


@pytest.mark.external
def test_real_traces_render(render):
    trained = profiler.report(profiler.read_trace(TRACES / "models" / "mlp_train.B3.S17.json.gz"))
    assert "3,871,104" in Page(render(trained.to_html())).texts
    assert Page(render(profiler.report(profiler.read_trace(odd("empty"))).to_html())).count("svg") == 0


@pytest.mark.external
def test_the_page_evaluates_formulas_as_python_does(render):
    sizes = {"B": 7, "é": 2**40 + 1}
    formulas = ["3*B**2*é - B - 1", "-B**2 + (5 - é)//3", "(B - é) % 5*2", "max(B, min(é//B, 9), -2)"]
    guards = ["B % 7 == 0 and (é < 3 or B != 1)", "B > 7 or B >= é and B <= 7"]
    script = f"""
        const at = new Map(Object.entries({json.dumps(sizes)}).map(([name, size]) => [name, BigInt(size)]));
        document.title = {json.dumps(formulas + guards)}.map((text) => evaluate(text, at)).join(" ");"""
    found = html.unescape(re.search("<title>(.*)</title>", render(labelled_page(), script))[1])
    expected = [evaluate(parse_expr(text), sizes) for text in formulas]
    expected += [holds(parse_condition(text), sizes) for text in guards]
    assert found.split() == list(map(json.dumps, expected))
