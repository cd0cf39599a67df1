"""The largest value of a symbol at which the peak stays within a budget."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from typing import Literal

import attrs

from profiler.costs.maxima import value_at
from profiler.costs.workload import Workload
from symshape.base import InputError, did_you_mean, shorten
from symshape.dims import Guard, Int, form_of, symbols_in, symbols_of_all

_LARGEST_SIZE = 2**62
_MOST_STEPS_DOWN = 100_000


@attrs.frozen
class Fit:
    symbol: str
    budget: int
    devices: tuple[str, ...]
    """Each of them has the whole budget."""
    value: int | None
    """None if no value fits."""
    peak: int
    """At that value, or else at the smallest."""
    limited_by: Literal["memory", "range", "guard", "nothing"]
    guards: tuple[str, ...] = ()
    """Those that rule out the next larger value. If memory allows none, those that rule out smaller ones."""
    value_at_best: int | None = None
    """The value if the peak is at the low end of its range."""

    @property
    def sizes(self) -> dict[str, int]:
        return {} if self.value is None else {self.symbol: self.value}


def budgeted_devices(devices: Collection[str], wanted: str | None = None) -> list[str]:
    """By default each accelerator, or the CPU if there is none."""
    if wanted is None:
        return [each for each in devices if each != "cpu"] or list(devices)
    if not (chosen := [each for each in devices if wanted in (each, each.partition(":")[0])]):
        known = f"{did_you_mean(wanted, devices)}; the devices are {shorten(', '.join(devices)) or 'none'}"
        raise InputError("unknown-device", f"nothing is on {shorten(wanted)}{known}")
    return chosen


def largest_fit(peaks: Mapping[str, Int], workload: Workload, budget: int, symbol: str | None) -> Fit:
    """It takes the peak never to fall as the symbol grows."""
    env, bindings = workload.env, workload.bindings
    forms = [form_of(peak) for peak in peaks.values()]
    name = _choose_symbol(symbol, sorted(symbols_of_all(forms)), workload)
    guards = [
        guard
        for guard in (*env.guards, *env.checks)
        if name in (names := symbols_in(guard.condition)) and names <= {name, *bindings}
    ]

    def peak_at(value: int) -> int:
        return max((value_at(form, {name: value}) for form in forms), default=0)

    def broken_at(value: int) -> list[Guard]:
        return [guard for guard in guards if not guard.holds({**bindings, name: value})]

    def answer(value: int | None, limit: Literal["memory", "range", "guard", "nothing"], at: int) -> Fit:
        broken = tuple(
            f"{guard} ({guard.origin})" for guard in broken_at(at) if limit == "guard" or 0 < at < low
        )
        return Fit(name, budget, tuple(peaks), value, peak_at(low if value is None else value), limit, broken)

    least, most = env.bounds(env.symbols[name])
    low = least or 0
    values = range(low, (_LARGEST_SIZE if most is None else min(most, _LARGEST_SIZE)) + 1)
    fitting = values[: bisect_right(values, budget, key=peak_at)]
    if not fitting:
        return answer(None, "memory", low - 1)
    value = next((each for each in fitting[::-1][:_MOST_STEPS_DOWN] if not broken_at(each)), None)
    if value != fitting[-1]:
        return answer(value, "guard", fitting[-1])
    if peak_at(value + 1) > budget:
        return answer(value, "memory", value)
    if most is None:
        return answer(value, "nothing", value)
    return answer(value, "guard" if broken_at(value + 1) else "range", value + 1)


def _choose_symbol(wanted: str | None, in_peak: list[str], workload: Workload) -> str:
    env, bindings = workload.env, workload.bindings
    # A number that a program only reads, as with `item`, is no size to vary.
    sizes = {wanted, *in_peak, *(workload.declared or env.symbols)}
    free = [name for name in env.symbols if name in sizes and name not in bindings]
    if not free:
        advice = "leave one out of --set" if bindings else "`symprof lift` gives a trace symbols"
        raise InputError("no-symbol", f"there is no symbol to vary; {advice}")
    if wanted is not None and wanted not in free:
        problem = (
            "it has a value" if wanted in bindings else f"there is no such symbol{did_you_mean(wanted, free)}"
        )
        raise InputError("unknown-symbol", f"cannot vary {shorten(wanted)}: {problem}")
    name = wanted or next(each for each in free if each in in_peak or not in_peak)
    if others := [each for each in in_peak if each != name]:
        symbols = env.symbols
        example = ",".join(f"{each}={symbols[each].hint or 'N'}" for each in others)
        problem = f"the peak depends on {shorten(', '.join(others))} as well as on {name}"
        raise InputError("needs-values", f"{problem}; give values, as in --set {shorten(example)}")
    return name
