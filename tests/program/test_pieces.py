"""A long text is parsed a piece at a time, and must read exactly as it would whole."""

import pytest

import symshape as ss
from symshape.program import statements_in
from symshape.program.parsing import pieces, source

STEPS = ["x = aten.relu(x)", "", "# a comment", "x = aten.add(", "    x,", "    x,", ")"] * 10
UNEVEN = ["x = aten.add(x", *["+ x"] * 40, ", x)"]


def indented(lines, by="    "):
    return [by + line for line in lines]


def main(lines, by="    "):
    return "\n".join(["def main(x: f32[2]):", *indented(lines, by), by + "return x"])


TEXTS = {
    "flat": main(STEPS),
    "tabs": main(STEPS, "\t"),
    "labels": main(['with label("a"):', *indented(['with source("m.py:1"):', *indented(STEPS)])] * 2),
    "functions": main(STEPS).replace("main", "other") + "\n" + main(STEPS),
    "code in a docstring": main(['"""', *STEPS, '"""', *STEPS]),
    "code in a label's name": main(['with label("""', *STEPS, '"""):', "    pass"]),
    "a long call": main(UNEVEN),
    "a syntax error": main([*STEPS, "x = = 1", *STEPS]),
    "an unknown name": main([*STEPS, "x = aten.relu(y)", *STEPS]),
    "an early return": main(["return x", *STEPS]),
}


def reading(text):
    try:
        program = ss.parse_program(text)
    except ss.InputError as error:
        return error.code, error.message, error.where
    return program, [each.where for function in program.functions for each in statements_in(function.body)]


@pytest.mark.parametrize("name", TEXTS)
def test_pieces_read_as_the_whole(name, monkeypatch):
    whole = reading(TEXTS[name])
    monkeypatch.setattr(pieces, "_MIN_LINES", 3)
    assert pieces.find_pieces(TEXTS[name].split("\n"))
    assert reading(TEXTS[name]) == whole


@pytest.mark.parametrize("name", ["flat", "tabs", "labels", "functions"])
def test_an_ordinary_text_is_never_parsed_whole(name, monkeypatch):
    texts, parse = [], source.ast.parse
    monkeypatch.setattr(pieces, "_MIN_LINES", 3)
    with monkeypatch.context() as patch:
        patch.setattr(source.ast, "parse", lambda text: texts.append(text) or parse(text))
        ss.parse_program(TEXTS[name])
    assert max(text.count("aten") for text in texts) < TEXTS[name].count("aten") * 0.7
