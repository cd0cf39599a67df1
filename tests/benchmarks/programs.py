"""How the time to parse, plan and print a program grows with its length, and the memory that it takes.

Run it with `python tests/benchmarks/programs.py`. Times are CPU seconds, the best of three.
"""

import gc
import resource
import time

import symshape as ss

CONFIG = ss.CompilationConfig(["cpu", "cuda"], default="cuda")
ROUND = [
    "v{n} = aten.mm(v{m}, w)",
    "v{n} = aten.add(v{m}, x, alpha=2)",
    'v{n} = on_device(aten.relu(v{m}), "cpu")',
    "v{n} = aten.view(v{m}, [B, 64])",
    'v{n} = on_device(aten.tanh(v{m}), "cuda")',
]


def program_text(statements: int) -> str:
    lines = ["B = symbol(min=1, hint=8)", "def main(v0: f32[B, 64], x: f32[B, 64], w: f32[64, 64]):"]
    lines += ["    " + ROUND[m % len(ROUND)].format(m=m, n=m + 1) for m in range(statements)]
    return "\n".join([*lines, f"    return v{statements}"])


def measure(text: str) -> list[float]:
    gc.collect()
    marks = [time.process_time()]
    program = ss.parse_program(text)
    marks.append(time.process_time())
    planned = ss.plan_program(program, CONFIG)
    marks.append(time.process_time())
    ss.format_program(planned)
    marks.append(time.process_time())
    return [end - start for start, end in zip(marks, marks[1:])]


def main() -> None:
    texts = {statements: program_text(statements) for statements in (10_000, 100_000)}
    rounds = [{statements: measure(text) for statements, text in texts.items()} for _ in range(3)]
    totals = []
    for statements in texts:
        parse, plan, printing = best = min((each[statements] for each in rounds), key=sum)
        totals.append(sum(best))
        print(f"{statements:>7,} statements: parse {parse:.2f}, plan {plan:.2f}, print {printing:.2f}")
    print(f"ten times the statements take {totals[1] / totals[0]:.1f} times as long")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
