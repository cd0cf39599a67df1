import gc
import logging

import pytest

import symshape as ss
from symshape.base import collector_paused
from symshape.ops import Observer, observing
from tests.program.support import GPU_FIRST, copies, parse, plan, refusal, signature

SHARED = """
def view_of(p):
    return aten.t(p)
def bump(p):
    aten.add_(p, 1)
def main(x: T, other: T(device="cpu"), g: T(device="cuda")):
    h = aten.relu(x)
    c = on_device(h, "cpu")
    a = aten.add(c, g)
    {}
    pair = h, other
    return aten.mul(c, a)
"""


@pytest.mark.parametrize(
    ("statement", "count"),
    [
        ("pass", 1),
        ("aten.add_(other, 1)", 1),
        ("bump(other)", 1),
        ("aten.add_(aten.clone(h), 1)", 1),
        ("aten.add_(aten.to(h, float16), 1)", 1),
        ("aten.add_(view_of(other), 1); view_of(h)", 1),
        ("aten.add_(h, 1)", 2),
        ("aten.add_(c, 1)", 2),
        ("aten.add_(aten.t(h), 1)", 2),
        ("aten.add_(aten.unbind(h)[1], 1)", 2),
        ("aten.add_(h[0], 1)", 2),
        ("aten.add_(aten.dropout(h, 0.5, False), 1)", 2),
        ("aten.add_(view_of(h), 1)", 2),
        ("aten.add(other, other, out=h)", 2),
        ("aten._foreach_add_([other, h], 1)", 2),
        ("bump(h)", 2),
    ],
)
def test_a_copy_is_shared_until_an_alias_is_written_to(statement, count):
    assert copies(plan(SHARED.format(statement))) == ["h: cpu -> cuda"] * count


def test_parameters_that_may_alias_end_the_sharing():
    text = """
        def f(p, q, g):
            a = aten.add(on_device(p, "cpu"), g)
            aten.add_(q, 1)
            return aten.add(on_device(p, "cpu"), a)
        def main(x: T(storage="s"), y: T(storage="s"), z: T, g: T(device="cuda")):
            return f(x, on_device({}, "cpu", fixed=True), g)
    """
    assert [len(copies(plan(text.format(second)), "f")) for second in "xyz"] == [2, 2, 1]


@pytest.mark.parametrize(
    "body",
    [
        "return aten.add_(c, g)",
        "return aten.add_(aten.t(c), g)",
        "return aten.add(g, g, out=c)",
        "bump(c, g)",
    ],
)
def test_a_write_through_an_inserted_copy_is_refused(body):
    text = f"""
        def bump(p, q):
            aten.add_(p, q)
        def main(x: T, g: T(device="cuda")):
            c = on_device(x, "cpu")
            {body}
    """
    assert refusal(plan, text).code == "write-through-copy"


def test_a_view_of_a_copy_may_not_miss_a_write():
    text = """
        def main(x: T, g: T(device="cuda")):
            view = aten.t(on_device(x, "cpu"))
            aten.add_(x, 1)
            return aten.add(view, g)
    """
    assert refusal(plan, text).code == "stale-copy"


def test_writing_to_an_explicit_copy_is_fine():
    planned = plan("""
        def main(x: T, g: T):
            return aten.add_(device_copy(x, "cpu", "cuda"), g)
    """)
    assert copies(planned) == ["x: cpu -> cuda"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("aten.mul(g, s)", []),
        ("aten.mul(s, g)", []),
        ("s * g", []),
        ("aten.masked_fill(g, g > 0, s)", []),
        ("aten.add(s, aten.sum(g))", []),
        ("aten.add(g, on_device(s, 'cpu', fixed=True))", []),
        ("aten.add(g, aten.neg(s))", ["s: cpu -> cuda"]),
        ("aten.add(g, aten.add(s, s))", ["s: cpu -> cuda"]),
        ("aten.add(g, aten.expand(s, [4]))", ["s: cpu -> cuda"]),
    ],
)
def test_a_0d_cpu_operand_needs_no_copy(expression, expected):
    planned = plan(f"""
        def main(x: T, g: T(device="cuda")):
            s = on_device(aten.sum(x), "cpu")
            return {expression}
    """)
    assert copies(planned) == expected
    assert ss.run_program(planned).result.device.type == "cuda"


