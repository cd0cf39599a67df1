"""What the recorded code raised, in the user's terms and at the user's line."""

import traceback

from symshape.base import InputError, Position, SymshapeError, UnsupportedError
from symshape.devices import CPU, Device
from symshape.pytorch.recording.distributed import TORCHRUN_SETS, needs_ranks
from symshape.pytorch.recording.interception import needs_numbers
from symshape.pytorch.recording.origins import is_users
from symshape.pytorch.recording.recorder import Recorder, needs_a_gpu
from symshape.pytorch.recording.sizes import Obstacle


class FailedOnSymbols(Exception):
    """Holds an error that the symbols may have caused, their names, and its `Obstacle`."""


def failure_of(error: Exception, recorder: Recorder) -> Exception:
    symbols, where = tuple(recorder.sizes.declared), _place_of(error, recorder)
    reworded = _reworded(error, recorder.device).with_traceback(error.__traceback__)
    if isinstance(reworded, SymshapeError):
        reworded.where = where or reworded.where
    if not symbols or isinstance(error, SymshapeError):
        return reworded
    cause = (
        "PyTorch's C++ takes no symbol" if needs_numbers(error) else f"a symbol gives {type(error).__name__}"
    )
    return FailedOnSymbols(reworded, symbols, Obstacle(where, f"{cause} here"))


def _place_of(error: Exception, recorder: Recorder) -> Position | None:
    origins, frames = recorder.origins, traceback.walk_tb(error.__traceback__)
    users = [origins.position(frame, line) for frame, line in frames if is_users(frame)]
    return origins.failed_node.position if origins.failed_node else users[-1] if users else None


def _reworded(error: Exception, device: Device) -> Exception:
    """PyTorch has no types for these errors, so only their words tell them apart."""
    text = str(error)
    if needs_numbers(error):
        problem = "PyTorch's C++ needs concrete sizes here, or in the derivative of this line"
        return UnsupportedError("needs-concrete-sizes", f"{problem}, and they depend on data")
    if isinstance(error, UnsupportedError) and "sparse" in text and "backward" in text:
        return UnsupportedError(
            error.code, "a sparse gradient cannot be recorded; sparse=False gives a dense one"
        )
    if device == CPU and ("not compiled with CUDA" in text or "Cannot access accelerator" in text):
        return needs_a_gpu()
    if "Cannot access accelerator" in text:
        return InputError(
            "bad-device", 'this build of PyTorch takes no bare index here; write f"cuda:{index}"'
        )
    if "its data is not allocated yet" in text:
        problem = "compiled code reads a tensor's memory here, and a recording's tensors have none"
        return UnsupportedError("needs-data", f"{problem}; make it an operator with torch.library.custom_op")
    return needs_ranks() if type(error) is KeyError and text.strip("'") in TORCHRUN_SETS else error
