import json
import subprocess
import sys

import pytest

import symshape as ss
from symshape.testing import capture, from_torch

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

RUN_WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None
import symshape as ss
program = ss.parse_program(sys.stdin.read())
print(json.dumps([repr(ss.run_program(program, sizes).result) for sizes in json.loads(sys.argv[1])]))
"""


def results_without_torch(program, bindings):
    command = [sys.executable, "-c", RUN_WITHOUT_TORCH, json.dumps(bindings)]
    done = subprocess.run(command, input=ss.format_program(program), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def real_result(model, x):
    with torch.no_grad():
        outputs = from_torch(tuple(each for each in model(x).to_tuple() if torch.is_tensor(each)))
    return repr(outputs[0] if len(outputs) == 1 else outputs)


def test_gpt2_gives_the_real_metadata_at_other_sizes():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=16, vocab_size=50)
    model = transformers.GPT2LMHeadModel(config).eval()
    program = capture(model, (torch.zeros(3, 7, dtype=torch.long),), dynamic_shapes=({0: "B", 1: "S"},))
    assert str(ss.run_program(program).result.shape) == "(B, S, 50)"
    sizes = [(1, 1), (2, 33), (9, 128)]
    expected = [real_result(model, torch.zeros(size, dtype=torch.long)) for size in sizes]
    assert results_without_torch(program, [dict(zip("BS", size)) for size in sizes]) == expected


def test_resnet_gives_the_real_metadata_at_other_sizes():
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    model = transformers.ResNetModel(config).eval()
    program = capture(model, (torch.zeros(3, 3, 40, 48),), dynamic_shapes=({0: "B", 2: "H", 3: "W"},))
    sizes = [(1, 8, 8), (2, 33, 57), (5, 224, 100)]
    expected = [real_result(model, torch.zeros(b, 3, h, w)) for b, h, w in sizes]
    assert results_without_torch(program, [dict(zip("BHW", size)) for size in sizes]) == expected


def module(function):
    return type("Module", (torch.nn.Module,), {"forward": lambda self, x, y=None: function(x, y)})()


def reread(program):
    return ss.parse_program(ss.format_program(program))


def test_an_exported_program_keeps_its_ranges_and_may_be_given_names():
    shapes = {"x": {0: torch.export.Dim("rows", min=3, max=9)}}
    exported = torch.export.export(
        torch.nn.Sequential(module(lambda x, y: x.t()))[0], (torch.ones(4, 2),), dynamic_shapes=shapes
    )
    (symbol,) = capture(exported).symbols
    assert (symbol.min, symbol.max, symbol.hint) == (3, 9, 4)
    program = reread(capture(exported, dynamic_shapes=shapes))
    assert ss.run_program(program, {"rows": 5}).result.shape == (2, 5)


def test_one_name_is_one_symbol_across_positional_and_keyword_inputs():
    shapes = {"x": {0: "B"}, "y": {0: "B", 1: "N"}}
    inputs = (torch.ones(4, 2),), {"y": torch.ones(4, 3)}
    program = capture(module(lambda x, y: (x.sum(1), y.max(0))), *inputs, dynamic_shapes=shapes)
    assert str([each.shape for each in ss.run_program(reread(program)).result]) == "[(B,), (N,), (N,)]"


def test_a_branch_in_python_becomes_a_check():
    halves = module(lambda x, y: x[::2] if x.shape[0] % 2 == 0 else x)
    with pytest.warns(UserWarning, match="chose B >= 3"):
        program = reread(capture(halves, (torch.ones(4),), dynamic_shapes=({0: "B"},)))
    assert ss.run_program(program, {"B": 10}).result.shape == (5,)
    with pytest.raises(ss.RejectedError, match="export assumed"):
        ss.run_program(program, {"B": 7})


def test_data_dependent_sizes_floats_and_no_grad_blocks():
    def forward(x, y):
        with torch.no_grad():
            found = x.nonzero()
        return x.new_zeros(found.shape[0] + 1) / x.shape[0] ** 0.5

    program = reread(
        capture(module(forward), (torch.ones(4, requires_grad=True),), dynamic_shapes=({0: "B"},))
    )
    assert str(ss.run_program(program, {"B": 6}).result.shape) == "(u0 + 1,)"


def test_an_operator_without_a_rule_is_opaque():
    noise = module(lambda x, y: torch.ops.aten.cauchy(x))
    program = reread(capture(noise, (torch.ones(4, 2, 2),), dynamic_shapes=({0: "B"},)))
    assert "opaque(" in ss.format_program(program)
    assert ss.run_program(program, {"B": 6}).result.shape == (6, 2, 2)


def test_a_static_module_has_its_weights_after_its_inputs():
    program = capture(torch.nn.Linear(2, 3), (torch.ones(4, 2),))
    assert [each.name for each in program.entry().parameters] == ["input", "p_weight", "p_bias"]


def test_what_is_no_module_is_refused():
    with pytest.raises(ss.InputError, match=r"expected an nn\.Module"):
        capture(len, (torch.ones(1),))


def test_a_bound_that_export_chose_is_told_and_one_of_the_users_is_not(recwarn):
    capture(module(lambda x, y: x + 1), (torch.ones(4),), dynamic_shapes=({0: torch.export.Dim("B", max=9)},))
    assert not [each for each in recwarn if "chose" in str(each.message)]
    with pytest.warns(UserWarning, match="torch.export chose B <= 100") as caught:
        capture(
            module(lambda x, y: x if x.shape[0] > 100 else -x), (torch.ones(4),), dynamic_shapes=({0: "B"},)
        )
    assert [each.filename for each in caught if "chose" in str(each.message)] == [__file__]


def test_a_failed_export_points_to_record():
    with pytest.raises(Exception, match=r"symshape\.pytorch\.record"):
        capture(module(lambda x, y: x if x.sum() > 0 else -x), (torch.ones(4),))
