"""The workload of the recorded observer rows: a subclass whose size override gives (X, 3)."""

import contextlib
import warnings

import symshape as ss
from profiler import ExecutionTraceObserver, ObserverWarning, record_function
from profiler.trace.summary import title

aten = ss.ops.aten


def hiding(kind, *, bit=False, log=None):
    """The tensor and its environment. `kind` is what X is, or `raise` for an int `size` that raises."""
    env, log = ss.ShapeEnv(), [] if log is None else log
    backed = env.symbol("s65", hint=4)
    size = {"int": 4, "backed": backed, "unbacked": env.unbacked()}.get(kind, env.nested_int())

    class Hiding(ss.Tensor, policy="sizes"):
        def override_sizes(self):
            return size, 3

        def override_strides(self):
            return 3, 1

        def answer_query(self, query, *args):
            log.append(query)
            if kind == "raise" and query == "size":
                raise RuntimeError("no int sizes")
            return super().answer_query(query, *args)

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            log.append(func.name.removeprefix("aten::"))
            return cls((size, 3) if bit else (0,))

    return Hiding((size, 3) if bit else (0,)), env


def run(tensor, *, top=False):
    plain = ss.Tensor([2])
    if top:
        for _ in range(3):
            aten.sin(tensor)
    else:
        with record_function("outer"):
            aten.neg(plain)
            aten.sin(tensor)
            aten.cos(plain)
    aten.exp(plain)


@contextlib.contextmanager
def observed(check):
    """Yields the observer, and the list that its warnings end up in."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ObserverWarning)
        with ExecutionTraceObserver(check=check) as observer:
            yield observer, caught


def outline(trace):
    """Each node with its parent, in file order."""

    def parent(node):
        return title(trace.by_id[node.parent]) if node.parent in trace.by_id else f"missing {node.parent}"

    return [f"{title(node)} parent={parent(node)}" for node in trace.nodes]
