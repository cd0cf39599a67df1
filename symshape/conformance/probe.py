"""The tensor of a metadata case: a `TensorImpl` that does as the case says and logs what it is asked."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from symshape.base import RejectedError
from symshape.conformance.values import Json, choice, decode_int, field, malformed
from symshape.dims import Int, instantiate_condition, parse_condition
from symshape.tensor import SYMBOLIC, Query, TensorImpl

QUERIES: tuple[str, ...] = get_args(Query)
# What each virtual returns, and whether that must be plain.
VIRTUALS: dict[str, tuple[type, bool]] = {
    "sizes_custom": (list, True),
    "sym_sizes_custom": (list, False),
    "size_custom": (int, True),
    "sym_size_custom": (int, False),
    "strides_custom": (list, True),
    "sym_strides_custom": (list, False),
    "dim_custom": (int, True),
    "numel_custom": (int, True),
    "sym_numel_custom": (int, False),
    "storage_offset_custom": (int, True),
    "sym_storage_offset_custom": (int, False),
    "sym_is_contiguous_custom": (bool, True),
    "is_strides_like_custom": (bool, True),
    "sym_is_non_overlapping_and_dense_custom": (bool, True),
}
_TENSOR_KEYS = (
    *("sizes", "strides", "offset", "dtype", "bit"),
    *("custom_policy", "python_policy", "overrides", "python_overrides"),
)


def decode_shape(value: object, symbols: Mapping[str, Int]) -> tuple[Int, ...]:
    if not isinstance(value, list):
        raise malformed("a list of integers and expressions", value)
    return tuple(decode_int(item, symbols) for item in value)


class Probe(TensorImpl):
    def __init__(self, fields: object, symbols: Mapping[str, Int]) -> None:
        if not isinstance(fields, dict) or "sizes" not in fields:
            raise malformed("a tensor with sizes", fields)
        for key in fields:
            choice(key, _TENSOR_KEYS, "a field of a tensor")
        strides = decode_shape(fields["strides"], symbols) if "strides" in fields else None
        offset = decode_int(fields.get("offset", 0), symbols)
        super().__init__(decode_shape(fields["sizes"], symbols), strides, offset)
        if field(fields, "bit", bool):
            self.policy = SYMBOLIC
        self.set_custom_sizes_strides(field(fields, "custom_policy", str) or "default")
        self.set_python_custom_sizes_strides(field(fields, "python_policy", str) or "default")
        self.python_subclass = self
        self.virtuals: set[str] = set()
        self.queries: set[str] = set()
        self._symbols = symbols
        self._overrides = _table(fields, "overrides", tuple(VIRTUALS))
        self._python_overrides = _table(fields, "python_overrides", QUERIES)

    def answer_query(self, query: Query, *args: Any) -> Any:
        self.queries.add(query)
        return _python_value(_act(self._python_overrides.get(query), self._symbols), self._symbols)

    def _run_virtual(self, name: str, *args: Any) -> Any:
        self.virtuals.add(name)
        if name not in self._overrides:
            return getattr(TensorImpl, name)(self, *args)
        return _typed_value(_act(self._overrides[name], self._symbols), name, self._symbols)


def _logging_virtual(name: str) -> Callable[..., Any]:
    return lambda self, *args: self._run_virtual(name, *args)


for _name in VIRTUALS:
    setattr(Probe, _name, _logging_virtual(_name))


def _table(fields: Json, key: str, names: tuple[str, ...]) -> Json:
    return {
        choice(name, names, f"a name in {key}"): value for name, value in field(fields, key, dict).items()
    }


def _act(override: Any, symbols: Mapping[str, Int]) -> Any:
    """Do what an override does before it returns, and give what it returns, still encoded."""
    match override:
        case {"raise": True}:
            raise RejectedError("override-raised", "the override raised, as the case told it to")
        case {"guard": symbol, "return": value}:
            int(decode_int(symbol, symbols))
            return value
    return override


def _typed_value(value: Any, virtual: str, symbols: Mapping[str, Int]) -> Any:
    """A C++ virtual can return nothing but its own type."""
    kind, is_plain = VIRTUALS[virtual]
    if kind is bool:
        if not isinstance(value, bool):
            raise malformed(f"true or false for {virtual}", value)
        return value
    numbers = decode_shape(value if kind is list else [value], symbols)
    numbers = tuple(map(int, numbers)) if is_plain else numbers
    return numbers if kind is list else numbers[0]


def _python_value(value: Any, symbols: Mapping[str, Int]) -> Any:
    """A Python override can return anything."""
    match value:
        case list():
            return [decode_int(item, symbols) if isinstance(item, str) else item for item in value]
        case str():
            return decode_int(value, symbols)
        case {"condition": str(text)}:
            return instantiate_condition(parse_condition(text), symbols)
    return value
