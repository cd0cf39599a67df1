import pytest

import symshape as ss
from symshape.ops import Observer, observing
from symshape.program import describe
from tests.program.support import assert_round_trip, parse, refusal, result_of

HEAD = "B = symbol(min=2, max=99, hint=8)\ndef main(x: f32[B, 6], w: f32[6, 6], i: i64[()]):\n    "


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return x @ w + 1", "f32[B, 6]"),
        ("return 2 - x, 1 / i, 2**i, -i, x > 0", "(f32[B, 6], f32[()], i64[()], i64[()], bool[B, 6])"),
        ("return x.T", "f32[6, B](strides=[1, 6])"),
        ("return x[1:, None, 2]", "f32[B - 1, 1](strides=[6, 6], offset=8)"),
        ("return x[[0, 1]], x[0, 1]", "(f32[2, 6], f32[()](offset=1))"),
        ("return x.view(-1), x.view(B, 2, 3), x.view(int32)", "(f32[6*B], f32[B, 2, 3], i32[B, 6])"),
        ("return x.half(), x.cuda(), x.to(torch.long)", '(f16[B, 6], f32[B, 6](device="cuda:0"), i64[B, 6])'),
        ("return x.where(x > 0, 0.0)", "f32[B, 6]"),
        ("n, d = x.shape; return aten.view(x, [n * d // 2, 2])", "f32[3*B, 2]"),
        ("return aten.view(x, x.shape[:-1] + (2, 3))", "f32[B, 2, 3]"),
        (
            "return aten.sym_size.int(x, 0) + 1, len(x), x.numel(), x.stride(0), x.ndim",
            "(B + 1, B, 6*B, 6, 2)",
        ),
        ("return min(B, 200), max(x.size(1), 3, 4)", "(B, 6)"),
        ("return aten.ones([2], dtype=i.dtype, device=x.device) * math.sqrt(B)", "f32[2]"),
        ("(a, b), c = aten.max(x, 1), B; return b, c", "(i64[B], B)"),
        ("return aten.split(x, 2, dim=1)[-1]", "f32[B, 2](strides=[6, 1], offset=4)"),
        ("n = 1; n += B; y = x; x += 1; x.t_(); return y, n", "(f32[6, B](strides=[1, 6]), B + 1)"),
        ("n = i.item(); check(n >= 0); return aten.empty([2 * n + 1])", "f32[2*u0 + 1]"),
        ("return aten.nonzero(x).shape", "(u0, 2)"),
        ("assert x.shape == (B, 6) and x.dtype == f32 and not B < 2; return None", "None"),
        ('return opaque("aten::mm", x, w, estimate=f16[B + 1])', "f16[B + 1]"),
    ],
)
def test_ordinary_python_means_what_it_does_in_pytorch(body, expected):
    assert result_of(HEAD + body) == expected
    assert_round_trip(parse(HEAD + body))


@pytest.mark.parametrize(
    ("body", "code", "mentions"),
    [
        ("return aten.mm(w, aten.t(aten.view(x, [-1, 3])))", "size-mismatch", "aten::mm"),
        ('return aten.add(x, x, alpha="2")', "schema-mismatch", "alpha must be Scalar"),
        ("return x + x.cuda()", "device", "cpu and cuda:0"),
        ('return device_copy(x, "cuda", "cpu")', "device", "is on cpu"),
        ("a, b, c = aten.max(x, 1)", "unpacking", "2 values into 3 names"),
        ("return aten.max(x, 1)[2]", "bad-expression", "out of range"),
        ("y: f32[B, 7] = x", "type-mismatch", "it is f32[B, 6]"),
        ('y: Tensor(device="cuda") = x', "type-mismatch", "cuda"),
        ('check(B % 3 == 0, "three ways")', "check-failed", "three ways: B % 3 == 0 does not hold at B=8"),
        ("return aten.unbind(aten.nonzero(x))", "undecidable", "with check(u0"),
        ("check(x)", "bad-condition", "f32[B, 6]"),
        ("return 1 // (x.size(1) - 6)", "division-by-zero", "zero"),
        ("n = B / 2; n += 1", "schema-mismatch", "n = n + 1"),
        ("n = 2**200; " + "n = n * n; " * 9, "limit", "bits"),
        ("t = x, x; " + "t = t, t; " * 40, "limit", "list"),
    ],
)
def test_a_failing_statement_is_named(body, code, mentions):
    error = refusal(result_of, HEAD + body)
    assert (error.code, error.where.line) == (code, 3)
    assert mentions in str(error)


