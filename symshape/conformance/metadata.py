"""Answer the cases that have a `kind`: questions about one `TensorImpl`, or about integers."""

from collections.abc import Callable, Mapping
from typing import Any

from symshape.base import RejectedError, UndecidableError
from symshape.conformance.probe import Probe, decode_shape
from symshape.conformance.values import Json, choice, declare_symbols, decode_int, field, malformed
from symshape.dims import Int, SymBool, SymInt, evaluate, forbid_guards, parse_expr, product
from symshape.tensor import (
    MemoryFormat,
    SizesStridesPolicy,
    TensorImpl,
    channels_last,
    channels_last_3d,
    contiguous_format,
    flags,
)

Symbols = Mapping[str, Int]

# The types of each method's arguments. One that ends in `?` may be left out.
ACCESSORS: dict[str, tuple[str, ...]] = {
    "sizes": (),
    "sym_sizes": (),
    "size": ("int",),
    "sym_size": ("int",),
    "strides": (),
    "sym_strides": (),
    "stride": ("int",),
    "dim": (),
    "numel": (),
    "sym_numel": (),
    "is_empty": (),
    "storage_offset": (),
    "sym_storage_offset": (),
    "is_contiguous": ("format?",),
    "sym_is_contiguous": ("format?",),
    "is_strides_like": ("format",),
    "is_non_overlapping_and_dense": (),
    "sym_is_non_overlapping_and_dense": (),
    "matches_policy": ("policy",),
    "has_symbolic_sizes_strides": (),
}
_MUTATORS: dict[str, tuple[str, ...]] = {
    "set_sizes_contiguous": ("int[]",),
    "generic_set_sizes_contiguous": ("sym[]",),
    "set_sizes_and_strides": ("int[]", "int[]", "int?"),
    "sym_set_sizes_and_strides": ("sym[]", "sym[]", "sym?"),
    "set_size": ("int", "int"),
    "set_stride": ("int", "int"),
    "set_storage_offset": ("int",),
    "empty_tensor_restride": ("format",),
    "set_custom_sizes_strides": ("policy",),
    "set_python_custom_sizes_strides": ("policy",),
    "shallow_copy_and_detach": (),
    "shallow_copy_from": ("tensor",),
}
_FLAGS: dict[str, Callable[[TensorImpl], bool]] = {
    "contiguous": lambda tensor: tensor.is_contiguous(),
    "channels_last": lambda tensor: tensor.is_contiguous(channels_last),
    "channels_last_3d": lambda tensor: tensor.is_contiguous(channels_last_3d),
    "like_channels_last": lambda tensor: tensor.is_strides_like(channels_last),
    "like_channels_last_3d": lambda tensor: tensor.is_strides_like(channels_last_3d),
    "dense": lambda tensor: tensor.is_non_overlapping_and_dense(),
}
_INTEGER_FUNCTIONS = {"floordiv": "a // b", "mod": "a % b", "min": "min(a, b)", "max": "max(a, b)"}


def answer_kind(case: Json) -> Json:
    if case["kind"] == "integer":
        return _answer_integer(case)
    if not isinstance(case["kind"], str) or case["kind"] not in _KINDS:
        return {"unsupported": str(case["kind"])}
    env = declare_symbols(case)
    tensor = Probe(case.get("tensor"), env.symbols)
    guards_before = len(env.guards) + len(env.checks)
    try:
        reply = {"result": _encode(_KINDS[case["kind"]](case, tensor, env.symbols))}
    except (RejectedError, UndecidableError) as error:
        reply = {"error": str(error), "code": error.code}
    reply |= {
        "virtuals": sorted(tensor.virtuals),
        "queries": sorted(tensor.queries),
        "guarded": len(env.guards) + len(env.checks) > guards_before,
    }
    return reply | {"state": _state(tensor)} if case["kind"] == "mutator" else reply


def _answer_integer(case: Json) -> Json:
    text = _INTEGER_FUNCTIONS[choice(case.get("function"), _INTEGER_FUNCTIONS, "an integer function")]
    a, b = _arguments(case, ("int", "int"), {})
    return {"result": evaluate(parse_expr(text), {"a": a, "b": b})}


def _layout(case: Json, tensor: Probe, symbols: Symbols) -> Any:
    return _FLAGS[choice(case.get("flag"), _FLAGS, "a layout flag")](tensor)


def _accessor(case: Json, tensor: Probe, symbols: Symbols) -> Any:
    name = choice(case.get("accessor"), ACCESSORS, "an accessor")
    return getattr(tensor, name)(*_arguments(case, ACCESSORS[name], symbols))


def _mutator(case: Json, tensor: Probe, symbols: Symbols) -> Any:
    name = choice(case.get("mutator"), _MUTATORS, "a mutator")
    copy = getattr(tensor, name)(*_arguments(case, _MUTATORS[name], symbols))
    return None if copy is None else _state(copy)


def _check(case: Json, tensor: Probe, symbols: Symbols) -> Any:
    return {
        "status": tensor.symbolic_status().value,
        "has": tensor.has_symbolic_sizes_strides(),
        "does_not_have": tensor.does_not_have_symbolic_sizes_strides(),
        "may_have": tensor.may_have_symbolic_sizes_strides(),
    }


def _observe(case: Json, tensor: Probe, symbols: Symbols) -> Any:
    prefix = "" if tensor.does_not_have_symbolic_sizes_strides() else "sym_"

    def read(accessor: str) -> Any:
        try:
            with forbid_guards():
                return _encode(getattr(tensor, prefix + accessor)())
        except (RejectedError, UndecidableError):
            return None

    return {"sizes": read("sizes"), "strides": read("strides"), "offset": read("storage_offset")}


_KINDS = {"layout": _layout, "accessor": _accessor, "mutator": _mutator, "check": _check, "observe": _observe}


def _state(tensor: TensorImpl) -> Json:
    """What is stored, read without a virtual."""
    meta = tensor.meta
    return {
        "sizes": _encode(meta.sizes),
        "strides": _encode(meta.strides),
        "offset": _encode(meta.offset),
        "numel": _encode(product(meta.sizes)),
        "contiguous": _encode(flags.is_contiguous(meta.sizes, meta.strides, contiguous_format)),
        "bit": tensor.has_symbolic_sizes_strides(),
        "policy": tensor.policy.effective.spelling,
    }


def _encode(value: Any) -> Any:
    """A symbolic value is given by its value at the hints, so that no answer needs an expression printer."""
    match value:
        case SymInt():
            return {"hint": value.hint}
        case SymBool():
            return value.hint
        case tuple():
            return [_encode(item) for item in value]
    return value


def _arguments(case: Json, types: tuple[str, ...], symbols: Symbols) -> list[Any]:
    values = field(case, "args", list)
    if not sum(not each.endswith("?") for each in types) <= len(values) <= len(types):
        raise malformed(f"args of the types ({', '.join(types)})", values)
    return [_argument(value, each.removesuffix("?"), symbols) for value, each in zip(values, types)]


def _argument(value: Any, kind: str, symbols: Symbols) -> Any:
    match kind, value:
        case "int", int() if not isinstance(value, bool):
            return value
        case "int[]", list():
            return [_argument(item, "int", symbols) for item in value]
        case "sym", _:
            return decode_int(value, symbols)
        case "sym[]", _:
            return decode_shape(value, symbols)
        case "format", _:
            return MemoryFormat[choice(value, MemoryFormat.__members__, "a memory format")]
        case "policy", str():
            return SizesStridesPolicy.parse(value)
        case "tensor", _:
            return Probe(value, symbols)
    raise malformed(f"an argument of the type {kind}", value)
