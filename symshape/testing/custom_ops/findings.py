"""What was found wrong with a fake kernel, and how it is reported."""

from typing import Any

import attrs

from symshape.testing.custom_ops.cases import Case, Slot, TensorArg, case_source
from symshape.testing.custom_ops.kernels import Kernels
from symshape.testing.fake_answers import FakeAnswer
from symshape.testing.reports import failure, labelled

_ADVICE = {
    "accepts_more": "Make the same check in the fake kernel, or pass ignore='accepts_more'.",
    "specialization": "torch.compile will compile again for each value. Do not call int() or range() on it.",
}
_UNUSUAL_CALL = (
    "The call has a rank or a broadcast that the sample lacks. If the operator is not meant for that,\n"
    "refuse it in both kernels, or describe the arguments with `shapes`."
)


@attrs.frozen
class Finding:
    aspects: list[str]
    case: Case
    fake: FakeAnswer
    symbols: dict[Slot, Any] = attrs.Factory(dict)
    """If the fake kernel ran on symbols: those of the case's sizes."""
    elsewhere: Case | None = None
    """Another call that the guards admit, and at which the answer is wrong."""
    pinned: Slot | None = None
    is_unusual: bool = False
    """Whether the call has a rank or a broadcast that the sample lacks, and so may not be meant to work."""

    @property
    def is_minor(self) -> bool:
        return self.is_unusual or self.aspects == ["accepts_more"]

    def error(self, kernels: Kernels, ignore: frozenset[str], strict: bool) -> AssertionError:
        real = kernels.real(self.elsewhere or self.case)
        names = {symbol: kernels.name_of(slot, self.case) for slot, symbol in self.symbols.items()}
        fake, guards = self.fake.renamed(names)
        rows = {
            "call": _describe(kernels, self.case),
            "guards": self.symbols and (", ".join(map(str, guards)) or "none, with every size a symbol"),
            "wrong at": self.elsewhere and _describe(kernels, self.elsewhere),
            "real": real,
            "fake": fake,
            "bounds": ", ".join(dict.fromkeys(map(str, self.fake.bounds))),
        }
        advice = [_ADVICE[aspect] for aspect in self.aspects if aspect in _ADVICE]
        lines = [
            f"the fake kernel of {kernels.op.name()} {self._verdict(kernels)}",
            *labelled(rows),
            *(advice or [_UNUSUAL_CALL] * self.is_unusual),
        ]
        script = [
            "import torch",
            "from symshape.testing import check_custom_op",
            f"check_custom_op({self._arguments(kernels, ignore, strict)})",
        ]
        return failure(lines, script, self.fake.outcome.error or real.error)

    def _verdict(self, kernels: Kernels) -> str:
        if self.pinned:
            return f"fixes {kernels.name_of(self.pinned, self.case)} at its example value (specialization)"
        if self.aspects == ["accepts_more"]:
            return "differs from the real one in rejection: it accepts a call that the real one refuses"
        return f"differs from the real one in {', '.join(self.aspects)}" + " on symbolic sizes" * bool(
            self.symbols
        )

    def _arguments(self, kernels: Kernels, ignore: frozenset[str], strict: bool) -> str:
        texts = [*map(case_source, self.case)]
        args = texts[: kernels.positional]
        parts = [f"torch.ops.{kernels.op}", f"({', '.join(args)}{',' * (len(args) == 1)})"]
        if keywords := list(zip(kernels.names, texts))[kernels.positional :]:
            parts.append("{" + ", ".join(f"{name!r}: {text}" for name, text in keywords) + "}")
        parts += [f"ignore={sorted(ignore)}"] * bool(ignore) + ["strict=True"] * strict
        # A fault that shows only across several sizes needs the exploration.
        return ", ".join(parts + ["explore=False"] * (not self.elsewhere and not self.pinned))


def _describe(kernels: Kernels, case: Case) -> str:
    return ", ".join(f"{name}={_brief(value)}" for name, value in zip(kernels.names, case))


def _brief(value: Any) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(_brief, value))}]"
    if not isinstance(value, TensorArg):
        return repr(value)
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.sizes)}"
    if value != value.contiguous():
        text += f" with strides {list(value.on('meta').stride())}" + f" at {value.offset}" * bool(
            value.offset
        )
    return text
