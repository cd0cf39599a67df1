"""Recognise PyTorch's own objects, given by mistake for symshape's, without importing PyTorch."""

from symshape.base import InputError


class WrongLibraryError(InputError, TypeError):
    """Also a `TypeError`, as Python and PyTorch raise for an operand of the wrong type."""


def refuse_foreign(*values: object) -> None:
    for problem in filter(None, map(foreign_object, values)):
        raise WrongLibraryError("bad-argument", problem)


def foreign_object(value: object) -> str | None:
    """What to tell the user if the value is PyTorch's, or is a list that holds something of PyTorch's."""
    for item in value if isinstance(value, list | tuple) else [value]:
        if type(item).__module__.startswith(("symshape.", "builtins")):
            continue
        kinds = {kind.__name__ for kind in type(item).__mro__ if kind.__module__ == "torch"}
        if "Tensor" in kinds:
            return "got a PyTorch tensor, not a symshape one; convert it with symshape.pytorch.from_torch"
        if kinds & {"dtype", "layout", "memory_format"}:
            return f"got PyTorch's {item}, not symshape's; write ss.{str(item).removeprefix('torch.')}"
        if "device" in kinds:
            return f'got a PyTorch device, not a symshape one; write "{item}"'
    return None
