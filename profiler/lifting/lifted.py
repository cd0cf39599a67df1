"""Lift traces to a program, and check it against each of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import attrs

from profiler.lifting.alignment import Row, align
from profiler.lifting.collectives import without_gloo
from profiler.lifting.errors import unsettled
from profiler.lifting.lifter import Estimate, Lifter
from profiler.lifting.resizing import LabelSource, resize
from profiler.lifting.sizes import Point, Sizes, format_point
from profiler.lifting.without_ids import liftable
from profiler.replay.comparison import compare_results
from profiler.trace import LOST, Node, Trace, tensors_in
from profiler.trace.plain import plain
from symshape.base import (
    InputError,
    Position,
    RejectedError,
    UnsupportedError,
    collector_paused,
    plural,
    shorten,
)
from symshape.dims import format_expr
from symshape.program import (
    Assign,
    Function,
    Note,
    Program,
    Step,
    Symbol,
    format_program,
    parse_program,
    run_program,
)

ASSUMPTION = (
    "each size is the simplest formula that fits the traces (an integer times a product of powers of the"
    " symbols, if one does), and the model makes the same calls at every size"
)


@attrs.frozen
class Lifted:
    """A symbolic program that gives each of the traces that it came from."""

    program: Program
    formulas: tuple[str, ...]
    """Those that the inputs and arguments were fitted with, constants aside."""
    estimates: tuple[Estimate, ...]
    warnings: tuple[str, ...]
    _sizes: Sizes = attrs.field(repr=False)
    _template: Trace = attrs.field(repr=False)
    _labels: Mapping[int, LabelSource] = attrs.field(repr=False, factory=dict)

    def text(self) -> str:
        """The program as a `.sym` file, under a comment on where it comes from."""
        return (
            f"# Lifted from traces at {' and '.join(map(format_point, self._sizes.points))}.\n"
            "# A number that stands for a tensor, as in x * 2, is not recorded: each is written as 1.\n"
            f"{format_program(self.program)}"
        )

    def resize(self, sizes: Point) -> Trace:
        """The trace at these sizes. Raises `UnsettledError` if the program cannot tell."""
        with collector_paused():
            return resize(self.program, self._sizes, sizes, self._template, self._labels)


def lift(traces: Iterable[tuple[Point, Trace]], step: Callable[[], None] = lambda: None) -> Lifted:
    """Each trace comes with the sizes at which it was recorded. `step` is called once a label or call.

    Raises `UnsettledError` if none or several formulas fit a number, or if the calls differ.
    """
    pairs = list(traces)
    sizes, recorded = Sizes([dict(point) for point, _ in pairs]), [trace for _, trace in pairs]
    symbols = _symbols(sizes)
    with collector_paused():
        recorded, caveats = _comparable(recorded)
        if not all(trace.has_data_flow for trace in recorded):
            completed = list(map(liftable, recorded))
            recorded = [trace for trace, _ in completed]
            caveats += _caveats(completed[0][1])
        lifter = Lifter(recorded, sizes)
        for row in align(recorded, sizes):
            _add(lifter, row, recorded)
            step()
        main = lifter.finish()
        caveats += lifter.data.caveats()
        symbols += [Symbol(name, hint=each.values[sizes.typical_index]) for name, each in sizes.data.items()]
        assumed = [Assign(None, Note("assume", [text])) for text in caveats]
        program = Program(
            symbols, [attrs.evolve(main, body=[*assumed, *main.body])], source="<lifted program>"
        )
        for index in range(len(recorded)):
            _check(program, lifter.calls, sizes, index)
    formulas = tuple(map(format_expr, lifter.numbers.formulas))
    warnings = (*sizes.warnings(), *lifter.numbers.coincidences(), *caveats)
    return Lifted(program, formulas, tuple(lifter.estimates), warnings, sizes, recorded[0], lifter.labels)


def _comparable(traces: Sequence[Trace]) -> tuple[list[Trace], list[str]]:
    """Without what differs from run to run, and with plain tensors. Also gives what a user should know."""
    steady = [without_gloo(trace) if trace.has_data_flow else trace for trace in traces]
    rewritten = list(map(plain, steady))
    caveats = list(rewritten[0].notes)
    if steady[0] is not traces[0]:
        caveats.append("the nodes of gloo's worker threads differ from run to run, and are left out")
    return [each.trace for each in rewritten], caveats


def _caveats(opened: Mapping[str, int]) -> Iterator[str]:
    yield "torch.profiler's traces have no tensor ids, so every argument is an input and the peak is unknown"
    for overload, count in sorted(opened.items()):
        calls = plural(count, "call")
        yield f"the traces lack operands of {shorten(overload)} ({calls}), so only the calls inside it count"


def _symbols(sizes: Sizes) -> list[Symbol]:
    symbols = [Symbol(name, *sizes.bounds(name), sizes.typical[name]) for name in sizes.names]
    try:
        parse_program(format_program(Program(symbols, [Function("main", [], [])])))
    except InputError as error:
        message = f"a program cannot have the symbols {', '.join(sizes.names)}: {error.message}"
        raise InputError("bad-sizes", message) from None
    return symbols


def _add(lifter: Lifter, row: Row, traces: Sequence[Trace]) -> None:
    where = Position(traces[0].source)
    try:
        lifter.add(row)
    except (UnsupportedError, RejectedError) as error:
        raise InputError("cannot-lift", f"{row.nodes[0]} cannot be lifted: {error.message}", where) from None
    except InputError as error:
        for trace in traces:  # A malformed value raises again here, with the right file's name.
            with trace.locating_errors():
                for node in trace.nodes:
                    node.arguments(), node.results()
        error.where = error.where or where
        raise


def _check(program: Program, calls: Mapping[int, tuple[Node, ...]], sizes: Sizes, index: int) -> None:
    def compare(step: Step) -> None:
        if step.op is None or id(step.statement) not in calls:
            return
        node = calls[id(step.statement)][index]
        recorded, derived = node.results(), step.op.schema.results_as_list(step.result)
        tensors = list(tensors_in(recorded))
        if LOST in recorded:
            return  # It is a number that comes from the data.
        if not all(each.has_storage for each in tensors):
            return  # Of a sparse tensor, a trace holds only the shape that it was fitted to.
        has_strides = all(each.strides is not None for each in tensors)
        if differences := compare_results(recorded, derived, has_strides):
            raise RejectedError("mismatch", differences[0].text)

    try:
        run_program(program, sizes.recorded(index), on_step=compare)
    except (RejectedError, UnsupportedError) as error:
        problem = f"the program does not give the trace at {format_point(sizes.points[index])}: {error}"
        raise unsettled("not-reproduced", problem, sizes.to_record()) from None
