"""Every spelling of PyTorch's Python API, by a full name such as `Tensor.view` or `torch.linalg.norm`.

Most are one operator call, and are rows of the generated `spellings.tsv`. The rest are written by hand.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from symshape.base.files import bundled_text

Function = TypeVar("Function", bound=Callable[..., Any])


class Spelling(NamedTuple):
    operator: str
    """Its name in `aten`."""
    form: str
    """How it takes its arguments, if not as the schema does.

    `spread`: its one list of integers may come as several arguments, as in `x.view(2, 3)`.
    `several`: likewise, but a lone integer has an overload of its own, as in `x.squeeze(0)`.
    `attribute`: it is not called, as in `x.T`.
    Or a parameter list in parentheses, where PyTorch wraps the operator in a Python function.
    """
    results: str
    """`*` if a list of tensors becomes a tuple, or the fields of a named tuple, joined by commas."""

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.results.split(",")) if "," in self.results else ()


def _read() -> dict[str, Spelling]:
    _heading, *lines = bundled_text("api", "spellings.tsv").splitlines()
    rows = [line.split("\t") for line in lines]
    return {row.pop(): tuple.__new__(Spelling, row) for row in rows}  # the name is the last column


SPELLINGS = _read()
HAND_WRITTEN: dict[str, Any] = {}
"""Functions, and properties of `Tensor`. One of these takes the place of a row of the same name."""


def spelled(*names: str) -> Callable[[Function], Function]:
    """Make a function the meaning of each full name."""

    def register(function: Function) -> Function:
        HAND_WRITTEN.update(dict.fromkeys(names, function))
        return function

    return register


def functional(function: Function) -> Function:
    """Make a function the meaning of its own name in `torch.nn.functional`."""
    return spelled(f"torch.nn.functional.{function.__name__}")(function)


def names_in(owner: str) -> list[str]:
    """The names directly under `Tensor`, `torch`, `torch.fft` or another owner."""
    prefix = f"{owner}."
    names = [name[len(prefix) :] for name in SPELLINGS | HAND_WRITTEN if name.startswith(prefix)]
    return [name for name in names if "." not in name]
