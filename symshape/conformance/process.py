"""Put questions to another program, which may crash, hang or print anything, and leave none of it running."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Self

from symshape.base import MIB, InputError, shorten
from symshape.conformance.values import Json

_MAX_ANSWER_LENGTH = MIB
_STDERR_KEPT = 2_000
_POLL_SECONDS = 0.05
_ANSWER_KEYS = ("result", "error", "unsupported")


class StoppedError(Exception):
    """The program cannot be asked anything more. The message says what it did."""

    def __init__(self, message: str, has_crashed: bool = False, has_hung: bool = False) -> None:
        super().__init__(message)
        self.has_crashed, self.has_hung = has_crashed, has_hung


class Implementation:
    """All questions are sent ahead of the answers, so a program that reads to the end first works too."""

    def __init__(self, command: Sequence[str], questions: Iterable[str], timeout: float) -> None:
        self._timeout = timeout
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=64)
        self._stderr = b""
        self._is_closed = False
        pipe = subprocess.PIPE
        try:
            # A session of its own lets us end whatever it starts, too.
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise InputError("bad-command", f"cannot run {shorten(command[0])}: {error.strerror}") from None
        try:
            _serve(self._process.stdout, self._read_answers)
            self._stderr_reader = _serve(self._process.stderr, self._read_stderr)
            _serve(self._process.stdin, lambda stream: self._send(stream, questions))
        except BaseException:  # a signal can arrive before the `with` block has begun
            self._kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        self._kill()
        self._process.wait()
        self._stderr_reader.join(1)

    @property
    def stderr(self) -> str:
        """The end of what it wrote to standard error."""
        return self._stderr.decode(errors="replace")

    def next_answer(self) -> Json:
        line = self._next_line()
        if line is None:
            advice = "it must print one line for each vector, and flush it"
            raise StoppedError(f"gave no answer within {self._timeout:g} s; {advice}", has_hung=True)
        if not line:
            ending = self._ending() or ("closed its output" if self._process.poll() is None else "exited")
            raise StoppedError(f"{ending} without answering", has_crashed=True)
        return _parse_answer(line)

    def finish(self) -> None:
        """Require a clean end once everything is answered."""
        if line := self._next_line():
            raise StoppedError(f"printed more lines than there were vectors: {_excerpt(line)}")
        if line is not None and (ending := self._ending()):
            raise StoppedError(f"{ending} after its last answer")
        if self._process.poll() is None:
            raise StoppedError(f"did not exit within {self._timeout:g} s of the end of its input")

    def _ending(self) -> str | None:
        """How it ended, if it has and that was not with success."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(self._timeout)
            if status < 0:
                return f"was killed by signal {-status} ({signal.strsignal(-status)})"
            return f"exited with status {status}" if status else None
        return None

    def _next_line(self) -> bytes | None:
        """Empty at the end of the output, and `None` if nothing comes in time."""
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                return self._lines.get(timeout=_POLL_SECONDS)
            if self._process.poll() is not None:
                self._kill()  # a child that it left behind would hold the output open
        return None

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform != "win32":
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    @staticmethod
    def _send(stream: IO[bytes], questions: Iterable[str]) -> None:
        with open(stream.fileno(), "wb", closefd=False) as buffered:
            buffered.writelines(f"{question}\n".encode() for question in questions)

    def _read_answers(self, stream: IO[bytes]) -> None:
        with open(stream.fileno(), "rb", closefd=False) as buffered:
            while not self._is_closed:
                line = buffered.readline(_MAX_ANSWER_LENGTH + 1)
                self._hand_over(line)
                if not line:
                    return

    def _hand_over(self, line: bytes) -> None:
        while not self._is_closed:
            with contextlib.suppress(queue.Full):
                return self._lines.put(line, timeout=_POLL_SECONDS)
        return None

    def _read_stderr(self, stream: IO[bytes]) -> None:
        while chunk := stream.read(MIB):
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]


def _serve(stream: IO[bytes] | None, work: Callable[[IO[bytes]], None]) -> threading.Thread:
    """Each pipe has a thread, so that a full one cannot block the others."""

    def run() -> None:
        assert stream is not None
        with contextlib.suppress(OSError), stream:
            work(stream)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _parse_answer(line: bytes) -> Json:
    if len(line) > _MAX_ANSWER_LENGTH:
        raise StoppedError(f"printed a line longer than {_MAX_ANSWER_LENGTH // MIB} MiB: {_excerpt(line)}")
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        raise StoppedError(f"printed a line that is not JSON: {_excerpt(line)}; logs go to stderr") from None
    if not isinstance(reply, dict) or not any(key in reply for key in _ANSWER_KEYS):
        raise StoppedError(
            f"printed no answer (an object with result, error or unsupported): {_excerpt(line)}"
        )
    return reply


def _excerpt(line: bytes) -> str:
    return repr(shorten(line[:400].decode(errors="replace").rstrip("\r\n")))