def test_bound_symbols_are_integers_and_the_rest_stay_symbolic():
    text = "B, S = symbol(), symbol()\ndef main(x: f32[B, S]):\n    return x.shape"
    assert (result_of(text), result_of(text, B=0)) == ("(B, S)", "(0, S)")


@pytest.mark.parametrize(
    ("bindings", "mentions"), [({"b": 3}, "did you mean B"), ({"B": 1}, "min=2"), ({"B": 100}, "max=99")]
)
def test_bad_bindings(bindings, mentions):
    assert mentions in refusal(result_of, HEAD + "return x", **bindings).message


def test_guards_and_checks_say_which_line_needed_them():
    env = ss.run_program(
        parse("""\
            B, N = symbol(hint=8), symbol()
            def main(x: f32[B, 8], y: f32[N]):
                check(N % 4 == 0)
                return aten.mm(x, x), y.view(-1, 4)
        """)
    ).env
    assert [(str(each), each.origin) for each in env.guards] == [("B == 8", "aten::mm at p.sym:4:12")]
    assert [(str(each), each.origin) for each in env.checks] == [("N % 4 == 0", "p.sym:3:5")]


def test_functions_take_keywords_defaults_and_tuples_in_any_order_of_definition():
    text = """
        def main(pair: tuple[f32[2, 3], f32[3, 4]]) -> tuple[f32[2, 4], int]:
            return both(dim=1, operands=pair)
        def both(operands, dim, scale=0.5):
            product = operands[0] @ operands[1]
            return product * scale, product.size(dim)
    """
    assert result_of(text) == "(f32[2, 4], 4)"


def test_the_entry_is_main_or_the_only_function_or_a_named_one():
    assert result_of("def f(x: f32[1]):\n    return x") == "f32[1]"
    program = parse("def f(x: f32[1]):\n    return x\ndef g(x):\n    return x")
    assert describe(ss.run_program(program, entry="f").result) == "f32[1]"
    assert refusal(ss.run_program, program).code == "unknown-function"
    assert refusal(ss.run_program, program, entry="g").code == "untyped-input"


def test_inputs_have_their_policies_overrides_and_storages():
    inputs = ss.run_program(
        parse("""
            N, J = symbol(), nested_int()
            def main(
                hidden: f32[0](python_policy="sizes", override_sizes=[N, J]),
                custom: f32[2](custom_policy="strides"),
                a: f32[4](storage="s"),
                b: f32[4](offset=6, storage="s"),
            ):
                pass
        """)
    ).inputs
    assert str(inputs["hidden"].shape) == "(N, J)"
    assert not inputs["hidden"].has_symbolic_sizes_strides()
    assert inputs["hidden"].symbolic_status() is inputs["custom"].symbolic_status() is ss.SymbolicStatus.MAYBE
    assert inputs["a"].untyped_storage() is inputs["b"].untyped_storage()
    assert inputs["a"].untyped_storage().nbytes() == 40


def test_steps_carry_the_overload_the_labels_and_the_very_tensors():
    steps = []
    text = 'def f(p):\n    return p + p\ndef main(x: T):\n    with label("outer"):\n        return f(x)'
    run = ss.run_program(parse(text), on_step=steps.append)
    assert [(step.function.name, step.op and step.op.name) for step in steps] == [
        ("f", "aten::add.Tensor"),
        ("main", None),
    ]
    assert [label.name for label in steps[0].labels] == ["outer"]
    assert steps[0].args[0] is run.inputs["x"] and steps[0].result is run.result


def test_observers_see_labels_closed_when_a_call_fails():
    class Events(Observer, list):
        def enter_label(self, name, is_subclass):
            self.append(name)
            return name

        def exit_label(self, token):
            self.append(f"/{token}")

    text = 'def f(p):\n with label("b"):\n  p.view(5)\ndef main(x: T):\n with label("a"):\n  f(x)'
    with observing(events := Events()):
        refusal(result_of, text)
    assert events == ["a", "b", "/b", "/a"]


def test_a_hint_that_was_never_planned_is_reported():
    text = 'def main(x: T):\n    return on_device(x, "{}")'
    assert ss.run_program(parse(text.format("cpu"))).warnings == ()
    assert "symshape plan" in ss.run_program(parse(text.format("cuda"))).warnings[0]


def test_calls_that_multiply_are_refused_before_they_run():
    text = "".join(f"def f{n}(p):\n    return f{n + 1}(f{n + 1}(p))\n" for n in range(60))
    assert refusal(result_of, text + "def f60(p):\n    return p\ndef main(x: T):\n    f0(x)").code == "limit"
