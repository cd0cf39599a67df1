"""`check_custom_op`: compare a PyTorch operator's fake kernel with its real one.

The modules of this folder import torch; this file does not.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from hypothesis.strategies import SearchStrategy

from symshape.pytorch import require_torch
from symshape.testing.outcomes import Ignorable, ignored
from symshape.testing.reports import checker
from symshape.testing.tally import Tally, least_valid


@checker
def check_custom_op(
    op: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    shapes: Mapping[str, str] | None = None,
    samples: Iterable[Any] | SearchStrategy[Any] = (),
    dtypes: Collection[Any] | None = None,
    ignore: Ignorable | Collection[Ignorable] = (),
    strict: bool = False,
    explore: bool = True,
    examples: int = 300,
    min_valid: int | None = None,
    seed: int = 0,
) -> Tally:
    """Raise `AssertionError` with the smallest call found on which the fake and the real kernel differ.

    It takes the arguments of `torch.library.opcheck`, and derives hundreds of calls from that one.

    shapes: patterns by argument name, such as `{"x": "B, 2*D", "w": "D"}`. Only calls that fit are made.
    samples: further calls, each a tuple of arguments or a dict by name, or a Hypothesis strategy for them.
    dtypes: the dtypes to try besides the sample's.
    ignore: aspects not to compare. With `accepts_more`, the fake kernel need not repeat the checks.
    strict: also compare unused strides, and every refusal that does not depend on the elements.
    explore: if false, try only the given calls. Reproductions are written with it.
    examples: how many random combinations of changes to try, after each change alone.
    min_valid: fail if fewer valid calls were compared.
    """
    require_torch("check_custom_op")
    from symshape.testing.custom_ops.check import check

    return check(
        op,
        args,
        kwargs,
        shapes=shapes,
        samples=samples,
        dtypes=dtypes,
        ignore=ignored(ignore),
        strict=strict,
        explore=explore,
        examples=examples,
        min_valid=least_valid(min_valid, examples),
        seed=seed,
    )
