"""`symprof record`, on files as users write them."""

import textwrap

import pytest

import symshape as ss

pytestmark = pytest.mark.torch

SCRIPT = """
    import argparse, dataclasses
    import torch
    from torch.utils.data import DataLoader, TensorDataset
    from symshape.pytorch import symbolic
    from helper_of_the_script import WIDTH

    @dataclasses.dataclass
    class Settings:
        rate: float = 0.1

    if __name__ == "__main__":
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int)
        model = torch.compile(torch.nn.Linear(WIDTH, 3))
        optimizer = torch.optim.SGD(model.parameters(), Settings().rate)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        data = TensorDataset(torch.randn(8, WIDTH), torch.randint(3, (8,)))
        for epoch in range(parser.parse_args().epochs):
            for x, y in DataLoader(data, batch_size=4, shuffle=True, num_workers=2):
                loss = torch.nn.functional.cross_entropy(model(symbolic(x, "B")), symbolic(y, "B"))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                print(f"epoch {epoch}: {loss.item():.3f}")
            schedule.step()
        torch.save(model.state_dict(), "weights.pt")
"""
FUNCTION = """
    import torch

    model = torch.nn.Linear(2**17, 2**17, bias=False)

    def step(B):
        x = torch.ones(B, 2**17)
        return model(x[:8] if B > 8 else x)

    def broken(B):
        return model(torch.ones(B, 3))

    def raising(B):
        raise KeyError("no such setting")

    def exiting(B):
        raise SystemExit("too long")

    def leaving(B):
        import os
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        torch.ones(B)
        raise SystemExit(0)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(textwrap.dedent(SCRIPT))
    (tmp_path / "helper_of_the_script.py").write_text("WIDTH = 5")
    (tmp_path / "big.py").write_bytes(textwrap.dedent(FUNCTION).replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "bad.py").write_text("x = (\n")
    (tmp_path / "exits.py").write_text("raise SystemExit(3)\n")
    return tmp_path


def test_a_whole_script_runs_with_its_arguments_and_keeps_its_checkpoint(symprof_cli, folder):
    (folder / "weights.pt").write_text("precious")
    done = symprof_cli("record", "script.py", "-o", "p.sym", "--", "--epochs", "2")
    assert (done.exit_code, done.stdout.count("epoch")) == (0, 4), done.output
    assert "wrote nothing" in done.stderr
    assert (folder / "weights.pt").read_text() == "precious"
    assert "B = symbol(min=1, hint=4)" in (folder / "p.sym").read_text()


def test_steps_end_a_long_script_and_its_prints_stay_out_of_the_program(symprof_cli):
    done = symprof_cli("record", "script.py", "--steps", "3", "--at", "B=6", "--", "--epochs", "100000")
    assert done.stdout.count("Optimizer.step#SGD.step") == 3, done.output
    assert ss.parse_program(done.stdout).symbols[0].hint == 6


def test_the_program_is_written_where_asked_if_the_code_changes_folder_and_exits(symprof_cli, folder):
    done = symprof_cli("record", "big.py:leaving", "--at", "B=3", "-o", "p.sym")
    assert done.exit_code == 0 and "aten.ones([B]" in (folder / "p.sym").read_text()


def test_every_command_takes_the_program(symprof_cli, symshape_cli):
    done = symprof_cli("record", "big.py:step", "--at", "B=3", "-o", "p.sym")
    assert "big.py:8: it holds only where B <= 8" in done.stderr
    assert [each.name for each in ss.read_program("p.sym").entry().parameters] == ["weight"]
    for run, *arguments in [
        (symshape_cli, "infer"),
        (symshape_cli, "plan", "--target", "cpu"),
        (symprof_cli, "trace", "-o", "t.json"),
        (symprof_cli, "report", "--set", "B=8"),
        (symprof_cli, "ops"),
    ]:
        done = run(*arguments, "p.sym")
        assert done.exit_code == 0, done.output
    outside = symprof_cli("report", "p.sym", "--set", "B=9")
    assert outside.exit_code == 2
    assert "big.py:8" in outside.stderr and "--at B=9" in outside.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("big.py:broken --at B=3", "big.py:11: aten::linear"),
        ("big.py:raising --at B=3", "big.py:14: KeyError: 'no such setting'"),
        ("big.py:exiting --at B=3", "big.py:17: RuntimeError: it exited with 'too long'"),
        ("big.py:stepp --at B=3", "did you mean step?"),
        ("big.py:step", "the sizes given are none"),
        ("big.py --at B=3", "never marks a size B"),
        ("missing.py:step", "missing.py: cannot read it"),
        ("bad.py", "bad.py:1: '(' was never closed"),
        ("exits.py", "exited with 3"),
        ("big.py:step --at B=3 --assume big.py=1", "FILE:LINE=VALUE"),
        ("big.py:step --at B=3 --device tpu", "no device"),
    ],
)
def test_a_failure_names_its_cause_and_loses_nothing(symprof_cli, folder, arguments, message):
    (folder / "p.sym").write_text("before")
    done = symprof_cli("record", *arguments.split(), "-o", "p.sym")
    assert (done.exit_code, (folder / "p.sym").read_text()) == (2, "before")
    assert message in done.stderr and "Traceback" not in done.output
