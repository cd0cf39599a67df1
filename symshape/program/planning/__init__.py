"""Settle every value's device, and insert the copies.

`dry_run` learns what the values are, `graph` states what must share a device, `solver` picks the
devices, and `rewriting` writes the planned program, asking `memory` when a copy is out of date.
"""

from symshape.base import collector_paused
from symshape.devices import CompilationConfig
from symshape.program.ir import Program
from symshape.program.planning.dry_run import survey
from symshape.program.planning.graph import build_graph
from symshape.program.planning.rewriting import rewrite
from symshape.program.planning.solver import solve

__all__ = ["plan_program"]


def plan_program(program: Program, config: CompilationConfig) -> Program:
    """The program with no hints left, a device in every signature, and a `device_copy` where one is needed.

    The logger `symshape.plan` says why each value landed where it did.
    """
    with collector_paused():
        graph = build_graph(program, survey(program), config)
        solve(graph, config)
        return rewrite(program, graph, config)
