"""The bridge to PyTorch. The modules of this folder import torch; this file does not."""

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from symshape.base import InputError, SymshapeError, without_our_frames
from symshape.dims import ShapeEnv
from symshape.program import Program

__all__ = ["capture", "from_torch", "record", "record_file", "symbolic", "to_torch"]

Value = TypeVar("Value")
TorchKind: TypeAlias = Literal["real", "meta", "fake"]


class MissingTorchError(SymshapeError, ImportError):
    pass


def require_torch(what: str) -> None:
    try:
        found = importlib.util.find_spec("torch") is not None
    except ImportError:
        found = False
    if not found:
        raise MissingTorchError("needs-torch", f"{what} needs PyTorch: pip install 'symshape[torch]'")


def from_torch(value: Any, env: ShapeEnv | None = None) -> Any:
    """The model of a torch tensor, `SymInt` or dtype, or of lists, tuples and dicts of them.

    Symbols keep their names, bounds and hints, and go into `env`: by default, the one environment that
    mirrors theirs. A subclass keeps its policy and what it reports, and a tensor its symbolic bit.
    Tensors converted in one call alias each other as the originals do. No guard is added.
    """
    require_torch("from_torch")
    from symshape.pytorch import tensors

    return tensors.from_torch(value, env)


def to_torch(value: Any, kind: TorchKind | None = None) -> Any:
    """The inverse of `from_torch`. By default a tensor is real and holds zeros, or is fake if symbolic."""
    require_torch("to_torch")
    if kind not in (None, "real", "meta", "fake"):
        raise InputError("bad-argument", f"kind must be real, meta or fake, got {kind!r}")
    from symshape.pytorch import tensors

    return tensors.to_torch(value, kind)


def capture(
    model: Any,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> Program:
    """An `nn.Module` with example inputs, or a `torch.export` program, as a program that needs no torch.

    `dynamic_shapes` is that of `torch.export.export`, and may give a plain name in place of a `Dim`:
    `({0: "B", 1: "S"},)`. For a program that is already exported, it only names the symbols.
    """
    require_torch("capture")
    from symshape.pytorch import graphs

    return graphs.capture(model, args, kwargs, dynamic_shapes)


def record(
    function: Callable[..., Any],
    sizes: Mapping[str, int] | None = None,
    *,
    device: str = "cpu",
    assume: Mapping[str, bool | int | float] | None = None,
    steps: int | None = None,
    ranks: int | None = None,
) -> Program:
    """Run PyTorch code on the model, and give what it does as a program that needs no torch.

    The function gets each of `sizes` as a keyword argument: a symbol, at least 1, with the value as its
    hint. No tensor that it makes holds data, and no tensor from before is changed. `assume` states what
    reading a tensor's value gives at a line, as in `{"train.py:12": False}`. `steps` ends the recording
    after that many optimizer steps. `ranks` runs the code as one of that many, as `torchrun` would.
    """
    require_torch("record")
    from symshape.pytorch.recording import session

    try:
        return session.record_function(function, session.Options.of(sizes, device, assume, steps, ranks))
    except Exception as error:
        raise error.with_traceback(without_our_frames(error.__traceback__)) from error.__cause__


def symbolic(value: Value, *names: str | None) -> Value:
    """Mark a size, as in `symbolic(128, "S")`, or a tensor's first dims, as in `symbolic(x, "B", "S")`.

    In a recording they become symbols. In an ordinary run the value comes back as it is.
    """
    rank = len(value.shape) if hasattr(value, "shape") else None
    if (rank is None and (len(names) != 1 or names[0] is None)) or (rank is not None and len(names) > rank):
        wanted = "one name" if rank is None else f"at most {rank} names"
        raise InputError("bad-argument", f"this value takes {wanted}, got {list(names)}")
    session = sys.modules.get("symshape.pytorch.recording.session")
    return session.symbolic(value, names) if session else value


def record_file(
    target: str,
    arguments: Sequence[str] = (),
    sizes: Mapping[str, int] | None = None,
    *,
    device: str = "cpu",
    assume: Mapping[str, bool | int | float] | None = None,
    steps: int | None = None,
    ranks: int | None = None,
) -> Program:
    """As `record`, for `FILE:FUNCTION`, or for a script, which runs as `__main__` with `arguments`."""
    require_torch("record")
    from symshape.pytorch.recording import scripts, session

    options = session.Options.of(sizes, device, assume, steps, ranks)
    return session.record_file(*scripts.split_target(target), arguments, options)
