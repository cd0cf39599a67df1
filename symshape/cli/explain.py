from typing import Any

import attrs
import click

from symshape.base import InputError, SymshapeError, did_you_mean, printable
from symshape.cli.options import Bindings, json_option
from symshape.cli.output import echo, echo_json, echo_table
from symshape.dims import Expr, ShapeEnv, instantiate, parse_exprs, symbols_of_all
from symshape.tensor import Shape, TensorImpl
from symshape.tensor.explanation import (
    ADVICE,
    AccessorOutcome,
    StandInSubclass,
    reason_for_status,
    try_accessors,
)

_POLICY = click.Choice(["default", "strides", "sizes"], case_sensitive=False)
_CAUSES = {
    "symbolic-access": "raises: the bit is set",
    "undecidable": "raises: it depends on a symbol with no hint",
}


def _expressions(ctx: click.Context, param: click.Parameter, text: str | None) -> list[Expr] | None:
    try:
        return None if text is None else parse_exprs(text)
    except SymshapeError as error:
        raise click.BadParameter(printable(str(error)), ctx, param) from None


@attrs.frozen
class _Description:
    sizes: list[Expr]
    strides: list[Expr] | None
    offset: list[Expr]
    custom_policy: str
    python_policy: str
    reported_sizes: list[Expr] | None
    hints: dict[str, int]
    stale_bit: bool

    def build(self) -> tuple[TensorImpl, ShapeEnv]:
        env = self._declare_symbols()
        symbols = env.symbols

        def shape(exprs: list[Expr]) -> Shape:
            return tuple(instantiate(expr, symbols) for expr in exprs)

        if len(self.offset) != 1:
            raise InputError("bad-option", f"--offset takes one value, got {len(self.offset)}")
        strides = None if self.strides is None else shape(self.strides)
        impl = TensorImpl(shape(self.sizes), strides, shape(self.offset)[0])
        if self.stale_bit:
            impl.policy = attrs.evolve(impl.policy, symbolic_bit=True)
        impl.set_custom_sizes_strides(self.custom_policy)
        impl.set_python_custom_sizes_strides(self.python_policy)
        if self.python_policy != "default" or self.reported_sizes is not None:
            reported = None if self.reported_sizes is None else shape(self.reported_sizes)
            impl.python_subclass = StandInSubclass(len(self.sizes), reported)
        return impl, env

    def _declare_symbols(self) -> ShapeEnv:
        exprs = [*self.sizes, *(self.strides or ()), *self.offset, *(self.reported_sizes or ())]
        names = sorted(symbols_of_all(exprs))
        for name in sorted(self.hints.keys() - set(names)):
            raise InputError(
                "unknown-symbol", f"--hint names {name}, which nothing uses{did_you_mean(name, names)}"
            )
        env = ShapeEnv()
        for name in names:
            env.symbol(name, hint=self.hints.get(name))
        return env


@click.command("explain")
@click.option(
    "--sizes", required=True, callback=_expressions, metavar="LIST", help="Stored sizes, as in B,3."
)
@click.option(
    "--strides", callback=_expressions, metavar="LIST", help="Stored strides.  [default: contiguous]"
)
@click.option("--offset", default="0", callback=_expressions, metavar="VALUE", help="The storage offset.")
@click.option("--custom-policy", type=_POLICY, default="default", help="What a C++ subclass asks for.")
@click.option("--python-policy", type=_POLICY, default="default", help="What a Python subclass asks for.")
@click.option(
    "--override-sizes",
    "reported_sizes",
    callback=_expressions,
    metavar="LIST",
    help="What the Python subclass reports as its sizes.",
)
@click.option("--hint", "hints", type=Bindings(), default={}, help="Example values, as in B=8.")
@click.option("--stale-bit", is_flag=True, help="Set the bit, as a mutator leaves it after symbols are gone.")
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Say whether a tensor has symbolic sizes, why, and what each accessor would do.

    Every name in a size or stride is a symbol, and needs no declaration.

    \b
    Examples:
      symshape explain --sizes B,3
      symshape explain --sizes 4,3 --python-policy sizes --override-sizes B,3 --hint B=8
    """
    description = _Description(**options)
    impl, _ = description.build()
    status, policy, outcomes = impl.symbolic_status(), impl.policy, try_accessors(description.build)
    checks = ("has", "may_have", "does_not_have")
    answers = {
        name: getattr(impl, name)() for name in (f"{check}_symbolic_sizes_strides" for check in checks)
    }
    if as_json:
        requests = {
            "effective_policy": policy.effective,
            "custom_policy": policy.custom,
            "python_policy": policy.python,
        }
        echo_json(
            {"status": status.value, "why": reason_for_status(impl), "advice": ADVICE[status]}
            | {name: level.spelling for name, level in requests.items()}
            | answers
            | {"accessors": [attrs.asdict(outcome) for outcome in outcomes]}
        )
        return
    bit = "set" if policy.symbolic_bit else "clear"
    echo(f"status: {status.name}")
    echo(f"  {reason_for_status(impl)}")
    echo(f"  {ADVICE[status]}")
    inputs = f"C++: {policy.custom.spelling}, Python: {policy.python.spelling}, bit: {bit}"
    echo(f"effective policy: {policy.effective.spelling} ({inputs})")
    for name, answer in answers.items():
        echo(f"{name}(): {answer}")
    echo()
    echo_table(
        ("accessor", "reads", "outcome"), [(each.accessor, each.route, _summary(each)) for each in outcomes]
    )


def _summary(outcome: AccessorOutcome) -> str:
    if outcome.error is not None:
        return _CAUSES.get(outcome.error, f"raises {outcome.error}")
    return f"{outcome.value}" + "".join(f", adding the guard {guard}" for guard in outcome.guards)
