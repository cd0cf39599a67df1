"""What a command writes can be read back, and advice on a limit is true."""

import os

import pytest
from click.testing import CliRunner

from profiler import SelectiveBuilder, read_trace
from profiler.cli.main import main
from profiler.selective import yaml_text
from profiler.trace import container
from tests.trace.support import MLP, archive, content

PROGRAM = "def main(x: f32[2]):\n    return aten.relu(x)\n"


def symprof(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def nested_labels(depth):
    functions = "".join(
        f'def f{i}(x):\n with label("a"):\n  with label("b"):\n   y = f{i + 1}(x)\n return y\n'
        for i in reversed(range(depth // 2))
    )
    last = f"def f{depth // 2}(x):\n    return aten.neg(x)\n"
    return f"{last}{functions}def main(x: f32[2]):\n    return f0(x)\n"


@pytest.mark.parametrize("data", [PROGRAM.encode(), content(MLP)], ids=["program", "trace"])
def test_the_list_of_a_file_whose_name_is_not_utf8_reads_back(data, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_bytes(data)
    assert symprof("ops", path, "-o", tmp_path / "ops.yaml").exit_code == 0
    assert SelectiveBuilder.from_yaml_path(tmp_path / "ops.yaml").is_operator_selected("aten::relu")


def test_a_merged_list_past_the_limit_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(yaml_text, "MAX_VALUES", 20)
    result = symprof("ops", MLP, "-o", tmp_path / "ops.yaml")
    assert result.exit_code == 2 and "[limit]" in result.output and not (tmp_path / "ops.yaml").exists()


@pytest.mark.parametrize(("depth", "is_written"), [(254, True), (256, False)])
def test_a_trace_is_written_only_if_it_is_shallow_enough_to_read(depth, is_written, tmp_path):
    (tmp_path / "deep.sym").write_text(nested_labels(depth))
    result = symprof("trace", tmp_path / "deep.sym", "-o", tmp_path / "deep.json")
    assert (tmp_path / "deep.json").exists() == is_written, result.output
    if is_written:
        assert len(read_trace(tmp_path / "deep.json").top_level_calls()) == 1
    else:
        assert result.exit_code == 2 and "[limit]" in result.output


@pytest.mark.parametrize("command", ["ops", "report"])
def test_a_program_past_its_size_limit_is_refused(command, tmp_path):
    (tmp_path / "big.sym").write_text(PROGRAM + "#" * (16 << 20))
    result = symprof(command, tmp_path / "big.sym")
    assert result.exit_code == 2 and "16 MiB" in result.output and "[limit]" in result.output


@pytest.mark.parametrize("command", ["check", "ops", "report"])
def test_an_archive_with_too_many_members_gets_advice_that_helps(command, tmp_path, monkeypatch):
    monkeypatch.setattr(container, "MAX_MEMBERS", 3)
    (tmp_path / "many.tar").write_bytes(archive({f"{index}.txt": b"" for index in range(4)}))
    result = symprof(command, tmp_path / "many.tar")
    assert "tar -xOf" in result.output and container.LIMIT_VARIABLE not in result.output
