"""Operators: `ops.aten.add.Tensor(x, y)`, the dispatcher behind it, and the user's `Tensor`."""

from symshape.ops import rules as _rules  # noqa: F401  (registers them)
from symshape.ops.binding import UNDEFINED
from symshape.ops.call_cache import describe, memo_disabled
from symshape.ops.dispatcher import OpOverload
from symshape.ops.hooks import (
    DEFAULT_UNOBSERVED,
    Observer,
    limited_to,
    observing,
    record_function,
    unobserved_operators,
    using_unobserved,
)
from symshape.ops.jagged import JaggedTensor, PlaceholderJaggedTensor
from symshape.ops.mechanisms.backends import AttentionKernel, allowing_attention, expecting_backward
from symshape.ops.namespace import Namespace, OpPacket, aten
from symshape.ops.registered_costs import Cost, has_registered_cost, register_cost, registered_cost
from symshape.ops.registry import find_op, overload_names, register_op, supported_ops, work_of
from symshape.ops.results import leaves, map_values, tensors_in
from symshape.ops.schema import Argument, Schema, parse_schema, pytorch_schemas
from symshape.ops.sparse import SparseTensor
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor


def __getattr__(name: str) -> Namespace:
    """Any other namespace that has an operator, such as `ops.c10d` or your own."""
    if not any(base_name.startswith(f"{name}::") for base_name in pytorch_schemas()):
        raise AttributeError(f"no operator is in a namespace called {name!r}")
    namespace = globals()[name] = Namespace(name)
    return namespace


__all__ = [
    "DEFAULT_UNOBSERVED",
    "UNDEFINED",
    "Argument",
    "AttentionKernel",
    "Cost",
    "JaggedTensor",
    "Namespace",
    "Observer",
    "OpOverload",
    "OpPacket",
    "PlaceholderJaggedTensor",
    "Schema",
    "SparseTensor",
    "Tag",
    "Tensor",
    "allowing_attention",
    "aten",
    "describe",
    "expecting_backward",
    "find_op",
    "has_registered_cost",
    "leaves",
    "limited_to",
    "map_values",
    "memo_disabled",
    "observing",
    "overload_names",
    "parse_schema",
    "pytorch_schemas",
    "record_function",
    "register_cost",
    "register_op",
    "registered_cost",
    "supported_ops",
    "tensors_in",
    "unobserved_operators",
    "using_unobserved",
    "work_of",
]