def test_a_device_argument_pins_the_result_and_frees_the_operands():
    planned = plan("""
        def main(x: T, y: T):
            return aten.add(aten.to(x, device="cpu"), y)
    """)
    assert signature(planned) == "cpu cpu cpu"
    planned = plan("""
        def main(x: T(device="cuda"), y: T):
            return x.cpu() + aten.zeros_like(x, device=y.device)
    """)
    assert (signature(planned), copies(planned)) == ("cuda cpu cpu", [])


def test_factories_constants_and_estimates_are_given_their_device():
    planned = plan("""
        meta = {"Constant": [f32[4, 4], f32[9]]}
        def main(x: T):
            return x + aten.ones([4, 4]) + meta["Constant"][0] + opaque("lib::op", estimate=f32[4])
    """)
    assert ss.run_program(planned).result.device.type == "cuda"
    assert [entry.device.type for entry in planned.meta["Constant"]] == ["cuda", None]


def test_copy_and_shape_arguments_cross_devices():
    planned = plan("""
        def main(x: T(device="cpu"), g: T(device="cuda")):
            return aten.view_as(aten.copy_(g, x), x)
    """)
    assert (copies(planned), ss.run_program(planned).result.device.type) == ([], "cuda")


@pytest.mark.parametrize("selection", ["top = hinted[0]", "top, _ = hinted"])
def test_a_hint_on_a_tuple_moves_to_the_selected_field(selection):
    planned = plan(f"""
        def main(x: T, y: f32[4]):
            hinted = on_device(aten.max(x, 1), "cpu")
            {selection}
            return aten.add(top, y)
    """)
    assert (signature(planned), copies(planned)) == ("cpu cuda cuda", ["top: cpu -> cuda"])


def test_the_fields_of_a_tuple_share_a_device():
    text = 'def main(x: T, y: T):\n    return on_device(x, "cpu"{}), y, x.size(0)'
    assert signature(plan(text.format(", fixed=True"))) == "cpu cpu cpu"
    assert copies(plan(text.format(""))) == ["x: cpu -> cuda"]


def test_a_shared_value_is_copied_and_not_what_is_made_from_it():
    planned = plan("""
        def main(x: T):
            shared = aten.relu(x)
            left = on_device(aten.neg(aten.exp(shared)), "cpu")
            right = on_device(aten.neg(aten.sin(shared)), "cuda")
            return aten.add(left, right)
    """)
    assert copies(planned) == ["shared: cpu -> cuda", "left: cpu -> cuda"]


@pytest.mark.parametrize(
    "expression",
    [
        'aten.add(aten.relu(on_device(x, "cpu", fixed=True)), on_device(y, "cuda", fixed=True))',
        'on_device(aten.relu(on_device(x, "cpu", fixed=True)), "cuda")',
        'aten.add(on_device(x, "cpu"), on_device(x, "cuda"))',
        'aten.add(device_copy(x, "cpu", "cuda"), x)',
        'aten.add(on_device(x, "cuda:0", fixed=True), on_device(y, "cuda:1", fixed=True))',
        'aten.add(aten.ones([4], device="cpu"), on_device(y, "cuda", fixed=True))',
    ],
)
def test_conflicts_name_two_positions(expression):
    error = refusal(plan, f"def main(x: T, y: T):\n    return {expression}")
    assert error.code == "device-conflict"
    assert error.message.count(" at p.sym:2:") == 2


