"""Selective build: which operators a model needs, as lists that PyTorch's build reads."""

from profiler.selective.builder import SelectiveBuilder, combine_selective_builders
from profiler.selective.operator import (
    SelectiveBuildOperator,
    combine_operators,
    merge_debug_info,
    merge_operator_dicts,
    strip_operator_overload_name,
)
from profiler.selective.sources import operators_of_program, operators_of_trace
from profiler.selective.tracer import ModelTracer

__all__ = [
    "ModelTracer",
    "SelectiveBuildOperator",
    "SelectiveBuilder",
    "combine_operators",
    "combine_selective_builders",
    "merge_debug_info",
    "merge_operator_dicts",
    "operators_of_program",
    "operators_of_trace",
    "strip_operator_overload_name",
]
