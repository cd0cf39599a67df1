import copy
from pathlib import Path

import pytest

import symshape as ss
from symshape.dims import parse_expr
from symshape.program import Assign, Call, Function, Label, Names, Parameter, Symbol, TensorType, Var
from tests.program.support import assert_round_trip, parse, refusal, result_of

FORMAT_1 = Path(__file__).parents[1] / "data/formats/program-1.sym"


def test_the_stored_format_reads_prints_and_runs():
    program = ss.read_program(FORMAT_1)
    assert ss.format_program(program) == FORMAT_1.read_text(encoding="utf-8")
    assert_round_trip(program)
    assert str(ss.run_program(program, {"B": 3}).result[0].device) == "cuda:0"


def test_hidden_metadata_is_written_inline():
    text = ss.format_program(ss.read_program(FORMAT_1), show_meta=False)
    assert "VirtualDevice" not in text
    assert 'device_copy(p, "cpu", virtual_device("cuda", index=0, memory_scope="global"))' in text
    assert 'host=target("llvm", tag="h")' in text


def test_a_program_built_in_code_equals_its_text():
    view = Assign("y", Call("aten::view.default", [Var("x"), [parse_expr("2 * B"), -1]]))
    inputs = [Parameter("x", TensorType(ss.float32, [parse_expr("B"), 8]))]
    built = ss.Program([Symbol("B", min=1)], [Function("main", inputs, [Label("head", [view])], Var("y"))])
    assert built == parse("""
        B = symbol(min=1)
        def main(x: float32[B, 8]):
            "A docstring."
            with label("head"):  # and a comment
                y = torch.ops.aten.view.default(x, (B + B, -1))
                return y
    """)


def test_equality_tells_numbers_of_different_types_apart():
    programs = [
        parse(f"def main():\n    return aten.full([], {value})") for value in ("1", "1.0", "True", "nan")
    ]
    assert [[a == b for b in programs].count(True) for a in programs] == [1] * 4
    assert programs[3] == parse('def main():\n    return aten.full([], float("nan"))')


def test_nested_calls_and_rebound_names_get_names_of_their_own():
    program = parse("""
        B = symbol()
        def main(x: f32[B], inf: f32[B]):
            B = x.shape[0]
            x = aten.relu(aten.neg(x))
            return x, B + 1, inf
    """)
    assert ss.format_program(program).splitlines()[-5:] == [
        "def main(x: f32[B], inf_1: f32[B]):",
        "    B_1 = x.size(0)",
        "    _neg = aten.neg(x)",
        "    x_1 = aten.relu(_neg)",
        "    return x_1, B_1 + 1, inf_1",
    ]


def test_fresh_names_are_valid_and_distinct():
    names = Names({"B"})
    wishes = ["a.b", "a_b", "0", "", "B", "class", "größe", "ﬁ", "fi"]
    assert list(map(names.fresh, wishes)) == [
        "a_b",
        "a_b_1",
        "_0",
        "_",
        "B_1",
        "class_1",
        "größe",
        "fi",
        "fi_1",
    ]


@pytest.mark.parametrize(
    "text", ["", "'", '"', "\\'", "\\", "a\nb\t\x1b[0m", "é\u2028\U0001f600", "\ud800", "# x"]
)
def test_any_label_survives_and_stays_on_one_printable_line(text):
    program = ss.Program([], [Function("main", [], [Label(text, [], {"note": text})])])
    assert_round_trip(program)
    assert all(line.isprintable() for line in ss.format_program(program).split("\n"))


def test_the_initial_table_follows_the_files_own_and_is_left_alone():
    initial = {"Constant": [TensorType(ss.float32, [1]), ss.empty(2)], "Scalar": [{"a": [1]}]}
    before = {"Constant": list(initial["Constant"]), "Scalar": copy.deepcopy(initial["Scalar"])}
    text = 'meta = {{"Constant": [f32[0]]}}\ndef main():\n    return meta[Constant][{}]'
    for index in range(3):
        program = parse(text.format(index), meta=initial)
        assert ss.run_program(program).result.shape == (index,)
        assert_round_trip(program)
    error = refusal(parse, text.format(3), meta=initial)
    assert (error.code, str(error.where)) == ("meta-index", "p.sym:3:27")
    assert initial == before
    error = refusal(parse, "def main():\n    return meta[Missing][0]", meta=initial)
    assert (error.code, str(error.where)) == ("unknown-meta-key", "p.sym:2:17")
    assert "Constant, Scalar" in error.message


