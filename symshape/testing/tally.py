"""How much a checker compared. A check that compared too little does not pass."""

import attrs

from symshape.base import InputError, plural, require_count

_ENOUGH = 10


@attrs.define
class Tally:
    valid: int = 0
    """Valid calls, or instances of a subclass, that were compared."""
    invalid: int = 0
    """Calls that had to be refused."""
    skipped: int = 0
    """Calls that were drawn, but for which there is no answer to compare with."""

    def __str__(self) -> str:
        return f"{plural(self.valid, 'valid call')}, {self.invalid:,} invalid, {self.skipped:,} skipped"

    def require(self, least: int, advice: str, operator: str | None = None) -> None:
        if self.valid < least:
            message = f"compared {self}, but min_valid is {least}; {advice}"
            raise InputError("nothing-checked", message, operator=operator)


def least_valid(min_valid: int | None, examples: int) -> int:
    """Check the two options, and give `min_valid` its default: a tenth of the examples, from 1 to 10."""
    require_count("examples", examples)
    require_count("min_valid", 1 if min_valid is None else min_valid)
    return min_valid or max(1, min(examples // 10, _ENOUGH))
