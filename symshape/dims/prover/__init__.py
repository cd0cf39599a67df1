"""The prover: it answers always, never or unknown, within a fixed budget, and is never wrong."""

from symshape.dims.prover.facts import Declaration, Facts, restricted_to
from symshape.dims.prover.learning import assume
from symshape.dims.prover.search import decide, proves
from symshape.dims.prover.tidying import tidy, without_settled_parts

__all__ = [
    "Declaration",
    "Facts",
    "assume",
    "decide",
    "proves",
    "restricted_to",
    "tidy",
    "without_settled_parts",
]