def test_a_table_entry_may_be_named_or_be_any_literal():
    text = """
        meta = {"Constant": [f32[2, 3]], "Sizes": [[3, 2]]}
        W = meta["Constant"][0]
        def main():
            return W.view(meta["Sizes"][0]), W.shape[1]
    """
    assert result_of(text) == "(f32[3, 2], 3)"


def test_function_attributes_are_open_and_devices_among_them_are_understood():
    function = parse("""
        @attributes(param_devices=["cpu", "cuda:1"], result_device="cuda")
        @attributes(Primitive=1, compiler={"name": "dnnl", "target": target("llvm -mcpu=znver3")})
        def main(x: T, y):
            return y
    """).entry()
    assert [str(each.type.device) for each in function.parameters] == ["cpu", "cuda:1"]
    assert function.attributes["compiler"]["target"].attributes == (("mcpu", "znver3"),)
    assert (str(function.result_device), function.attributes["Primitive"]) == ("cuda", 1)


@pytest.mark.parametrize(
    ("line", "code", "at", "mentions"),
    [
        ("aten.add(x, x, alhpa=2)", "unknown-attribute", "alhpa", "self, other, alpha"),
        ("aten.add.Tensor(x, x, out=x)", "unknown-attribute", "out", "self, other, alpha"),
        ("aten.add(x, x, alpha=1, alpha=2)", "repeated-attribute", "alpha=2", "alpha"),
        ("aten.mm(x, x, mat2=x)", "repeated-attribute", "mat2", "self, mat2"),
        ("aten.add.Tensor(x, x, 2)", "misplaced-attribute", "aten", "alpha must be given by name"),
        ("aten.mm(x)", "missing-attribute", "aten", "mat2"),
        ("aten.relu(x, fixed=True)", "unknown-attribute", "fixed", "self"),
        ("aten.mm(x, **x)", "bad-program", "**", "NAME=VALUE"),
        ('on_device(x, "cpu", fixd=True)', "unknown-attribute", "fixd", "value, device, fixed"),
        ('on_device(x, "cpu", fixed=True, fixed=False)', "repeated-attribute", "fixed=F", "value, device"),
        ('on_device(x, "cpu", device="cuda")', "repeated-attribute", "device=", "value, device"),
        ('on_device(x, "cpu", fixed=1)', "bad-program", "1", "True or False"),
        ('on_device(x, "gpu")', "bad-device", '"gpu"', "cuda"),
        ("on_device(x, x.device)", "bad-program", "x.dev", "x is a variable"),
        ("on_device(x)", "missing-attribute", "on_", "device"),
        ('device_copy(x, "cpu", "cuda", fixed=True)', "unknown-attribute", "fixed", "source, destination"),
        ('device_copy(x, "cpu", "cuda", True)', "misplaced-attribute", "True", "source, destination"),
        ('main(x, device="cpu")', "unknown-attribute", "device", "x"),
        ("y: f32[4](stride=[1]) = x", "unknown-attribute", "stride", "did you mean strides"),
        ("y: f32[4](strides=[1, 1]) = x", "bad-program", "[1, 1]", "1 stride"),
        ("y: f32[4](override_sizes=[1]) = x", "misplaced-attribute", "[1]", "python_policy"),
        ("y: f33[4] = x", "unknown-dtype", "f33", "f32"),
        ("y: f32[S] = x", "unknown-name", "S", "S = symbol()"),
        ("y: f32[2.5] = x", "bad-program", "2.5", "integers"),
        ("aten.rellu(x)", "unknown-operator", "aten", "aten::relu"),
        ("aten.add.tensor(x, x)", "unknown-operator", "aten", "aten::add.Tensor"),
        ("relu(x)", "unknown-function", "relu", "aten.relu"),
        ("torch.rellu(x)", "unknown-function", "torch", "did you mean relu"),
        ("torch.sum(x, axis=0, dim=1)", "repeated-attribute", "dim=", "twice"),
        ("torch.sum(x, dims=1)", "unknown-attribute", "dims=", "did you mean dim"),
        ("F.interpolate(x, sise=2)", "unknown-attribute", "sise", "did you mean size"),
        ("F.embedding(x)", "schema-mismatch", "F.", "weight"),
        ("F.dropout(x, train=False)", "schema-mismatch", "F.", "training"),
        ("F.nll_loss(x, x, reduction='all')", "bad-argument", "F.", "none, mean, sum"),
        ("x.transpose(*x.shape)", "bad-program", "*", "can be spread"),
        ("größe = aten.relu(größer)", "unknown-name", "größer", "größer"),
        ("y = x.grad", "unknown-attribute", "x.", "shape"),
        ("x.size()", "bad-program", "x.", "no effect"),
        ("y = [each for each in x]", "bad-program", "[", "a list"),
        ("y = 1 // 0", "division-by-zero", "1", "zero"),
        ("y = 9**9**9", "limit", "9**9", "exponent"),
        ("y = [0] * 10**9", "limit", "[0]", "items"),
        ("for i in x: pass", "bad-program", "for", "loops"),
        ("return x; aten.neg(x)", "bad-program", "aten", "never run"),
        ("y = main(x)", "recursion", "main", "main -> main"),
        ('__import__("os").system("true")', "unknown-function", "__import__", "no function"),
        ("y = (", "syntax", "(", "never closed"),
    ],
)
def test_a_bad_statement_is_refused_with_its_place_and_cause(line, code, at, mentions):
    error = refusal(parse, f"def main(x: T):\n    {line}\n")
    assert (error.code, str(error.where)) == (code, f"p.sym:2:{5 + line.index(at)}")
    assert mentions in error.message


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("import os", "bad-program"),
        ("print(1)", "bad-program"),
        ("B = symbol(minimum=1)", "unknown-attribute"),
        ("B = symbol(8)", "misplaced-attribute"),
        ("B = symbol(min=1, min=2)", "repeated-attribute"),
        ("B = symbol(min=4, hint=2)", "bad-symbol"),
        ("B = symbol(); B = symbol()", "repeated-name"),
        ("inf = symbol()", "reserved-name"),
        ("def main(): pass", "repeated-name"),
        ("def on_device(): pass", "reserved-name"),
        ("def f(a, a): pass", "repeated-name"),
        ("def f(*a): pass", "bad-program"),
        ('meta = {"A": [1], "A": [2]}', "repeated-attribute"),
        ('meta = {"A": 1}', "bad-program"),
        ("@staticmethod", "bad-program"),
        ("@attributes(a=1, a=2)", "repeated-attribute"),
        ("@attributes(a=1)\n@attributes(a=2)", "repeated-attribute"),
        ('@attributes(result_devcie="cpu")', "misplaced-attribute"),
        ('@attributes(device="cpu")', "misplaced-attribute"),
        ('@attributes(param_devices=["cpu", "cpu"])', "bad-program"),
        ('@attributes(param_devices=["cuda"])', "device-conflict"),
        ("A = [0] * 1000; B = [A] * 1000", "limit"),
        ('A = "x" * 2', "bad-program"),
        ("A = " + "[" * 40 + "]" * 40, "limit"),
        ("A = " + "(" * 300 + ")" * 300, "limit"),
        ("A = " + "9" * 5000, "limit"),
        ("A = f32[[1] * 65]", "limit"),
        ("A = ['a long enough string'] * 90_000\n" + "\n".join(f"A{n} = A" for n in range(40)), "limit"),
        ("\0", "syntax"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_top_level_is_refused(lines, code):
    error = refusal(parse, lines + '\ndef main(x: T(device="cpu")):\n    return x\n')
    assert error.code == code
    assert error.where.line is not None


@pytest.mark.parametrize("text", ["", "# nothing\n", "B = symbol()"])
def test_a_program_needs_a_function(text):
    assert "no function" in refusal(parse, text).message
