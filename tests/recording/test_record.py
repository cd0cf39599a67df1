"""`record` as a user meets it: what it runs, what the program says, and what it leaves behind."""

import inspect
import runpy
import traceback

import pytest

import profiler
import symshape as ss
from symshape.dims import format_condition
from symshape.program import Check, Label, Note, OpaqueCall, statements_in
from symshape.pytorch import record, symbolic

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
SIZES = {"B": 3, "S": 17}


def recorded(function, sizes=SIZES, **options):
    """The program, once it is seen to read back and to run."""
    program = record(function, sizes, **options)
    assert ss.parse_program(ss.format_program(program)) == program
    ss.run_program(program)
    return program


def statements(program):
    return [*statements_in(program.entry().body)]


def guards(program):
    return [format_condition(each.condition) for each in statements(program) if isinstance(each, Check)]


def notes(program, kind):
    found = [each for each in statements(program) if isinstance(getattr(each, "value", None), Note)]
    return [each for each in found if each.value.kind == kind]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if text in line)


def shape_at(program, **sizes):
    return ss.run_program(program, sizes).result.shape


def training(B, S):
    model = nn.Sequential(nn.Linear(32, 64), nn.Dropout(), nn.Linear(64, 8))
    optimizer = torch.optim.Adam(model.parameters())
    with torch.profiler.record_function("forward"):
        loss = model(torch.randn(B, S, 32)).square().mean()
    loss.backward()
    optimizer.step()
    return loss


def test_a_training_step_has_labels_modules_lines_and_names():
    program = recorded(training)
    labels = [each.name for each in program.entry().body if isinstance(each, Label)]
    assert {"forward", "autograd::engine::evaluate_function: AddmmBackward0", "Optimizer.step#Adam.step"} < {
        *labels
    }
    products = [each for each in statements(program) if "aten::mm" in str(getattr(each, "value", ""))]
    assert {(each.origin.module, each.origin.line) for each in products} == {
        (module, line_of(training, "loss =")) for module in ("0", "2")
    }
    assert "_2_weight_grad" in [each.target for each in products]
    roles = {each.value.args[2]: each.value.args[1] for each in notes(program, "mark")}
    assert [roles[f"0.bias{end}"] for end in ("", ".grad", ".exp_avg")] == [
        "parameter",
        "gradient",
        "optimizer_state",
    ]
    assert guards(program) == notes(program, "assume") == []


def test_the_default_dtype_is_followed():
    def step(B):
        torch.set_default_dtype(torch.bfloat16)
        return torch.ones(B), torch.arange(B), torch.full((B,), 1.5), nn.Linear(2, 2).weight

    dtypes = [each.dtype for each in ss.run_program(recorded(step, {"B": 3})).result]
    assert dtypes == [ss.bfloat16, ss.int64, ss.bfloat16, ss.bfloat16]


def test_a_copy_that_a_size_of_1_spares_is_spared_in_the_program():
    def step(B):
        x = torch.ones(B, 100)[:, 1:].contiguous()
        return x, torch.ones(1000)

    program = recorded(step, {"B": 3})
    assert [profiler.report(program, {"B": B}).peak_memory["cpu"] for B in (1, 2)] == [4400, 4792]


def test_nothing_large_is_allocated():
    def step(B):
        model = nn.Linear(2**20, 2**20)
        nn.init.trunc_normal_(model.weight, std=0.02)
        loss = model(torch.ones(B, 2**20)).sum()
        loss.backward()
        print(f"{loss.item() / 2:.3f}", loss, f"{B:,}")

    assert profiler.report(recorded(step, {"B": 2}), {"B": 1}).peak_memory["cpu"] > 2 * 4 * 2**40


def test_a_branch_on_a_size_is_a_guard_with_its_line():
    def step(B, S):
        x = torch.ones(B, S)
        if S > 100:
            x = x[:, :100]
        return x

    program = recorded(step)
    assert (guards(program), shape_at(program, B=1, S=100)) == (["S <= 100"], (1, 100))
    with pytest.raises(ss.RejectedError, match="--at B=2,S=101") as caught:
        shape_at(program, B=2, S=101)
    assert caught.value.where.line == line_of(step, "S > 100")
    assert shape_at(recorded(step, {"B": 2, "S": 101}), B=2, S=500) == (2, 100)


