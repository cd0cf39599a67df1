"""Relay's planning scenarios. The `plan` helper also plans each result again, which is the fourteenth."""

import symshape as ss
from tests.program.support import copies, parse, plan, refusal, signature


def running(text, **options):
    planned = plan(text, **options)
    assert ss.run_program(planned).result.device.type == planned.entry().result_device.type
    return planned


PLAIN = """
def main(a: T, b: T):
    return aten.mul(a, b)
"""
HINTED = """
def main(a: T, b: T, c: T):
    product = on_device(aten.mul(a, b), "cpu"{})
    return aten.sub(product, c)
"""


def test_1_without_hints_everything_takes_the_default():
    planned = running(PLAIN)
    assert (signature(planned), copies(planned)) == ("cuda cuda cuda", [])
    assert signature(running(PLAIN, config=ss.CompilationConfig(["cpu", "cuda"]))) == "cpu cpu cpu"


def test_2_a_soft_hint_leaves_the_consumer_free():
    planned = running(HINTED.format(""))
    assert (signature(planned), copies(planned)) == ("cpu cpu cuda cuda", ["product: cpu -> cuda"])


def test_3_a_fixed_hint_pins_the_consumer():
    planned = running(HINTED.format(", fixed=True"))
    assert (signature(planned), copies(planned)) == ("cpu cpu cpu cpu", [])


def test_4_a_returned_hint_is_fixed():
    planned = running("""
        def main(a: T, b: T, c: T):
            return on_device(aten.sub(on_device(aten.mul(a, b), "cuda"), c), "cpu")
    """)
    assert (signature(planned), copies(planned)) == ("cuda cuda cpu cpu", ["_mul: cuda -> cpu"])


def test_5_a_copy_pins_both_ends_and_vanishes_if_they_are_one():
    text = """
        def main(x: T, k: T):
            return aten.add(device_copy(x, "cpu", "{}"), k)
    """
    planned = running(text.format("cuda"))
    assert (signature(planned), copies(planned)) == ("cpu cuda cuda", ["x: cpu -> cuda"])
    planned = running(text.format("cpu"))
    assert (signature(planned), copies(planned)) == ("cpu cpu cpu", [])


def test_6_a_callee_pulls_its_caller():
    planned = running("""
        def f(p, q):
            return on_device(aten.mul(p, q), "cpu")
        def main(a: T, b: T, c: T):
            return aten.sub(f(a, b), c)
    """)
    assert (signature(planned), signature(planned, "f")) == ("cpu cpu cpu cpu", "cpu cpu cpu")
    assert copies(planned) == copies(planned, "f") == []


def test_7_a_hint_on_a_call_places_the_callee():
    planned = running("""
        def f(p, q):
            return aten.mul(p, q)
        def main(a: T, b: T, c: T):
            return aten.sub(on_device(f(a, b), "cpu"), c)
    """)
    assert (signature(planned), signature(planned, "f")) == ("cpu cpu cuda cuda", "cpu cpu cpu")
    assert (copies(planned), copies(planned, "f")) == (["_f: cpu -> cuda"], [])


def test_8_parameters_may_differ():
    planned = running("""
        def f(p, q):
            return aten.add(p, on_device(q, "cpu"))
        def main(x: T, y: T):
            return f(y, x)
    """)
    assert (signature(planned), signature(planned, "f")) == ("cpu cuda cuda", "cuda cpu cuda")
    assert (copies(planned), copies(planned, "f")) == ([], ["q: cpu -> cuda"])


DECLARED = """\
def main(
    x: T(device="cpu"),
    y: T(device="cuda"),
):
"""


def test_9_a_conflict_names_the_call_and_both_origins():
    error = refusal(plan, DECLARED + "    return aten.add(x, y)")
    assert (error.code, str(error.where)) == ("device-conflict", "p.sym:5:12")
    for part in ("aten.add", "cpu (declared for x at p.sym:2:5)", "cuda (declared for y at p.sym:3:5)"):
        assert part in error.message


def test_10_a_function_has_one_signature_but_an_operator_has_many():
    body = '    return aten.add(on_device({0}(x), "cpu"), {0}(y))\ndef f(p):\n    return aten.relu(p)'
    error = refusal(plan, DECLARED + body.format("f"))
    assert error.code == "device-conflict"
    assert "one device for each parameter" in error.message
    assert copies(running(DECLARED + body.format("aten.relu"))) == ["_relu: cpu -> cuda"]


def test_11_a_value_wanted_twice_stays_with_the_first():
    planned = running("""
        def main(a: T, b: T, c: T):
            return aten.sub(on_device(aten.mul(a, b), "cpu"), on_device(aten.mul(b, c), "cuda"))
    """)
    assert signature(planned) == "cpu cpu cuda cuda"
    assert copies(planned) == ["b: cpu -> cuda", "_mul: cpu -> cuda"]


def test_12_sizes_are_on_the_host_and_cause_no_copy():
    planned = running("""
        def main(x: T, z: T, y: f32[16]):
            rows = aten.sym_size.int(on_device(x, "cuda", fixed=True), 0)
            columns = on_device(z, "cpu").shape[1]
            return aten.reshape(y, [rows, columns])
    """)
    assert (signature(planned), copies(planned)) == ("cuda cpu cuda cuda", [])


def test_13_unknown_devices_change_nothing():
    annotated = """
        @attributes(param_devices=[None, "?"], result_device=None)
        def main(a: T(device=None), b: T):
            return on_device(aten.mul(on_device(a, "?", True), device_copy(b, None, None)), virtual_device())
    """
    assert parse(annotated) == parse(PLAIN)
    assert plan(annotated) == plan(PLAIN)
