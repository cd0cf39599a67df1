"""Find the damage in a trace's tree, say what probably caused it, and mend it."""

import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, pairwise
from operator import attrgetter

import attrs

from profiler.trace.model import (
    BACKWARD_SCOPE,
    BLANK_HEADER,
    PROCESS_ID,
    PROFILER_KEY,
    SCHEMA,
    Node,
    Problem,
    Trace,
    process_node,
    thread_node,
)
from profiler.trace.values import TensorValue
from symshape.base import InputError, LimitError, Position, plural
from symshape.ops import leaves

MAX_DEPTH = 256
REPAIRED_KEY = "repaired"
UPGRADED_KEY = "upgraded_from"

# A lost call takes one id, and two for each tensor first seen in it. Longer gaps come from editing.
_LONGEST_GAP = 64
_EDITED = "the file was edited, or several traces were merged"
_TWO_WRITERS = f"a forked process, such as a DataLoader's worker, wrote to the same file; or {_EDITED}"
_OBSERVER_FAILED = (
    "the observer failed on a tensor whose sizes or strides it could not read"
    " (nested, sparse CSR, or a subclass that hides a symbolic size)"
)
_THREW = "an operator raised an exception, or recording stopped inside a label"
_STILL_RUNNING = "the parent was still running when the file was cut off"
_RECOMPUTATION_STOPPED = (
    "a fault of PyTorch's, not of the file: non-reentrant checkpointing ends its recomputation with an"
    " exception, and the observer loses the calls that it interrupts; record under"
    " torch.utils.checkpoint.set_checkpoint_early_stop(False)"
)


def repair(trace: Trace) -> Trace:
    """The trace as a sound tree, with what was wrong added to its problems. Takes over its nodes."""
    mender = _Mender(trace)
    mender.separate_duplicates()
    mender.find_process()
    mender.undo_gloo()
    mender.adopt_orphans()
    mender.break_cycles()
    header = trace.header
    if mender.problems:
        stamps = BLANK_HEADER | {"finish_ts": header.get("start_ts", 0)}
        header = header | {key: value for key, value in stamps.items() if key not in header}
        header[REPAIRED_KEY] = sorted({problem.code for problem in mender.problems})
    return attrs.evolve(trace, nodes=mender.nodes, header=header, problems=tuple(mender.problems))


