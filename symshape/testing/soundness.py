"""`check_soundness`: does a function's answer on symbols hold wherever its guards do?"""

from collections.abc import Callable, Collection
from typing import Any

from symshape.base import InputError, plural
from symshape.base.text import format_values
from symshape.dims import ShapeEnv, env_of
from symshape.generation.aspects import Aspect
from symshape.generation.calls import copied, function_name, source
from symshape.ops import Tensor
from symshape.ops.results import map_values
from symshape.testing.outcomes import Outcome, differences, ignored, observe
from symshape.testing.reports import checker, failure, labelled
from symshape.testing.symbols import Point, admitted_points, at_point
from symshape.testing.tally import least_valid


@checker
def check_soundness(
    function: Callable[..., Any],
    *args: Any,
    ignore: Aspect | Collection[Aspect] = (),
    examples: int = 200,
    min_valid: int | None = None,
    seed: int = 0,
) -> list[Point]:
    """Run it on the symbolic arguments, then at concrete sizes that satisfy its guards, and compare.

    Raises `AssertionError` with the smallest sizes found at which the two differ. Otherwise returns the
    sizes that were compared. The guards stay in the arguments' environment. It fails if there are fewer
    than `min_valid` of them, by default 2: the hints alone prove nothing.
    """
    passed_over, least = ignored(ignore), least_valid(min_valid or min(examples, 2), examples)
    env = _environment(args)
    names = list(env.symbols)
    if any(symbol.hint is None for symbol in env.symbols.values()):
        passed_over |= {"empty_aliasing"}  # the model's own `empty-alias` difference
    symbolic = _run(function, copied(args), env)
    if symbolic.error is not None:
        raise symbolic.error
    points = sorted(
        admitted_points(env, names, examples, seed), key=lambda point: sum(map(abs, point.values()))
    )
    for point in points:
        concrete_args = at_point(args, point)
        concrete = _run(function, copied(concrete_args), ShapeEnv())
        if found := differences(symbolic, concrete, passed_over, point):
            name = function_name(function, "your_function")
            rows = {
                "at": format_values(point),
                "guards": ", ".join(map(str, env.guards + env.checks)) or "none",
                "on symbols": symbolic,
                "on numbers": concrete,
            }
            lines = [f"{name} is unsound in {', '.join(found)}", *labelled(rows)]
            script = ["import symshape as ss", f"{name}({', '.join(map(source, concrete_args))})"]
            raise failure(lines, script, concrete.error)
    if len(points) < least:
        found_few = (
            f"found {plural(len(points), 'point')} at which {[*map(str, env.guards + env.checks)]} holds"
        )
        advice = "give hints that satisfy the guards, and do not call int() on a size"
        raise InputError("nothing-checked", f"{found_few}, but min_valid is {least}; {advice}")
    return points


def _run(function: Callable[..., Any], args: tuple[Any, ...], env: ShapeEnv) -> Outcome:
    with env:
        return observe(
            lambda: function(*args), {f"argument {index}": each for index, each in enumerate(args)}
        )


def _environment(args: tuple[Any, ...]) -> ShapeEnv:
    numbers: list[Any] = []

    def collect(value: Any) -> None:
        if isinstance(value, Tensor) and (value.impl.policy.python or value.impl.policy.custom):
            advice = "pass plain tensors, and make the subclass inside the function"
            raise InputError("bad-argument", f"{value} cannot be remade at other sizes; {advice}")
        numbers.extend(
            (*value.shape, *value.stride(), value.storage_offset()) if isinstance(value, Tensor) else [value]
        )

    map_values(collect, args)
    env = env_of(numbers)
    if env is None:
        raise InputError(
            "nothing-checked", "no argument holds a symbol of symshape; make one with env.symbol"
        )
    return env
