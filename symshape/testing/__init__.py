"""A property-testing kit for shape logic: strategies, checkers, and an optional bridge to PyTorch."""

import importlib.util as _util

from symshape.generation.calls import Call
from symshape.pytorch import capture, from_torch, to_torch
from symshape.testing.instances import subclass_problems
from symshape.testing.operators import check_call, check_op
from symshape.testing.printing import with_symbols
from symshape.testing.sizes import check_sizes
from symshape.testing.soundness import check_soundness
from symshape.testing.subclasses import check_subclass
from symshape.testing.sweeps import OpSweep, check_ops
from symshape.testing.wrappers import wrapped

if _util.find_spec("hypothesis"):
    from symshape.testing.custom_ops import check_custom_op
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
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            raise ImportError(f"symshape.testing.{name} needs Hypothesis: pip install 'symshape[testing]'")
        raise AttributeError(name)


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
