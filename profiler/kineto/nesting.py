"""Which event lies inside which, and which call launched each kernel. The file has only their times."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any

import msgspec

from profiler.kineto.events import Event
from profiler.trace.model import PROCESS_ID
from profiler.trace.repair import MAX_DEPTH
from symshape.base import LimitError, shorten

_SPAN, _LAUNCH, _MEMORY, _KERNEL, _PYTHON, _UNSAID = range(6)
_KINDS = {
    **dict.fromkeys(("cpu_op", "Operator", "user_annotation"), _SPAN),
    **dict.fromkeys(("kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"), _KERNEL),
    **dict.fromkeys(("", "cpu_instant_event"), _UNSAID),
    "python_function": _PYTHON,
}
MODULE_PREFIX = "nn.Module: "
_WITH_OVERLOAD = re.compile(r"(\w+::\w+)\.(\w+)")
# By c10's number. PyTorch calls a ROCm device `cuda` too.
_MEMORY_DEVICES = {0: "cpu", 1: "cuda", 6: "cuda", 12: "xpu", 13: "mps"}

_Entry = tuple[int, int, int, int, int, Event]
"""Its start in ns, its kind, its `External id`, its end negated, its place in the file, and the event."""


class Span(msgspec.Struct, gc=False, eq=False):
    """An operator, a label, or all of one thread."""

    event: Event
    end: float
    id: int
    """Ids rise in call order."""
    tid: int
    parent: "Span | None" = None
    is_in_call: bool = False
    """Whether an `aten::` call is around it."""
    overload: str = ""
    """Only `capture_overload_names` records it."""
    kernels: list[Event] | None = None
    """Those that it launched itself, with copies and fills."""
    has_launch: bool = False
    """A launch that a CUDA graph captures has no kernel."""
    allocated: dict[str, int] | None = None
    """By device, the most bytes in use at one of its own memory events."""


class Tree:
    def __init__(self, events: list[Event]) -> None:
        self.threads: dict[Hashable, Span] = {}
        self.spans: list[Span] = []
        """In the order in which they end."""
        self.kernels: list[Event] = []
        self.modules: list[Event] = []
        self.device_type = "cuda"
        self.is_amd = False
        self.has_totals = True
        """Whether memory events count what was allocated before the recording."""
        self._launchers: dict[int | None, Span] = {}
        self._allocated = Counter[str]()
        entries = self._sorted_entries(events)
        self._nest(entries)
        self.kernel_counts = Counter(map(self.device_of, self.kernels))
        self.stray_kernels = self._attach_kernels()
        """Those whose launch is not in the trace, or lies in no operator or label."""

    def _sorted_entries(self, events: list[Event]) -> list[_Entry]:
        entries: list[_Entry] = []
        # A float cannot hold the nanoseconds since 1970.
        origin = next((int(event.ts) for event in events if event.ph == "X"), 0)
        kinds = {category: self._kind_of(category) for category in {event.cat for event in events}}
        for event in events:
            kind = kinds[event.cat]
            if kind == _UNSAID:
                kind = _MEMORY if event.name == "[memory]" else _SPAN if event.name[:6] == "aten::" else None
            if kind is None or (event.ph != "X" and kind != _MEMORY):
                continue
            if kind == _KERNEL:
                self.kernels.append(event)
                continue
            if kind == _PYTHON:
                if event.name.startswith(MODULE_PREFIX):
                    self.modules.append(event)
                continue
            start = round((event.ts - origin) * 1000)
            order = event.args.external_id if kind == _SPAN else 0
            entries.append((start, kind, order, -start - round(event.dur * 1000), len(entries), event))
        entries.sort()
        return entries

    def _kind_of(self, category: str) -> int | None:
        if not category.endswith(("Runtime", "_runtime", "_driver")):
            return _KINDS.get(category)
        if category.startswith(("xpu", "mtia")):
            self.device_type = category.partition("_")[0]
        return _LAUNCH

    def _nest(self, entries: list[_Entry]) -> None:
        has_ties = any(start == -end for start, kind, _, end, _, _ in entries if kind == _SPAN)
        nested = _nested_names(entries) if has_ties else set()
        stacks: dict[Any, list[Span]] = {}
        ids = count(PROCESS_ID + 1)
        for start, kind, _, negated_end, _, event in entries:
            stack = stacks.get(key := (event.pid, event.tid))
            if stack is None:
                stack = stacks[key] = self._stack_of(key, stacks, ids)
            end: float = -negated_end
            if kind != _SPAN:
                depth = -1
                while stack[depth].end < end:
                    depth -= 1
                self._note(kind, event, stack[depth])
                continue
            while (last := stack[-1]).end <= start:
                if last.end == end and _is_last_child(event.name, stack, nested):
                    break
                self.spans.append(stack.pop())
            if len(stack) >= MAX_DEPTH:
                raise LimitError(f"{shorten(event.name)} is nested deeper than the limit of {MAX_DEPTH}")
            # The label of an asynchronous collective outlasts the call that began it.
            end = end if end < last.end else last.end
            is_in_call = last.is_in_call or last.event.name[:6] == "aten::"
            stack.append(Span(event, end, next(ids), last.tid, last, is_in_call))
        for stack in stacks.values():
            while len(stack) > 1:
                self.spans.append(stack.pop())
        for span in self.spans:
            event = span.event
            if (
                "." in event.name
                and event.cat == "cpu_op"
                and (found := _WITH_OVERLOAD.fullmatch(event.name))
            ):
                event.name, span.overload = found.groups()

    def _stack_of(self, key: Any, stacks: dict[Any, list[Span]], ids: Iterator[int]) -> list[Span]:
        """Early files give one thread's id as a string in some events, and as a number in others."""
        name = str(key[0]), str(key[1])
        if name not in self.threads:
            self.threads[name] = Span(Event(), float("inf"), next(ids), len(self.threads) + 1)
            stacks[name] = [self.threads[name]]
        return stacks[name]

    def _note(self, kind: int, event: Event, span: Span) -> None:
        args = event.args
        if kind == _LAUNCH:
            self._launchers[args.correlation] = span
            if "Launch" in event.name:
                span.has_launch, self.is_amd = True, event.name[:3] == "hip"
            return
        device = _MEMORY_DEVICES.get(args.device_type, self.device_type)
        device = device if device == "cpu" else f"{device}:{max(args.device_id, 0)}"
        if args.allocated is None:
            self.has_totals = False
            total = self._allocated[device] = max(self._allocated[device] + args.nbytes, 0)
        else:
            total = args.allocated if args.nbytes >= 0 else args.allocated - args.nbytes
        if span.allocated is None:
            span.allocated = {device: total}
        elif total > span.allocated.get(device, -1):
            span.allocated[device] = total

    def _attach_kernels(self) -> list[Event]:
        strays = []
        by_external_id = {span.event.args.external_id: span for span in self.spans} if self.kernels else {}
        by_external_id.pop(0, None)
        for kernel in self.kernels:
            args = kernel.args
            span = None if args.correlation is None else self._launchers.get(args.correlation)
            # Where a kernel's `External id` is its correlation, it is not the operator's.
            if (span is None or span.parent is None) and args.external_id != args.correlation:
                span = by_external_id.get(args.external_id)
            if span is None or span.parent is None:
                strays.append(kernel)
            elif span.kernels is None:
                span.kernels = [kernel]
            else:
                span.kernels.append(kernel)
        return strays

    def device_of(self, kernel: Event) -> str:
        index = kernel.pid if kernel.args.device is None else kernel.args.device
        return f"{self.device_type}:{index if isinstance(index, int) and 0 <= index < 128 else 0}"


def _nested_names(entries: list[_Entry]) -> set[tuple[str, str]]:
    """The names of each parent and child of which the times leave no doubt."""
    pairs = set()
    stacks: dict[Hashable, list[tuple[int, str]]] = {}
    for start, kind, _, negated_end, _, event in entries:
        if kind == _SPAN:
            stack = stacks.setdefault(event.tid, [])
            is_tied = False
            while stack and stack[-1][0] <= start:
                is_tied = stack.pop()[0] == -negated_end or is_tied
            if stack and not is_tied:
                pairs.add((stack[-1][1], event.name))
            stack.append((-negated_end, event.name))
    return pairs


def _is_last_child(name: str, stack: list[Span], nested: set[tuple[str, str]]) -> bool:
    """Times in whole microseconds do not say if an instant at another event's end is inside it or after it.

    It is inside if it is so elsewhere in the trace. An operator that calls its namesake does so only once.
    """
    outer = stack[-1].event.name
    return (outer, name) in nested and not (len(stack) > 1 and stack[-2].event.name == outer == name)
