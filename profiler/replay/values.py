"""From what a node records to a call of the dispatcher.

    op, recorded = recorded_call(node)
    results = run_call(op, [to_argument(value) for value in recorded])

What a trace cannot record raises `UnsupportedError`, whose code says why.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from profiler.trace import LIST_CAP, DeviceValue, Node, OpaqueValue, SymbolicValue, TensorValue, Value
from profiler.trace.model import ANY_SCHEMA, ERROR_ATTR
from symshape.base import InputError, RejectedError, UnsupportedError, shorten
from symshape.ops import OpOverload, Schema, Tensor, find_op, overload_names, parse_schema
from symshape.tensor import DType, Storage

NUMBER_OF_DTYPE: dict[str, complex] = {"bool": True, "int64": 1, "float64": 1.0, "complex128": 1j}
_MAX_SCHEMA_LENGTH = 4096


def recorded_call(node: Node) -> tuple[OpOverload, list[Value]]:
    """The node's overload, which may have no rule, and one value for each argument of its 2.13 schema."""
    if error := node.attr(ERROR_ATTR, ""):
        raise UnsupportedError("did-not-return", f"the call did not return ({shorten(error)})")
    if node.op_schema.endswith(ANY_SCHEMA) and overload_names(node.name):
        if not node.inputs.values:
            raise UnsupportedError("not-recorded", "its arguments are not recorded")
        raise UnsupportedError("other-schema", "its arguments are not those of PyTorch 2.13")
    op, names = _operator(node.overload, node.op_schema)
    values = node.arguments()
    if len(values) != len(names):
        raise UnsupportedError("not-recorded", f"{len(values)} of its {len(names)} arguments are recorded")
    by_name = dict(zip(names, values))
    return op, [by_name.get(argument.name, argument.default) for argument in op.schema.arguments]


@lru_cache(maxsize=4096)
def recorded_schema(text: str) -> Schema | None:
    try:
        return parse_schema(text[:_MAX_SCHEMA_LENGTH])
    except InputError:
        return None


@lru_cache(maxsize=4096)
def _operator(overload: str, schema_text: str) -> tuple[OpOverload, list[str]]:
    """Another release's schema is matched by the arguments' names."""
    try:
        op = find_op(overload)
    except UnsupportedError:
        raise UnsupportedError("no-rule", "PyTorch 2.13 has no such operator") from None
    current = [argument.name for argument in op.schema.arguments]
    schema = None if schema_text == op.schema.text else recorded_schema(schema_text)
    if schema is None:
        return op, current
    names = [argument.name for argument in schema.arguments]
    required = {argument.name for argument in op.schema.arguments if not argument.has_default}
    if not required <= set(names) <= set(current):
        raise UnsupportedError("other-schema", "its arguments are not those of PyTorch 2.13")
    return op, names


def require_recorded(value: Value) -> None:
    """Raise unless the trace holds all of the value."""
    match value:
        case int() | float() | None:
            pass
        case TensorValue() if value.is_concrete:
            pass
        case list() | tuple():
            if len(value) == LIST_CAP:
                raise UnsupportedError("capped-list", f"PyTorch cut a list off after {LIST_CAP:,} elements")
            for item in value:
                require_recorded(item)
        case TensorValue(is_defined=True, has_storage=False) if value.shape:
            raise UnsupportedError("sparse", "a tensor is sparse, or has no strided storage")
        case TensorValue(is_defined=True, is_concrete=False) | SymbolicValue():
            raise UnsupportedError("symbolic", "a shape or a number is symbolic or unknown")
        case OpaqueValue() if value.kind != "Stream":  # No result depends on which stream it is.
            raise UnsupportedError("opaque", f"only the kind of a value is recorded: {shorten(value.kind)}")


def python_number(value: Value) -> complex | None:
    """A number of the kind that the value may stand for, or None if it cannot stand for one.

    PyTorch passes a Python number, as in `x * 2`, as a 0-d CPU tensor, whose value is not recorded.
    """
    if isinstance(value, TensorValue) and value.shape == () and value.device == "cpu":
        return NUMBER_OF_DTYPE.get(str(value.dtype))
    return None


def number_operands(schema: Schema, recorded: Sequence[Value]) -> list[int]:
    """The positions of the tensor arguments that may have been Python numbers."""
    return [
        index
        for index, (declared, value) in enumerate(zip(schema.arguments, recorded))
        if declared.type == "Tensor" and not declared.is_written and python_number(value) is not None
    ]


def to_dtype(value: TensorValue) -> DType:
    if value.dtype is None or value.dtype not in DType.__members__:
        raise UnsupportedError("other-dtype", f"the dtype {shorten(str(value.dtype))} is not modelled")
    return DType[value.dtype]


def to_tensor(value: TensorValue, storages: dict[int, Storage] | None = None) -> Tensor:
    """A tensor on a storage of unknown size, which it shares with those of the same id in `storages`.

    Strides that are not recorded are contiguous.
    """
    require_recorded(value)
    storage = Storage()
    if storages is not None and value.storage_id:
        storage = storages.setdefault(value.storage_id, storage)
    geometry: tuple[Any, Any, Any] = value.shape, value.strides, value.offset
    try:
        return Tensor(*geometry, dtype=to_dtype(value), device=value.device, storage=storage)
    except (InputError, RejectedError) as error:
        raise UnsupportedError("other-tensor", f"a tensor cannot be modelled: {error.message}") from None


def to_argument(value: Value, make_tensor: Callable[[TensorValue], Any] = to_tensor) -> Any:
    """What the dispatcher takes for a value. It accepts dtypes, layouts and formats by number."""
    match value:
        case int() | float() | None:
            return value
        case TensorValue():
            return make_tensor(value) if value.is_defined else None
        case list() | tuple():
            return [to_argument(item, make_tensor) for item in value]
        case DeviceValue():
            return value.name
        case OpaqueValue() if not value.kind.startswith("Sym"):
            return 1j if value.kind == "ComplexDouble" else value
    require_recorded(value)
    return value


def run_call(op: OpOverload, arguments: Sequence[Any]) -> list[Any]:
    """Call with every argument by position, and list the results as a node's outputs do."""
    args, kwargs = op.split_arguments(arguments)
    return op.schema.results_as_list(op(*args, **kwargs))
