"""Measure how many mutants of the rules and mechanisms an operator's own vectors catch.

    python -m tests.tools.mutate_rules [--op core] [--operators 40] [--mutants 40] [--fuzz 5000] [--seed 0]

A mutant is one small edit, made on a line that the operator runs. It counts only if it changes the answer
to a vector or to a fuzzed case, half of which are drawn as `check_op` draws them.
"""

import argparse
import ast
import copy
import gc
import random
import signal
import sys
import types
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import symshape
from symshape.conformance import answer
from symshape.conformance.judge import fault_in
from symshape.conformance.operators.fuzz import fresh_samples
from symshape.conformance.operators.names import select_operators
from symshape.conformance.operators.vectors import draft_of, operator_rule
from symshape.conformance.rules import Vector
from symshape.generation.arguments import draw_call
from symshape.generation.choices import Chooser
from symshape.ops import call_cache

OPS = Path(symshape.__file__).parent / "ops"
FILES = {str(path) for path in (*OPS.glob("rules/*.py"), *OPS.glob("mechanisms/*.py"), OPS / "derived.py")}
SWAPS = {
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Eq],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Eq],
    ast.Eq: [ast.NotEq, ast.LtE, ast.GtE],
    ast.NotEq: [ast.Eq, ast.Gt],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
_PAIRS = ("sym_min sym_max", "min max", "all any", "sym_all sym_any", "reversed list")
NAMES = {old: new for pair in map(str.split, _PAIRS) for old, new in (pair, pair[::-1]) if old != "list"}


def replacements(node):
    """What may stand in the node's place."""

    def changed(**fields):
        return type(node)(**dict(ast.iter_fields(node)) | fields)

    match node:
        case ast.Compare(ops=[first, *rest]):
            yield from (changed(ops=[kind(), *rest]) for kind in SWAPS[type(first)])
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign():
            yield from (changed(op=kind()) for kind in SWAPS.get(type(node.op), ()))
            yield from [node.left, node.right] if type(node) is ast.BinOp else getattr(node, "values", ())
        case ast.UnaryOp():
            yield node.operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.If() | ast.IfExp():
            yield from (changed(test=ast.Constant(value)) for value in (True, False))
        case ast.Expr(value=ast.Call()) | ast.Break() | ast.Continue():
            yield ast.Pass()
        case ast.Name(id=name, ctx=ast.Load()) if name in NAMES:
            yield changed(id=NAMES[name])
        case ast.Call(args=[first, second, *rest]):
            yield changed(args=[second, first, *rest])
    if isinstance(node, ast.Call) and node.keywords:
        yield changed(keywords=node.keywords[:-1])


@cache
def mutants_in(file):
    """By line: the function, a node of it, and what replaces the node."""
    found = defaultdict(list)
    for function in ast.parse(Path(file).read_text()).body:
        for statement in function.body if isinstance(function, ast.FunctionDef) else ():
            for node in ast.walk(statement):
                for new in replacements(node):
                    found[node.lineno].append((function, node, new))
    return found


def compiled(file, function, node, new):
    """The code of the mutated function, and of those inside it, by qualified name and first line."""
    edited = ast.Module([copy.deepcopy(function, {id(node): copy.deepcopy(new)})], [])
    pending, codes = [compile(ast.fix_missing_locations(edited), file, "exec")], {}
    while pending:
        code = pending.pop()
        codes[code.co_qualname, code.co_firstlineno] = code
        pending += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return codes


@cache
def live_functions():
    found = defaultdict(list)
    for each in gc.get_objects():
        if type(each) is types.FunctionType and each.__code__.co_filename in FILES:
            found[each.__code__.co_filename].append(each)
    return found


def by_line_run(vectors):
    """The vectors that run each line."""
    found, lines = defaultdict(list), set()

    def trace(frame, event, argument):
        if frame.f_code.co_filename in FILES:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace
        return None

    for vector in vectors:
        case = vector.case
        call_cache.cached_calls.clear()
        sys.settrace(trace)
        answer(case)
        sys.settrace(None)
        while lines:
            found[lines.pop()].append(vector)
    return found


def first_failure(vectors):
    for vector in vectors:
        signal.setitimer(signal.ITIMER_VIRTUAL, 2)
        if fault_in(vector, answer(vector.case)):
            return vector
    return None


def fate(file, mutant, vectors, fuzzed):
    """Whether the vectors catch it, and otherwise a fuzzed case that does, if there is one."""
    codes, originals = compiled(file, *mutant), {}
    for function in live_functions()[file]:
        old = function.__code__
        new = codes.get((old.co_qualname, old.co_firstlineno))
        if new and new.co_freevars == old.co_freevars:
            originals[function], function.__code__ = old, new
    call_cache.cached_calls.clear()
    try:
        return (True, None) if first_failure(vectors) else (False, first_failure(fuzzed))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        for function, code in originals.items():
            function.__code__ = code
        call_cache.cached_calls.clear()


def measure(op, mutants, fuzz, seed):
    """Yields, for each mutant that can be told apart, `None` if it is caught and otherwise its story."""
    choose = Chooser.seeded(seed)
    drafts = filter(None, (draft_of(draw_call(choose, op)) for _ in range(fuzz // 2)))
    cases = [Vector(op.name, *each) for each in drafts]
    cases += [each.vector for each in fresh_samples(op, fuzz // 2, seed)]
    vectors, fuzzed = by_line_run(operator_rule(op).vectors.values()), by_line_run(cases)
    live_functions.cache_clear()
    places = sorted({*vectors, *fuzzed})
    pool = [(place, mutant) for place in places for mutant in mutants_in(place[0])[place[1]]]
    for place, mutant in random.Random(f"{op.name} {seed}").sample(pool, min(mutants, len(pool))):
        is_caught, witness = fate(place[0], mutant, vectors[place], fuzzed[place])
        if is_caught:
            yield None
        elif witness:
            old, new = (ast.unparse(each).partition("\n")[0] for each in mutant[1:])
            yield f"{Path(place[0]).name}:{place[1]}: {old} -> {new}\n    {witness.question()}"


def _stop_a_loop(number, frame):
    raise TimeoutError


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--op", default="core")
    parser.add_argument("--operators", type=int, default=40, help="how many to sample")
    parser.add_argument("--mutants", type=int, default=40, help="how many to sample for each operator")
    parser.add_argument("--fuzz", type=int, default=5000, help="cases for each operator")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGVTALRM, _stop_a_loop)
    ops, counts = select_operators(options.op.split(",")), Counter()
    for op in random.Random(options.seed).sample(ops, min(options.operators, len(ops))):
        stories = list(measure(op, options.mutants, options.fuzz, options.seed))
        counts.update(told_apart=len(stories), caught=stories.count(None))
        print(
            f"{op.name}: {stories.count(None)} of {len(stories)}",
            *filter(None, stories),
            sep="\n  ",
            flush=True,
        )
    caught, told_apart = counts["caught"], counts["told_apart"]
    print(f"caught {caught:,} of {told_apart:,}: {caught / told_apart:.1%}")


if __name__ == "__main__":
    main()