class _Mender:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.nodes = list(trace.nodes)
        self.by_id = {node.id: node for node in reversed(self.nodes)}
        self.problems = list(trace.problems)
        self.is_truncated = any(problem.code == "truncated" for problem in self.problems)
        self.in_exit_order = self.is_truncated or bool(self.nodes and self.nodes[-1].is_process)
        self.fresh_ids = count(max([PROCESS_ID, *self.by_id]) + 1)
        self.process_id = PROCESS_ID

    def separate_duplicates(self) -> None:
        if len(self.by_id) == len(self.nodes):
            return
        kept = []
        for node in self.nodes:
            first = self.by_id[node.id]
            if node is not first:
                message = f"{node} has the same id as an earlier node ({first.name[:80]})"
                self.problems.append(Problem("duplicate-id", message, _TWO_WRITERS, node.id))
                if node == first:
                    continue
                node.id = next(self.fresh_ids)
                self.by_id[node.id] = node
            kept.append(node)
        self.nodes = kept

    def find_process(self) -> None:
        process = next((node for node in reversed(self.nodes) if node.is_process), None)
        if process is None:
            if self.nodes and not self.is_truncated:
                self.problems.append(Problem("missing-root", "there is no process node", _EDITED))
            process = process_node()
            if process.id in self.by_id:
                process.id = next(self.fresh_ids)
            self.nodes.append(process)
            self.by_id[process.id] = process
        process.parent = self.process_id = process.id

    def undo_gloo(self) -> None:
        """gloo's workers put their nodes on the caller's stack of parents, which misplaces other nodes."""
        tids = {node.tid for node in self.nodes if node.is_gloo_work}
        if tids and self.in_exit_order and PROFILER_KEY not in self.trace.header:
            nodes = (node for node in self.nodes if node.tid in tids and not node.is_gloo_work)
            self._move_to_enclosing({node.id for node in nodes if node.parent in self.by_id})

    def adopt_orphans(self) -> None:
        orphans: dict[int, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if node.parent not in self.by_id:
                orphans[node.parent].append(node)
        lost = [] if self.problems else list(_lost_calls(self.trace, set(orphans)))
        late = self._late_children() if self.in_exit_order and (orphans or lost) else {}
        self.problems += lost
        if orphans or late:
            self._move_to_enclosing({n.id for group in (*orphans.values(), *late.values()) for n in group})
        # A backward function that ended in spite of an exception in it has caught that exception.
        firsts = [_first(children) for children in orphans.values()]
        is_caught = bool(firsts) and all(map(self._is_in_backward_function, firsts))
        threw = _RECOMPUTATION_STOPPED if is_caught else _THREW
        for parent, children in orphans.items():
            cause = _OBSERVER_FAILED if parent == 0 else _STILL_RUNNING if self.is_truncated else threw
            self._report_children("orphan", children, f"{parent}, which is not in the file", cause)
        for parent, children in late.items():
            self._report_children("closed-parent", children, f"{self.by_id[parent]}, which had ended", threw)

    def _is_in_backward_function(self, node: Node) -> bool:
        for _ in range(MAX_DEPTH):
            node = self.by_id.get(node.parent, node)
            if node.scope == BACKWARD_SCOPE:
                return True
        return False

    def _report_children(self, code: str, children: list[Node], parent: str, cause: str) -> None:
        first = _first(children)
        subject = f"{first} and {plural(len(children) - 1, 'other')}" if children[1:] else str(first)
        self.problems.append(Problem(code, f"the parent of {subject} is {parent}", cause, first.id))

    def _late_children(self) -> dict[int, list[Node]]:
        """A node is written when it ends, so none can follow its parent. Threads are written first."""
        ended: set[int] = set()
        late: dict[int, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if node.parent in ended:
                late[node.parent].append(node)
            if not node.is_thread and not node.is_process:
                ended.add(node.id)
        return late

    def _move_to_enclosing(self, strays: set[int]) -> None:
        """What encloses a node began before it and ended after it: a smaller id, later in the file."""
        threads = {node.tid: node.id for node in reversed(self.nodes) if node.is_thread}
        still_open: dict[int, list[int]] = defaultdict(list)
        for node in self.nodes[::-1]:
            if node.is_thread or node.is_process:
                node.parent = self.process_id
                continue
            if node.is_gloo_work and node.id not in strays:
                continue
            stack = still_open[node.tid]
            while stack and stack[-1] > node.id:
                stack.pop()
            if node.id in strays:
                node.parent = stack[-1] if stack else self._thread_of(node, threads)
            stack.append(node.id)

    def _thread_of(self, node: Node, threads: dict[int, int]) -> int:
        if node.tid not in threads:
            thread = thread_node(next(self.fresh_ids), node.tid, self.process_id)
            self.nodes.insert(0, thread)
            self.by_id[thread.id] = thread
            threads[node.tid] = thread.id
        return threads[node.tid]

    def break_cycles(self) -> None:
        depths = {self.process_id: 0}
        for start in reversed(self.nodes):
            # Going backwards, a sound trace gives each parent before its children.
            if start.id not in depths and (depth := depths.get(start.parent, MAX_DEPTH)) < MAX_DEPTH:
                depths[start.id] = depth + 1
                continue
            path: dict[int, Node] = {}
            node = start
            while node.id not in depths:
                path[node.id] = node
                if node.parent in path:
                    self.problems.append(Problem("cycle", f"{node} is its own ancestor", _EDITED, node.id))
                    node.parent = self.process_id
                node = self.by_id[node.parent]
            depth = depths[node.id]
            if depth + len(path) > MAX_DEPTH:
                message = f"{start} is nested deeper than the limit of {MAX_DEPTH}"
                raise LimitError(message, Position(self.trace.source))
            for node_id in reversed(path):
                depths[node_id] = depth = depth + 1


def _first(nodes: list[Node]) -> Node:
    return min(nodes, key=attrgetter("id"))


def _lost_calls(trace: Trace, known_missing: set[int]) -> Iterator[Problem]:
    """Two counters betray a lost call: it took an `rf_id`, and an id that now names nothing."""
    if trace.schema != SCHEMA or trace.header.keys() & {REPAIRED_KEY, PROFILER_KEY, UPGRADED_KEY}:
        return
    entries = sorted((node.id, rf_id) for node in trace.nodes if (rf_id := node.attr("rf_id", 0)))
    jumps = [
        (a, b) for (a, before), (b, after) in pairwise([(PROCESS_ID, 0), *entries]) if after > before + 1
    ]
    # `rf_id` carries on from earlier traces, so a jump at the start is usual, and cheap to rule out.
    jumps = [(a, b) for a, b in jumps if b - a > (2 if a == PROCESS_ID else 1)]
    used = sorted(known_missing | _ids_in_use(trace)) if jumps else []
    if not used or 2 * len(used) < used[-1] - used[0]:
        return
    for start, end in jumps:
        nearby = used[bisect.bisect_left(used, start) : bisect.bisect_right(used, end)]
        gap = next((low + 1 for low, high in pairwise(nearby) if 1 < high - low <= _LONGEST_GAP), None)
        if gap is not None and known_missing.isdisjoint(nearby):
            message = f"a call before {trace.by_id[end]} is lost: id {gap} names nothing"
            yield Problem(
                "lost-node", message, f"an operator raised an exception, or {_OBSERVER_FAILED}", end
            )


def _ids_in_use(trace: Trace) -> set[int]:
    used = set(trace.by_id)
    for node in trace.nodes:
        try:
            values = node.arguments() + node.results()
        except InputError:
            continue  # Reported by whatever goes on to use the values.
        for value in leaves(values):
            if isinstance(value, TensorValue):
                used.update((value.id, value.storage_id))
    return used
