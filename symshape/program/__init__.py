"""Programs: the IR (see `ir`), its text, and running it (see `interpreter`)."""

from symshape.program.interpreter import Run, Step, run_program
from symshape.program.ir import (
    ROLES,
    Assign,
    Call,
    Check,
    Compute,
    DeviceCopy,
    Function,
    FunctionCall,
    Label,
    MetaRef,
    Note,
    OnDevice,
    OpaqueCall,
    OpaqueValue,
    Operand,
    Origin,
    Parameter,
    Program,
    Slice,
    Statement,
    Symbol,
    Var,
    statements_in,
)
from symshape.program.names import Names
from symshape.program.parsing import parse_program, read_meta_table, read_program
from symshape.program.parsing.top_level import MAX_PROGRAM_BYTES
from symshape.program.planning import plan_program
from symshape.program.printing import format_program
from symshape.program.tensors import describe, type_of
from symshape.program.types import OpenType, TensorType, Type

__all__ = [
    "MAX_PROGRAM_BYTES",
    "ROLES",
    "Assign",
    "Call",
    "Check",
    "Compute",
    "DeviceCopy",
    "Function",
    "FunctionCall",
    "Label",
    "MetaRef",
    "Names",
    "Note",
    "OnDevice",
    "OpaqueCall",
    "OpaqueValue",
    "OpenType",
    "Operand",
    "Origin",
    "Parameter",
    "Program",
    "Run",
    "Slice",
    "Statement",
    "Step",
    "Symbol",
    "TensorType",
    "Type",
    "Var",
    "describe",
    "format_program",
    "parse_program",
    "plan_program",
    "read_meta_table",
    "read_program",
    "run_program",
    "statements_in",
    "type_of",
]
