"""A spelling in `.sym` text means what it means in Python."""

import random
from contextlib import suppress

import pytest

import symshape as ss
from symshape.api import HAND_WRITTEN
from symshape.program import describe
from symshape.program.operations import parameters_of
from tests.api.spellings import SAME_CALLS, SAME_RESULT, SETUP, inputs
from tests.program.support import assert_round_trip, copies, parse, plan, refusal, result_of, signature

# A program has no special methods, built-in functions, Python types or attributes that tell no size or dtype.
PYTHON_ONLY = (
    *("__", "<<", ">>", "None ==", "== None", "abs(p)", "list(", "range(", "reversed(", "tolist", "slice("),
    *(
        "(*F.",
        ".data",
        ".is_cuda",
        ".is_sparse",
        ".is_nested",
        "=int",
        "(float)",
        "newaxis",
        "Size([2, 3]).numel",
    ),
    *("alpha=v[0]",),
)
HEADER = "def main():\n" + "".join(
    f"    {line}\n" for line in SETUP.split("\n") if not line.startswith("F =")
)


def frozen(value):
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def outcome(action):
    try:
        return describe(frozen(action()))
    except (ss.RejectedError, ss.InputError):
        return "refused"


def test_a_program_gives_what_python_gives():
    texts = [text for text in SAME_CALLS + SAME_RESULT if not any(part in text for part in PYTHON_ONLY)]
    assert len(texts) > 600
    different = {}
    for text in texts:

        def run(text=text):
            program = ss.parse_program(f"{HEADER}    return {text}\n".replace("lib.", "torch."))
            assert ss.parse_program(ss.format_program(program)) == program, text
            return ss.run_program(program).result

        got, want = outcome(run), outcome(lambda text=text: eval(text, inputs(ss)))
        if got != want:
            different[text] = got, want
    assert different == {}


ATTENTION = """
B = symbol(min=1)
S = symbol(min=2)

def main(ids: i64[B, S], table: f32[100, 64], w: f32[64, 64], cache: f32[B, 4, S, 16]):
    x = F.layer_norm(F.embedding(ids, table), [64])
    q = F.linear(x, w).view(*x.shape[:-1], 4, 16).transpose(1, 2)
    cache[:, :, 1:] = q[:, :, :-1]
    cache[0] += 1
    scores = torch.einsum("bhqd,bhkd->bhqk", q, cache)
    scores = scores.masked_fill(scores < 0, torch.finfo(scores.dtype).min)
    best = F.softmax(scores, dim=-1).max(axis=-1, keepdims=True)
    return best.values, torch.zeros([*ids.shape, 3], dtype=torch.long), torch.sum(best.indices, dim=1)
"""


def test_pytorch_code_runs_on_symbols_and_prints_as_it_reads():
    program = parse(ATTENTION)
    assert_round_trip(program)
    run = ss.run_program(program)
    assert [str(each.shape) for each in run.result] == ["(B, 4, S, 1)", "(B, S, 3)", "(B, S, 1)"]
    assert run.env.guards == run.env.checks == []
    assert "cache[:, :, 1:] = _item" in ss.format_program(program)
    plan(ATTENTION)


def test_a_constant_list_may_be_spread_anywhere():
    assert result_of("DIMS = (0, 1)\ndef main(x: f32[2, 3]): return x.transpose(*DIMS).shape") == describe(
        (3, 2)
    )


def test_a_list_of_tensors_may_be_spread():
    text = "def main(x: f32[2, 3]): return torch.einsum('i,j->ij', *x.unbind()).shape"
    assert result_of(text) == describe((3, 3))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("x[0] = x[1, 1:]", "size-mismatch"),
        ("y = x.max(x).values", "unpacking"),
        ("y = [*x]", "schema-mismatch"),
    ],
)
def test_what_only_running_shows_is_refused_at_its_line(line, code):
    error = refusal(result_of, f"def main(x: T):\n    {line}")
    assert (error.code, error.where.line) == (code, 2)


@pytest.mark.parametrize("line", ["x[0] = y[0]", "x[0] += y[0]", "F.normalize(y, out=x)"])
def test_the_planner_copies_the_source_of_a_write_and_not_its_target(line):
    hint = 'y = on_device(y, "cuda")'
    planned = plan(f'def main(x: T(device="cpu"), y: T):\n    {hint}\n    {line}\n    return x')
    assert [copy.partition(": ")[2] for copy in copies(planned)] == ["cuda -> cpu"]
    assert signature(planned) == "cpu cuda cpu"
    ss.run_program(planned)


@pytest.mark.parametrize(
    ("options", "device"), [("", "cpu"), (', device="cuda"', "cuda"), (", device=x.device", "cuda")]
)
def test_the_planner_knows_where_data_lands(options, device):
    body = f"return torch.cat([x[0], on_device(torch.tensor([1.0]{options}), {device!r})])"
    planned = plan(f'def main(x: T(device="cuda")): {body}')
    assert len(copies(planned)) == (device == "cpu")
    assert ss.run_program(planned).result.is_cuda


def test_no_argument_makes_a_hand_written_function_fail_without_a_code():
    values = ["x", "x", "n", "B", "0", "1", "2", "-1", "0.5", "10**12", "inf", "None", "True", "'sum'", "f16"]
    values += ["[]", "[2, 2]", "[[1], 'a']", "[x, n]"]
    generator = random.Random(0)
    names = [name for name, meaning in HAND_WRITTEN.items() if callable(meaning) and "__" not in name]
    for name in names * 10:
        count = generator.randint(0, len(parameters_of(name).parameters))
        first = [] if name.startswith("Tensor.") else [generator.choice(["x", "x", *values])]
        call = (
            f"{name.replace('Tensor.', 'x.')}({', '.join(first + generator.choices(values, k=count // 2))})"
        )
        text = f"B = symbol(min=1)\ndef main(x: f32[B, 2, 4, 4], n: i64[2]): return {call}"
        with suppress(ss.SymshapeError):
            assert_round_trip(parse(text))
            result_of(text)
