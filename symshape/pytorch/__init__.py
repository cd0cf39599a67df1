"""The bridge to PyTorch. The modules of this folder import torch; this file does not."""

import importlib.util
from typing import Any, Literal, TypeAlias

from symshape.base import InputError, SymshapeError
from symshape.dims import ShapeEnv
from symshape.program import Program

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
