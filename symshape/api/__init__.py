"""PyTorch's Python API, as calls to the operators that it would make. Importing it completes `Tensor`."""

from symshape.api import conversions, functional, functions, methods, operators, subscripts  # noqa: F401
from symshape.api.arguments import as_device, schema_arguments, schema_keyword, schema_keywords, unwrapped
from symshape.api.conversions import CONVERSIONS
from symshape.api.dtype_info import finfo, iinfo
from symshape.api.namespaces import advice, attach_methods, lazy_functions
from symshape.api.size import Size
from symshape.api.table import HAND_WRITTEN, SPELLINGS, Spelling, names_in

attach_methods()

__all__ = [
    "CONVERSIONS",
    "HAND_WRITTEN",
    "SPELLINGS",
    "Size",
    "Spelling",
    "advice",
    "as_device",
    "finfo",
    "iinfo",
    "lazy_functions",
    "names_in",
    "schema_arguments",
    "schema_keyword",
    "schema_keywords",
    "unwrapped",
]
