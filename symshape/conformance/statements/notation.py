"""Short text for calls and results: a tensor is `float32[2, 3]`, with its strides if they are unusual."""

from typing import Any

from symshape.dims import known, sym_equal
from symshape.generation.calls import Call
from symshape.ops import Tensor
from symshape.tensor import contiguous_strides


def show_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show_value, value))}]"
    if not isinstance(value, Tensor):
        return repr(value) if isinstance(value, str) else str(value)
    is_plain = known(sym_equal(value.stride(), contiguous_strides(value.shape)))
    layout = [] if is_plain else [f"strides {show_value(value.stride())}"]
    layout += [] if known(value.storage_offset() == 0) else [f"offset {value.storage_offset()}"]
    return f"{value.dtype}{show_value(value.shape)}" + (f"{{{', '.join(layout)}}}" if layout else "")


def show_call(call: Call) -> str:
    """Tensors are given by position, and the rest by name unless they have their defaults."""
    parts: list[str] = []
    defaults = {each.name: each.default for each in call.op.schema.arguments if each.has_default}
    for index, (name, value) in enumerate(call.arguments.items()):
        is_positional = len(parts) == index < len(call.args) and not any("=" in part for part in parts)
        if name not in defaults or show_value(defaults[name]) != show_value(value):
            parts.append(
                ("" if is_positional and isinstance(value, Tensor) else f"{name}=") + show_value(value)
            )
    return f"{call.op.name.removeprefix('aten::')}({', '.join(parts)})"
