"""Rewrite the schemas, the table of spellings and its stubs from the installed torch.

Run `python -m tests.tools.generate_schemas`.
The stubs alone need no torch: `python -m tests.tools.spelling_stubs`.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import torch

from symshape.ops import parse_schema
from tests.tools.spelling_table import rows

SCHEMAS = Path(__file__).parents[2] / "symshape/ops/schemas.txt"
SPELLINGS = Path(__file__).parents[2] / "symshape/api/spellings.tsv"
NAMESPACES = ("aten", "c10d", "_c10d_functional", "profiler")
# Metadata queries that have a schema, and appear in traces, but that the dispatcher does not list.
QUERIES = """size stride dim numel storage_offset sym_size sym_stride sym_numel sym_storage_offset
    is_contiguous is_strides_like_format is_non_overlapping_and_dense""".split()  # noqa: SIM905


def schema_lines():
    dispatched = set(torch._C._dispatch_get_all_op_names())
    lines = {}
    for schema in torch._C._jit_get_all_schemas():
        namespace, _, name = schema.name.partition("::")
        full_name = f"{schema.name}.{schema.overload_name}".rstrip(".")
        if namespace in NAMESPACES and (full_name in dispatched or name in QUERIES):
            lines[full_name] = schema.name
    # Overloads keep PyTorch's order, which decides between those that fit a call equally well.
    for name in sorted(set(lines.values())):
        for schema in torch._C._jit_get_schemas_for_operator(name):
            if f"{name}.{schema.overload_name}".rstrip(".") in lines:
                yield f"{schema}\n"


def spelling_lines():
    known = defaultdict(list)
    for schema in map(parse_schema, SCHEMAS.read_text().splitlines()):
        known[schema.base_name].append(schema)
    return ["\t".join(row) + "\n" for row in [("operator", "form", "results", "name"), *rows(known)]]


if __name__ == "__main__":
    SCHEMAS.write_text("".join(schema_lines()))
    SPELLINGS.write_text("".join(spelling_lines()))
    # In a new process, since this one has read the old table.
    subprocess.run([sys.executable, "-m", "tests.tools.spelling_stubs"], check=True)
