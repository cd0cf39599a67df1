"""Symbolic dims: their values, their environment, the prover, and their text."""

from symshape.dims.algebra import evaluate, extremum, substitute
from symshape.dims.conditions import Condition, holds, symbols_in
from symshape.dims.env import RecordingEnv, ShapeEnv, ambient_env, describe_hints, from_sympy
from symshape.dims.expr import Expr, Poly, symbols_of, symbols_of_all, tree_size
from symshape.dims.guard_pruning import is_speculating, knowledge, run_pruning_guards
from symshape.dims.guards import ForbiddenGuardError, Guard, calling_line, forbid_guards
from symshape.dims.parsing import parse_condition, parse_expr, parse_exprs
from symshape.dims.printing import format_condition, format_expr
from symshape.dims.questions import (
    env_of,
    expect,
    form_of,
    guard_if_true,
    hint_of,
    instantiate,
    instantiate_condition,
    known,
    product,
    sym_all,
    sym_any,
    sym_equal,
)
from symshape.dims.symbolic import Bool, Int, SymBool, SymInt, mixed_environments, sym_max, sym_min, sym_not
from symshape.dims.symfloat import SymFloat
from symshape.dims.sympy_reading import translate_sympy
from symshape.dims.sympy_view import is_sympy

__all__ = [
    "Bool",
    "Condition",
    "Expr",
    "ForbiddenGuardError",
    "Guard",
    "Int",
    "Poly",
    "RecordingEnv",
    "ShapeEnv",
    "SymBool",
    "SymFloat",
    "SymInt",
    "ambient_env",
    "calling_line",
    "describe_hints",
    "env_of",
    "evaluate",
    "expect",
    "extremum",
    "forbid_guards",
    "form_of",
    "format_condition",
    "format_expr",
    "from_sympy",
    "guard_if_true",
    "hint_of",
    "holds",
    "instantiate",
    "instantiate_condition",
    "is_speculating",
    "is_sympy",
    "knowledge",
    "known",
    "mixed_environments",
    "parse_condition",
    "parse_expr",
    "parse_exprs",
    "product",
    "run_pruning_guards",
    "substitute",
    "sym_all",
    "sym_any",
    "sym_equal",
    "sym_max",
    "sym_min",
    "sym_not",
    "symbols_in",
    "symbols_of",
    "symbols_of_all",
    "translate_sympy",
    "tree_size",
]