def test_a_comparison_of_sizes_serves_as_a_flag():
    def step(B, S):
        return F.scaled_dot_product_attention(*[torch.ones(B, 2, S, 8)] * 3, is_causal=S > 1)

    assert guards(recorded(step, {"B": 3, "S": 1})) == ["S <= 1"]


def test_a_loop_over_a_size_fixes_it_and_says_so():
    program = recorded(lambda B, S: torch.stack([torch.ones(B) for _ in range(S)]))
    assert guards(program) == ["S == 17"]
    with pytest.raises(ss.RejectedError, match="needs S as a Python number"):
        shape_at(program, S=18)


@pytest.mark.parametrize(
    "size",
    [
        lambda S: -(-S // 4) * 4,
        lambda S: __import__("math").ceil(S / 4),
        lambda S: __import__("math").floor(S * 1.5),
        lambda S: torch.sym_max(S - 20, 1),
        lambda S: len(torch.ones(S)),
        lambda S: S + isinstance(S, int),
        lambda S: torch.ones(S).mul(S**-0.5).div(S / 3).numel(),
        lambda S: torch.tensor([S, 2]).numel() * S,
        lambda S: F.interpolate(torch.ones(1, 2, S, requires_grad=True), scale_factor=2).shape[2],
    ],
)
def test_arithmetic_on_sizes_stays_symbolic(size):
    program = recorded(lambda S: torch.ones(size(S)), {"S": 17})
    assert [shape_at(program, S=S) for S in (5, 30)] == [(size(5),), (size(30),)]


def test_a_shape_error_has_the_users_line_and_symbols_and_none_of_our_frames():
    def step(B, S):
        return torch.ones(B, S) @ torch.ones(S + 1, 4)

    with pytest.raises(ss.RejectedError, match=r"S \+ 1") as caught:
        record(step, SIZES)
    assert caught.value.where.line == line_of(step, "@")
    files = [frame.filename for frame in traceback.extract_tb(caught.value.__traceback__)]
    assert [file for file in files if "pytorch/recording" in file or "/ops/" in file] == []


def state_of_pytorch():
    tables = [vars(each) for each in (torch.Tensor, torch.SymInt, nn.Module, torch.UntypedStorage)]
    settings = torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_default_device(), torch.save
    return [dict(table) for table in tables], settings, torch.get_rng_state().tolist()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_pytorch_is_as_it_was_after_an_exception(error):
    leaked = []

    def step(B, S):
        torch.set_default_dtype(torch.float64)
        torch.set_default_device("meta")
        torch.set_grad_enabled(False)
        torch.manual_seed(5)
        leaked.append(torch.ones(B, device="cpu"))
        raise error

    recorded(training)
    before = state_of_pytorch()
    with pytest.raises(error):
        record(step, SIZES)
    assert state_of_pytorch() == before
    assert (leaked[0] + 1).is_meta
    assert torch.ones(2).sum().item() == 2


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_model_from_before_is_an_input_and_is_never_changed(device):
    with torch.device(device):
        model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6))
    optimizer = torch.optim.Adam(model.parameters())
    before = {name: (tensor, tensor.clone()) for name, tensor in model.state_dict(keep_vars=True).items()}

    def step(B):
        model.double()
        loss = model(torch.randn(B, 4, dtype=torch.float64, device=device)).sum()
        loss.backward()
        optimizer.step()
        return loss.item()

    program = recorded(step, {"B": 3})
    assert len(program.entry().parameters) == len(before)
    assert list(profiler.report(program, {"B": 5}).peak_memory) == ["cpu"]
    for name, tensor in model.state_dict(keep_vars=True).items():
        same, copy = before[name]
        assert (tensor is same, tensor.dtype, tensor.device.type, tensor.grad) == (
            True,
            copy.dtype,
            device,
            None,
        )
        assert device == "meta" or torch.equal(tensor, copy)
    assert not any(optimizer.state.values())


def test_a_model_that_is_built_on_meta_takes_no_memory_until_it_is_moved():
    def step(B):
        with torch.device("meta"):
            big, small = nn.Linear(10**6, 10**6), nn.Linear(10, 10, bias=False)
        assert big.weight.is_meta
        return small.to_empty(device="cpu")(torch.ones(B, 10))

    assert profiler.report(recorded(step, {"B": 3}), {"B": 5}).peak_memory["cpu"] == 400 + 2 * 200