def test_indices_and_memory_scopes_are_devices_of_their_own():
    planned = plan("""
        def main(x: T, y: T, z: T):
            far = on_device(x, "cuda:1") + on_device(y, virtual_device("cuda", 0, memory_scope="texture"))
            return on_device(far + z, virtual_device("cuda", memory_scope="global"))
    """)
    assert copies(planned) == ["x: cuda -> cuda", "y: cuda -> cuda"]
    assert str(ss.run_program(planned).result.device) == "cuda:0"


def test_an_external_target_is_a_device_of_its_own():
    config = ss.CompilationConfig(["cuda", "tensorrt -device_type=cuda -external"])
    text = """
        TRT = virtual_device(target=target("tensorrt", device_type="cuda", external=True, host="cpu"))
        def main(x: T):
            return aten.neg(on_device(x + aten.ones([4]), TRT))
    """
    planned = plan(text, config)
    assert planned.entry().parameters[0].type.device.target is config.targets[1]
    assert copies(planned) == ["_add: cuda -> cuda"]


def test_only_the_configured_targets_may_be_used():
    error = refusal(plan, 'def main(x: T):\n    return on_device(x, "xpu")')
    assert (error.code, error.where.line) == ("no-target", 2)
    program = parse('config = compilation_config(["cuda"])\ndef main(x: T):\n    return x.to("xpu")')
    assert refusal(ss.run_program, program).code == "no-target"


def test_it_plans_what_it_cannot_run():
    planned = plan("""
        def unused(p, n: int):
            return aten.view(on_device(p, "cpu"), [n * 2, p.size(0)])
        def main(a, b, c):
            top, where = aten.max(aten._fused_dropout(a @ b, 0.5)[0], 1)
            check(top.size(0) > 2)
            return aten.to(on_device(top, "cpu"), float16) - c
    """)
    assert (signature(planned), copies(planned)) == ("cpu cpu cuda cuda", ["top: cpu -> cuda"])
    assert signature(planned, "unused") == "cpu None cuda"


def test_a_call_that_is_wrong_on_every_device_is_refused():
    error = refusal(plan, "def main(x: T, y: f32[3, 3]):\n    return aten.mm(x, y)")
    assert (error.operator, error.where.line) == ("aten::mm", 2)


def test_observers_see_copies_as_pytorch_records_them_and_nothing_of_planning():
    class Calls(Observer, list):
        def enter_call(self, op, args):
            self.append(op.name)

    with observing(calls := Calls()):
        ss.run_program(plan('def main(x: T):\n    return aten.neg(on_device(x, "cpu"))'))
    copying = ["aten::to.dtype_layout", "aten::_to_copy", "aten::empty_strided", "aten::copy_"]
    assert calls == [*copying, "aten::neg"]


def test_logging_is_silent_until_asked(caplog):
    program = parse('def main(x: T):\n    return aten.neg(on_device(x, "cpu"))')
    ss.plan_program(program, GPU_FIRST)
    assert not caplog.records
    with caplog.at_level(logging.INFO, "symshape"):
        ss.plan_program(program, GPU_FIRST)
    assert "the parameter x of main is on cpu (on_device at p.sym:2:21)" in caplog.text
    assert "_neg is on cuda:0 (the default device)" in caplog.text


def test_long_chains_of_views_and_of_calls_need_no_recursion():
    depth = 1500
    text = "".join(f"def f{n}(p):\n    return f{n + 1}(aten.t(p))\n" for n in range(depth))
    text += f"def f{depth}(p):\n" + "    p = aten.t(p)\n" * depth + '    return on_device(p, "cpu")\n'
    planned = ss.plan_program(parse(text + "def main(x: T):\n    return f0(x)"), GPU_FIRST)
    assert signature(planned) == "cpu cpu"
    assert ss.run_program(planned).result.shape == (4, 4)


def test_planning_frees_the_tensors_of_its_dry_run_without_the_collector():
    def count_tensors():
        return sum(type(each) is ss.Tensor for each in gc.get_objects())

    text = "def main(x: T):\n" + "    x = aten.add(x, x)\n" * 50 + "    return x"
    with collector_paused():
        before = count_tensors()
        plan(text)
        assert count_tensors() - before < 10
