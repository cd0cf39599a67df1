"""Put the spellings where PyTorch has them: on `Tensor`, and in modules such as `symshape.linalg`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from symshape.api.calls import make_function
from symshape.api.table import HAND_WRITTEN, SPELLINGS, names_in
from symshape.base import did_you_mean
from symshape.ops import Tensor, overload_names
from symshape.ops.foreign import refuse_foreign

_NEVER_FOREIGN = frozenset({Tensor, int, float, bool, str, type(None)})
_LEFT_OUT = {
    ("_check", "_assert"): "state a condition with env.check(...)",
    ("from_numpy", "LongTensor", "IntTensor", "FloatTensor", "BoolTensor"): "use tensor(data, dtype=...)",
    ("manual_seed", "Generator"): "tensors hold no values, so nothing needs a seed",
    ("autocast", "amp", "autograd", "optim"): "to run such code, record it with `symprof record`",
}


def _meaning(full_name: str) -> Any:
    return HAND_WRITTEN.get(full_name) or make_function(full_name, SPELLINGS[full_name])


def _refusing_foreign(function: Callable[..., Any]) -> Callable[..., Any]:
    """A hand-written function would call a PyTorch tensor's own methods, and fail obscurely or not at all."""

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) not in _NEVER_FOREIGN:
                refuse_foreign(value)
        return function(*args, **kwargs)

    return checked


def attach_methods() -> None:
    """Each is set on the class, since a `__getattr__` would slow every attribute. Accessors stay."""
    for name in names_in("Tensor"):
        if name not in vars(Tensor):
            setattr(Tensor, name, _meaning(f"Tensor.{name}"))


def lazy_functions(
    owner: str, module: dict[str, Any]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for the module, given by its globals, that stands for one of PyTorch's."""

    def find(name: str) -> Any:
        full_name = f"{owner}.{name}"
        if full_name not in SPELLINGS and full_name not in HAND_WRITTEN:
            raise AttributeError(
                f"module {module['__name__']!r} has no attribute {name!r}{advice(owner, name)}"
            )
        function = _meaning(full_name)
        module[name] = _refusing_foreign(function) if full_name in HAND_WRITTEN else function
        return module[name]

    return find, lambda: sorted({*module, *names_in(owner)})


def advice(owner: str, name: str) -> str:
    """Where to look for a name that the owner lacks, as text to append to a message."""
    if name.startswith("__"):
        return ""
    for full_name in SPELLINGS | HAND_WRITTEN:
        if full_name.endswith(f".{name}") and full_name.startswith("torch."):
            return f"; as in PyTorch, it is {full_name.removeprefix('torch.')}"
    if overload_names(f"aten::{name}"):
        return f"; the operator is ops.aten.{name}"
    for names, way_out in _LEFT_OUT.items():
        if name in names:
            return f"; {way_out}"
    return did_you_mean(name, names_in(owner), cutoff=0.75)  # among so many names, something is always near