def test_a_value_that_rests_on_nothing_is_computed_and_assumes_nothing():
    def step(B):
        rates = torch.linspace(0, 1, 5).mul_(8)
        table = torch.tensor([3, 1, 2]).sort().values
        return torch.ones(B, int(rates[1].item()), *table.tolist(), int(table.numpy().sum()))

    program = recorded(step, {"B": 3})
    assert (shape_at(program, B=7), notes(program, "assume")) == ((7, 2, 1, 2, 3, 6), [])


def test_a_branch_on_hints_or_random_data_is_an_assumption_with_its_line():
    def step(B, S):
        print(torch.rand(()).item())
        assert (torch.arange(S) < 100).all()
        assert torch.rand(()).item() * 2 < 3
        return torch.ones(B)

    found = [(each.origin.line, each.value.args[0]) for each in notes(recorded(step), "assume")]
    assert [line for line, _ in found] == [line_of(step, "arange"), line_of(step, "* 2")]
    assert "sizes of the recording" in found[0][1] and "random data" in found[1][1]


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x[x[:, 0] > 0],
        lambda x: x[torch.where(x[:, 0] > 0)],
        lambda x: x.new_ones((x > 0).sum().item(), 4),
        lambda x: x.new_ones(*(x > 0).sum(0)[:1].tolist(), 4),
        lambda x: x.repeat_interleave((x[:, 0] > 0).long(), 0),
    ],
)
def test_a_size_that_depends_on_data_is_a_symbol_to_set(select):
    def step(B):
        x = torch.randn(B, 4, requires_grad=True)
        result = select(x) @ torch.ones(4, 5, requires_grad=True)
        result.sum().backward(inputs=[x]) if result.grad_fn.next_functions[0][0] else None
        return result

    program = recorded(step, {"B": 9})
    assert (str(shape_at(program, B=100)), notes(program, "assume")) == ("(u0, 5)", [])
    flops = [profiler.report(program, {"B": 100, "u0": count}).flops for count in (10, 20)]
    assert flops[1] == 2 * flops[0] > 0


def test_a_loop_over_data_computes_its_length():
    program = recorded(lambda S: torch.stack([*torch.arange(S).remainder(5).eq(0).nonzero()]), {"S": 17})
    assert guards(program) == ["u0 == 4"]
    assert "u0 == 4" in notes(program, "assume")[0].value.args[0]


def test_a_value_that_is_too_expensive_names_the_line_and_a_way_out_that_works():
    def step(B):
        loss = (torch.randn(B, 2**14) @ torch.randn(2**14, 2**14)).sum()
        return torch.ones(1 if loss.item() > 3 else 2)

    place = f"test_record.py:{line_of(step, 'loss.item')}"
    with pytest.raises(ss.UndecidableError, match=f"--assume .*{place}=VALUE"):
        record(step, {"B": 3})
    assert [shape_at(recorded(step, {"B": 3}, assume={place: each})) for each in (5, 1)] == [(1,), (2,)]
    with pytest.raises(ss.InputError, match=r"no value was read at other\.py:3"):
        record(training, SIZES, assume={"other.py:3": 1})


@pytest.fixture(scope="module")
def custom():
    from torch.utils.flop_counter import register_flop_formula

    @torch.library.custom_op("recorded::twice", mutates_args=())
    def twice(x: torch.Tensor, factor: int = 2) -> torch.Tensor:
        return x.repeat(factor, 1)

    @torch.library.custom_op("recorded::positive", mutates_args=())
    def positive(x: torch.Tensor) -> torch.Tensor:
        return x[x > 0]

    @torch.library.custom_op("recorded::bare", mutates_args=())
    def bare(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    twice.register_fake(lambda x, factor=2: x.new_empty(factor * x.shape[0], x.shape[1]))
    twice.register_autograd(lambda ctx, gradient: (gradient.unflatten(0, (2, -1)).sum(0), None))
    positive.register_fake(lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size()))
    register_flop_formula(torch.ops.recorded.twice)(lambda shape, *rest, out_shape: 7 * out_shape[0])
    return torch.ops.recorded


