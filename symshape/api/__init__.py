"""PyTorch's Python API, as calls to the operators that it would make. Importing it completes `Tensor`."""

from symshape.api import conversions, functional, functions, methods, operators, subscripts  # noqa: F401
from symshape.api.arguments import schema_keyword, schema_keywords, unwrapped
from symshape.api.literals import read_literal
from symshape.api.namespaces import advice, attach_methods, lazy_functions
from symshape.api.table import HAND_WRITTEN, SPELLINGS, Spelling, names_in

attach_methods()

__all__ = [
    "HAND_WRITTEN",
    "SPELLINGS",
    "Spelling",
    "advice",
    "lazy_functions",
    "names_in",
    "read_literal",
    "schema_keyword",
    "schema_keywords",
    "unwrapped",
]
