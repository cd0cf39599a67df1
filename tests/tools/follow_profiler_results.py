"""Whether the results derived for a profiler's trace turn up among the inputs that it records later.

    python -m tests.tools.follow_profiler_results TRACE ...

An unused result shows nothing. One `differs` if its sizes turn up only with other strides or dtypes.
"""

import sys
from collections import Counter, defaultdict

from profiler import read_trace
from profiler.trace import tensors_in


def outcomes(trace):
    """For each result of a top-level call that is not also its argument, the operator and the outcome."""
    last_use = defaultdict(dict)
    for node in sorted(trace.nodes, key=lambda node: node.id):
        for each in tensors_in(node.arguments()):
            last_use[each.shape][each.dtype, each.strides] = node.id
    for call in trace.top_level_calls():
        end = max((node.id for _, node in trace.walk(call)), default=call.id)
        given = {(each.shape, each.dtype, each.strides) for each in tensors_in(call.arguments())}
        for each in tensors_in(call.results()):
            later = [kind for kind, id in last_use[each.shape].items() if id > end]
            if each.shape is None:
                yield call.overload, "unknown"
            elif (each.shape, each.dtype, each.strides) not in given:
                is_seen = (each.dtype, each.strides) in later or (each.dtype, None) in later
                yield call.overload, "seen" if is_seen else "differs" if later else "unused"


if __name__ == "__main__":
    for path in sys.argv[1:]:
        found = Counter(outcomes(read_trace(path)))
        totals = Counter()
        for (_, outcome), count in found.items():
            totals[outcome] += count
        print(path, dict(totals))
        for (overload, outcome), count in found.items():
            if outcome in ("differs", "unused"):
                print(f"  {count} {outcome}: {overload}")