def test_an_operator_without_a_rule_uses_its_fake_kernel(custom):
    def step(B):
        doubled = custom.twice(torch.ones(B, 4, requires_grad=True))
        doubled.sum().backward()
        return doubled, custom.positive(doubled.detach()).reshape(-1, 1) * 2

    program = recorded(step, {"B": 3})
    assert [str(each.shape) for each in ss.run_program(program, {"B": 5}).result] == ["(10, 4)", "(u0, 1)"]
    report = profiler.report(program, {"B": 5})
    assert report.flops == 70
    assert "recorded::positive" in [each.operator for each in report.uncosted]


def test_a_registered_cost_is_stored_in_the_program(custom):
    ss.register_cost(custom.twice, flops=lambda x, factor: factor, bytes=lambda x, factor: x.numel())
    try:
        program = recorded(lambda B: custom.twice(torch.ones(B, 4)), {"B": 3})
    finally:
        ss.register_cost(custom.twice)
    (call,) = [each.value for each in statements(program) if isinstance(each.value, OpaqueCall)]
    assert (call.flops, ss.dims.format_expr(call.bytes)) == (2, "4*B")


def test_an_operator_without_a_fake_kernel_says_how_to_give_it_one(custom):
    with pytest.raises(ss.UnsupportedError, match="register_fake"):
        record(lambda B: custom.bare(torch.ones(B)), {"B": 3})


def test_marks_do_nothing_in_an_ordinary_run_and_make_symbols_in_a_recording():
    def script():
        width = symbolic(8, "W")
        ids = torch.tensor([[1, 2, 3], [4, 5, 0]])
        symbolic(ids, "B", None)
        assert ids.max() == 5
        return torch.ones(6, width)[ids]

    assert script().shape == (2, 3, 8)
    program = recorded(script, {})
    assert [(each.name, each.hint) for each in program.symbols] == [("W", 8), ("B", 2)]
    assert shape_at(program, B=7, W=5) == (7, 3, 5)


def test_safetensors_writes_nothing(tmp_path):
    files = pytest.importorskip("safetensors.torch")
    program = recorded(lambda B: files.save_file({"x": torch.ones(B)}, tmp_path / "x"), {"B": 3})
    assert "wrote nothing" in notes(program, "assume")[0].value.args[0]
    assert not (tmp_path / "x").exists()


def test_scripted_code_runs_as_python():
    def step(B):
        return torch.jit.script(lambda x: x + torch.tensor(1.0))(torch.ones(B))

    assert shape_at(recorded(step, {"B": 3}), B=5) == (5,)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_the_code_may_import_pytorchs_scripted_classes():
    def step(B):
        runpy.run_module("torch.distributed.optim.functional_adadelta", alter_sys=True)
        return torch.ones(B)

    assert shape_at(recorded(step, {"B": 3}), B=5) == (5,)


def test_subclasses_modes_and_transforms_run():
    from torch.testing._internal.two_tensor import TwoTensor
    from torch.utils.flop_counter import FlopCounterMode

    class Tagged(torch.Tensor):
        pass

    def step(B):
        x, w = torch.ones(B, 4), torch.ones(4, 4)
        with FlopCounterMode(display=False):
            x @ w
        with torch.inference_mode():
            F.linear(x, w).view(-1)
        torch.vmap(torch.mv, (None, 0))(w, x)
        return (x.as_subclass(Tagged) @ w), TwoTensor(x, x) @ w

    assert profiler.report(recorded(step, {"B": 3}), {"B": 5}).flops == 6 * (2 * 5 * 4 * 4)


@pytest.mark.parametrize(
    ("function", "sizes", "message"),
    [
        (training, {"B": 3}, "missing a required argument: 'S'"),
        (training, {"B": 0, "S": 2}, "at least 1"),
        (lambda: None, {}, "no operator call"),
        (lambda: record(training, SIZES), {}, "a recording is running"),
        (lambda: torch.ones(2, 2).to_sparse().sum(), {}, "sparse"),
    ],
)
def test_what_cannot_be_recorded_is_refused(function, sizes, message):
    with pytest.raises(ss.SymshapeError, match=message):
        record(function, sizes)
