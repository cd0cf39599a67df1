"""Random programs that are valid but for their devices.

Each hint is written `HINT(value, ...)` on a line of its own, so the same program can be had without any.
"""

import random
import re

DEVICES = ['"cpu"', '"cpu"', '"cuda"', '"cuda"', '"cuda:1"', "None"]
HEADER = """\
B = symbol(min=2, hint=4)
meta = {"Constant": [f32[B, B], f32[B, B](strides=[1, B])]}
"""
MATRICES = [
    "aten.add({m}, {m}, alpha=2)",
    "aten.mul.Tensor({m}, {s})",
    "{s} - {m}",
    "{m} @ {m}",
    "aten.relu({m})",
    "aten.t({m})",
    "{m}.contiguous()",
    "{m}[:, 0:]",
    "aten.ones([{m}.shape[0], B])",
    "aten.zeros_like({m})",
    "aten.cat([{m}, {m}])[:B]",
    "aten.reshape({m}, [aten.sym_size.int({m}, 1), -1])",
    'meta["Constant"][0]',
    "aten.neg(meta[Constant][1])",
    'opaque("lib::op", {m}, estimate=f32[B, B])',
    "{m}",
]
LABELS = ["a", 'q"', "é\n"]
SCALARS = ["aten.sum({m})", "aten.add({s}, {s})", "aten.scalar_tensor(1.5)"]
WRITES = ["aten.mul_({m}, {s})", "aten.fill_(aten.select({m}, 0, 0), 3)", "aten.copy_({m}, aten.exp({m}))"]


class _Function:
    def __init__(self, rng, parameters, callees):
        self.rng, self.callees = rng, callees
        self.pools = {"m": list(parameters), "s": ["aten.mean(p0)"]}
        self.lines, self.indent = [], "    "

    def fill(self, template):
        return re.sub(r"\{([ms])\}", lambda found: self.rng.choice(self.pools[found[1]][-5:]), template)

    def bind(self, pool, template):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{self.indent}{name} = {self.fill(template)}")
        self.pools[pool].append(name)

    def hint(self, operand):
        rng = self.rng
        if rng.random() < 0.08:
            return f"COPY({operand}, None, {rng.choice(DEVICES[:-1])})"
        return f"HINT({operand}, {rng.choice(DEVICES)}{', fixed=True' * (rng.random() < 0.12)})"

    def statement(self):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.35:
            self.bind("m", rng.choice(MATRICES))
        elif roll < 0.45:
            self.bind("s", rng.choice(SCALARS))
        elif roll < 0.7:
            pool = rng.choice("mmms")
            if rng.random() < 0.7:
                self.bind(pool, "aten.mul({%s}, 2)" % pool)  # noqa: UP031
            self.bind(pool, self.hint(self.pools[pool][-1]))
        elif roll < 0.78:
            self.lines.append(self.indent + self.fill(rng.choice(WRITES)))
        elif roll < 0.84:
            name = f"t{len(self.lines)}"
            self.lines.append(f"{self.indent}{name} = {self.fill('{m}, B, {m}')}")
            self.lines.append(f"{self.indent}{name} = {self.hint(name)}")
            self.bind("m", f"{name}[{rng.choice([0, 2])}]")
        elif roll < 0.89 and len(self.indent) < 12:
            self.lines.append(f"{self.indent}with label({rng.choice(LABELS)!r}, scope=1):")
            self.indent += "    "
            self.lines.append(self.indent + "check(B >= 2)")
        elif self.callees:
            self.bind("m", rng.choice(self.callees) + "({m}, {m})")


def random_program(seed):
    """The text with hints, and the text with all of it on the CPU."""
    rng = random.Random(seed)
    names = [f"f{index}" for index in range(rng.randrange(3))] + ["main"]
    text = HEADER
    for index, name in enumerate(names):
        function = _Function(rng, ["p0", "p1"], names[:index])
        for _ in range(rng.randrange(3, 16) if name == "main" else rng.randrange(5)):
            function.statement()
        declared = ": f32[B, B]" if name == "main" or rng.random() < 0.3 else ""
        result = function.fill(rng.choice(["{m}", "{m}, {m}, {s}"]) if name == "main" else "{m}")
        text += "\n".join(
            [f"def {name}(p0{declared}, p1{declared}):", *function.lines, f"    return {result}\n"]
        )
    hinted = text.replace("HINT", "on_device").replace("COPY", "device_copy")
    return hinted, re.sub(r"(?m)(?:HINT|COPY)\((.*?), (?:None|\"c).*$", r"\1", text)
