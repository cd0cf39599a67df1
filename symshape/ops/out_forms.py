"""`out=` overloads that no rule names. A table says how each differs from its functional form.

PyTorch writes many of them by hand, so the table is measured: see `tests/tools/generate_out_forms.py`.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

from symshape.base.files import bundled_text
from symshape.ops.derived import into_out, is_resized
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.schema import Schema
from symshape.ops.tensor import Tensor


class OutForm(NamedTuple):
    """Where a field is `unknown`, a call that depends on it gets no answer."""

    resized: str
    """The strides that an `out` of another shape gets: the `result`'s, or `contiguous` ones."""
    dtype: str
    """`out` must have the `same` dtype as the result, or one that it `casts` to, or `any`. Or else it
    `sets` the result's dtype."""
    given: str
    """Whether an `out` of the right shape may have `any` strides. If `contiguous`, others get no answer."""

    def write(self, result: Tensor | None, out: Tensor) -> Tensor:
        if result is None:
            unmodelled("an out= tensor for a result that is not computed")
        if self.dtype == "unknown" and out.dtype is not result.dtype:
            unmodelled("an out= tensor of another dtype")
        if self.given == "contiguous" and not is_resized(out, result) and not out.is_contiguous():
            unmodelled("an out= tensor that is not contiguous")
        if self.resized == "unknown" and is_resized(out, result):
            unmodelled("an out= tensor of another shape")
        if out.device.type != "cpu" and result.dim() > 1 and is_resized(out, result):
            unmodelled("an out= tensor of another shape, but on the CPU")
        if self.resized == "contiguous":
            result = fresh(result)
        return into_out(result, out, casts=self.dtype == "casts", checks_dtype=self.dtype != "any")

    def derive(self, function: Callable[..., Any], functional: Schema, schema: Schema) -> Callable[..., Any]:
        """The rule for `schema`, given that of `functional`. A factory takes its options from `out`."""
        count = len(schema.outs)

        def run(*args: Any) -> Any:
            given = {each.name: arg for each, arg in zip(schema.arguments, args[:-count])}
            if self.dtype == "sets":
                given = {"device": args[-1].device, **given, "dtype": given.get("dtype") or args[-1].dtype}
            results = function(*[given.get(each.name) for each in functional.arguments])
            written = tuple(map(self.write, functional.results_as_list(results), args[-count:]))
            return written if count > 1 else written[0]

        return run


@cache
def out_forms() -> dict[str, OutForm]:
    """By the overload's full name."""
    forms: dict[str, OutForm] = {}
    for block in bundled_text("ops", "out_forms.txt").split("[")[1:]:
        heading, _, names = block.partition("]")
        form = OutForm(*[word.partition("=")[2] for word in heading.split()])
        forms |= {f"aten::{name}": form for name in names.split()}
    return forms


def functional_form(schema: Schema, siblings: Iterable[Schema]) -> Schema | None:
    """The sibling that takes the same arguments but for the `out=` ones, and the fewest besides."""
    wanted = [(each.name, each.type) for each in schema.arguments if not each.is_out]
    fitting = [
        other
        for other in siblings
        if not other.outs and [(each.name, each.type) for each in other.arguments[: len(wanted)]] == wanted
    ]
    return min(fitting, key=lambda other: len(other.arguments), default=None)
