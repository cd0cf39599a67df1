"""Each spelling is run on symshape and on PyTorch, and must give the same metadata by the same calls."""

import random
import warnings
from operator import attrgetter

import pytest

import symshape as ss
from symshape.api import HAND_WRITTEN, SPELLINGS
from symshape.ops import Observer, observing
from tests.api.spellings import SAME_CALLS, SAME_RESULT, inputs

pytestmark = pytest.mark.torch


class TopLevelCalls(Observer):
    def __init__(self):
        self.names, self.depth = [], 0

    def enter_call(self, op, args):
        if not self.depth:
            self.names.append(op.base_name)
        self.depth += 1

    def exit_call(self, token, result, error):
        self.depth -= 1


def described(value, names):
    if isinstance(value, list | tuple):
        fields = getattr(value, "__match_args__", None)
        return isinstance(value, list), fields, [described(each, names) for each in value]
    if isinstance(value, names["lib"].dtype):
        return str(value).removeprefix("torch.")
    if not isinstance(value, names["lib"].Tensor):
        return value
    tensors = {name: each for name, each in names.items() if isinstance(each, names["lib"].Tensor)}
    return {
        "geometry": (tuple(value.shape), value.stride(), value.storage_offset()),
        "kind": (str(value.dtype).removeprefix("torch."), value.device.type),
        "is": [name for name, each in tensors.items() if each is value],
        "shares": [
            name for name, each in tensors.items() if each.untyped_storage() is value.untyped_storage()
        ],
    }


def outcome(text, names, errors):
    try:
        with warnings.catch_warnings(action="ignore"):
            return described(eval(text, names), names)
    except errors:
        return "rejected"


def real_outcome(text, names):
    return outcome(text, names, (RuntimeError, IndexError, ValueError, TypeError, AssertionError))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("text", SAME_CALLS)
def test_same_result_by_the_same_calls(torch, text):
    ours, theirs, calls = inputs(ss), inputs(torch), TopLevelCalls()
    with observing(calls):
        got = outcome(text, ours, ss.RejectedError)
    with torch.autograd.profiler.profile(use_kineto=False) as profile:
        want = real_outcome(text, theirs)
    assert got == want
    if want != "rejected":
        assert calls.names == [event.name for event in profile.function_events if event.cpu_parent is None]


@pytest.mark.parametrize("text", SAME_RESULT)
def test_same_result_with_python_data(torch, text):
    assert outcome(text, inputs(ss), ss.RejectedError) == real_outcome(text, inputs(torch))


def test_generated_subscripts(torch):
    parts = ["0", "-1", "3", ":", ":", "1:", ":-2", "1:9:2", "4:2", "None", "...", "i", "i[0]", "[0]", "True"]
    generator = random.Random(0)
    for _ in range(1500):
        key = ", ".join(generator.choices(parts, k=generator.randint(1, 4)))
        base = generator.choice(["x", "p", "image", "w"])
        for text in (
            f"{base}[{key}]",
            f"exec('{base}[{key}] = {generator.choice(['1', 'lib.ones(3)', 'lib.ones(1, 1)'])}')",
        ):
            assert outcome(text, inputs(ss), ss.RejectedError) == real_outcome(text, inputs(torch)), text


@pytest.mark.parametrize(
    "data", ["np.zeros((2, 3))", "np.int32(1)", "[np.float64(1), 2]", "np.ones(2, bool)"]
)
def test_numpy_data_keeps_its_dtype(torch, data):
    numpy, text = {"np": pytest.importorskip("numpy")}, f"lib.tensor({data})"
    assert outcome(text, inputs(ss) | numpy, ()) == outcome(text, inputs(torch) | numpy, ())


def test_every_spelling_is_one_of_pytorchs(torch):
    for name in SPELLINGS | HAND_WRITTEN:
        assert attrgetter(name.removeprefix("torch."))(torch), name


def test_the_table_is_current(torch):
    from tests.tools import generate_schemas

    assert generate_schemas.SPELLINGS.read_text() == "".join(generate_schemas.spelling_lines())


@pytest.mark.parametrize("dtype", ss.DType)
def test_dtypes_report_as_pytorchs(torch, dtype):
    real = getattr(torch, dtype.name)
    assert dtype.is_signed == real.is_signed
    for info, fields in (
        ("finfo", "bits eps max min tiny smallest_normal resolution dtype"),
        ("iinfo", "bits max min dtype"),
    ):
        read = attrgetter(*fields.split())
        try:
            want = read(getattr(torch, info)(real))
        except (TypeError, NotImplementedError):
            with pytest.raises(ss.InputError):
                getattr(ss, info)(dtype)
        else:
            assert read(getattr(ss, info)(dtype)) == want


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ss.empty(2, dtype=torch.half)", "write ss.float16"),
        ("x.to(torch.int64)", "write ss.int64"),
        ("x.view(torch.int32)", "write ss.int32"),
        ("ss.tensor([1], dtype=torch.half)", "write ss.float16"),
        ("ss.finfo(torch.half)", "write ss.float16"),
        ("x.to(torch.device('cpu'))", 'write "cpu"'),
        ("x.contiguous(memory_format=torch.channels_last)", "write ss.channels_last"),
        ("x.is_contiguous(torch.channels_last)", "write ss.channels_last"),
        ("x.add(t)", "from_torch"),
        ("x + t", "from_torch"),
        ("t + x", "from_torch"),
        ("x[t]", "from_torch"),
        ("x.__setitem__(0, t)", "from_torch"),
        ("ss.cat([x, t])", "from_torch"),
        ("ss.nn.functional.linear(x, torch.nn.Parameter(t))", "from_torch"),
        ("ss.nn.functional.interpolate(t, 2)", "from_torch"),
        ("ss.nn.functional.softsign(t)", "from_torch"),
        ("ss.ops.aten.relu.default(t)", "from_torch"),
        ("torch.sum(x)", "to_torch"),
        ("torch.cat([t, x])", "to_torch"),
        ("torch.nn.functional.relu(x)", "to_torch"),
    ],
)
def test_an_object_of_the_other_library_is_named_as_such(torch, text, advice):
    with pytest.raises(ss.SymshapeError, match=advice):
        eval(text, {"ss": ss, "torch": torch, "x": ss.ones(2, 2, 2), "t": torch.ones(2, 2, 2)})
