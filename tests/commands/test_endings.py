"""However a command ends, it prints no traceback and loses no file."""

import os
import signal

import pytest

from symshape.base import files
from tests.commands.support import READERS, SAMPLES, command_line, start

WRITERS = ["plan", "trace", "check", "lift", "resize", "report-program", "ops-list"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture
def write(symshape_cli, symprof_cli, tmp_path):
    """Run a command whose output file exists already, and see that it is untouched."""

    def run(reader, content, output="output"):
        (tmp_path / "input").write_text(content)
        (tmp_path / "output").write_text("precious")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        program, *arguments = command_line(reader, tmp_path / "input")
        result = {"symshape": symshape_cli, "symprof": symprof_cli}[program](
            *arguments, "-o", tmp_path / output
        )
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return result

    return run


@pytest.mark.parametrize("reader", WRITERS)
def test_bad_input_leaves_the_output_as_it_was(write, reader):
    assert write(reader, "operators: [(\n").exit_code == 2


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space"), 2)])
@pytest.mark.parametrize("reader", WRITERS)
def test_a_write_that_stops_halfway_leaves_the_output_as_it_was(write, monkeypatch, reader, failure, status):
    def open_to_fail(path, mode):
        file = open(path, mode)  # noqa: SIM115

        def write_half(data):
            os.write(file.fileno(), data[: len(data) // 2])
            raise failure

        file.write = write_half
        return file

    monkeypatch.setattr(files, "open", open_to_fail, raising=False)
    assert write(reader, SAMPLES[READERS[reader][0]]).exit_code == status


@pytest.mark.parametrize("reader", ["trace", "lift", "resize", "report-program", "ops-trace"])
def test_an_input_is_not_overwritten(write, reader):
    result = write(reader, SAMPLES[READERS[reader][0]], output="input")
    assert result.exit_code == 2 and "is an input" in result.stderr


@posix_only
@pytest.mark.parametrize("reader", ["eval", "trace", "summary"])
def test_a_closed_pipe_is_silent(reader):
    process = start(*command_line(reader, "-"), text=True)
    process.stdout.close()
    _, errors = process.communicate(SAMPLES[READERS[reader][0]])
    assert (process.returncode, errors) == (141, "")


@posix_only
def test_ctrl_c_prints_one_word():
    process = start(
        "symshape", "eval", text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    print(SAMPLES["cases"].splitlines()[0], file=process.stdin, flush=True)
    assert process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.communicate()[1]) == (130, "interrupted\n")
