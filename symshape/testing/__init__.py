"""A property-testing kit for shape logic: strategies, checkers, and an optional bridge to PyTorch."""

try:
    import hypothesis as _hypothesis  # noqa: F401
except ImportError:
    raise ImportError("symshape.testing needs Hypothesis: pip install 'symshape[testing]'") from None

from symshape.generation.calls import Call
from symshape.pytorch import capture, from_torch, to_torch
from symshape.testing.custom_ops import check_custom_op
from symshape.testing.instances import subclass_problems
from symshape.testing.operators import check_call, check_op
from symshape.testing.printing import with_symbols
from symshape.testing.sizes import check_sizes
from symshape.testing.soundness import check_soundness
from symshape.testing.strategies import (
    broadcastable_shapes,
    dtypes,
    layouts,
    operator_calls,
    programs,
    shapes,
    subclass_tensors,
    symbolic_ints,
    symbolic_tensors,
    tensors,
)
from symshape.testing.subclasses import check_subclass
from symshape.testing.sweeps import OpSweep, check_ops
from symshape.testing.wrappers import wrapped

__all__ = [
    "Call",
    "OpSweep",
    "broadcastable_shapes",
    "capture",
    "check_call",
    "check_custom_op",
    "check_op",
    "check_ops",
    "check_sizes",
    "check_soundness",
    "check_subclass",
    "dtypes",
    "from_torch",
    "layouts",
    "operator_calls",
    "programs",
    "shapes",
    "subclass_problems",
    "subclass_tensors",
    "symbolic_ints",
    "symbolic_tensors",
    "tensors",
    "to_torch",
    "with_symbols",
    "wrapped",
]
