"""The module of each call, which a trace shows if it was recorded `with_stack`."""

from collections.abc import Hashable

from profiler.kineto.nesting import MODULE_PREFIX, Span, Tree
from profiler.trace.repair import MAX_DEPTH
from symshape.base import LimitError, shorten


def modules_of(tree: Tree) -> dict[Span, str]:
    """By the classes from the outermost inwards, such as `Encoder.Block.Linear`, since no names are recorded.

    A backward function belongs to the module of the last forward call that has its sequence number.
    """
    if not tree.modules:
        return {}
    timeline = [(event, None) for event in tree.modules] + [(span.event, span) for span in tree.spans]
    timeline.sort(key=lambda pair: (pair[0].ts, pair[1].id if pair[1] else -pair[0].dur))
    running: dict[Hashable, list[tuple[float, str]]] = {}
    by_sequence: dict[int, str] = {}
    found: dict[Span, str] = {}
    for event, span in timeline:
        stack = running.setdefault((event.pid, event.tid), [])
        while stack and stack[-1][0] <= event.ts:
            stack.pop()
        module = stack[-1][1] if stack else ""
        if span is None:
            if len(stack) >= MAX_DEPTH:
                raise LimitError(f"{shorten(event.name)} is nested deeper than the limit of {MAX_DEPTH}")
            name = event.name.removeprefix(MODULE_PREFIX).rsplit("_", 1)[0]
            stack.append((event.ts + event.dur, f"{module}.{name}" if module else name))
        elif event.args.forward_thread > 0:
            found[span] = by_sequence.get(event.args.sequence, "")
        else:
            assert span.parent
            found[span] = module or found.get(span.parent, "")
            if event.args.sequence >= 0:
                by_sequence[event.args.sequence] = found[span]
    return found
