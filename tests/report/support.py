"""Programs for the report's tests and benchmarks."""

from pathlib import Path

import profiler
from symshape.program import parse_program, read_program

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SYMBOLS = "B = symbol(min=1, hint=8)\nS = symbol(min=1, hint=16)\n"
LABELS = ["</script><script>document.title='run'</script>", "<!--<script>", "<img src=x onerror=y>", "$d `a`"]
RECORDED = read_program(Path(__file__).with_name("two_layers.sym"))


def program(parameters, *lines, symbols=SYMBOLS):
    body = "".join(f"    {line}\n" for line in lines)
    return parse_program(f"{symbols}def main({parameters}):\n{body}")


def report_of(parameters, *lines, bindings=None, symbols=SYMBOLS):
    return profiler.report(program(parameters, *lines, symbols=symbols), bindings)


def labelled_report():
    lines = [line for label in LABELS for line in (f"with label({label!r}):", "    aten.relu_(x)")]
    return report_of("x: f32[B, 1000]", "check(B % 8 == 0)", *lines, "return x")


def exact_report(parameters, *lines, bindings=None):
    body = "".join(f"    {line}\n" for line in lines)
    text = f'{SYMBOLS}@attributes(lifetimes="exact")\ndef main({parameters}):\n{body}'
    return profiler.report(parse_program(text), bindings)


def training_step(layers):
    """Ten calls a layer. Going back, activations go as gradients pile up, so no level tops the next."""
    lines = ["h0 = aten.relu(x)"]
    for n in range(layers):
        lines += [
            f"a{n} = aten.matmul(h{n}, w)",
            f"s{n} = aten.softmax(aten.bmm(a{n}, aten.transpose(a{n}, 1, 2)), -1)",
            f"h{n + 1} = aten.bmm(s{n}, a{n})",
        ]
    lines.append(f"g{layers} = aten.neg(h{layers})")
    for n in reversed(range(layers)):
        lines += [
            f"g{n} = aten.mul(aten.bmm(s{n}, g{n + 1}), a{n})",
            f"dw{n} = aten.mm(aten.view(h{n}, [64, B * S]), aten.view(g{n}, [B * S, 64]))",
        ]
    gradients = ", ".join(f"dw{n}" for n in range(layers))
    return program("x: f32[B, S, 64], w: f32[64, 64]", *lines, f"return {gradients}")
