"""How much of an execution trace the profiler's trace of the same run gives.

    python -m tests.tools.compare_profiler_traces RUN.json[.gz] ...
    python -m tests.tools.compare_profiler_traces --record FOLDER

Each needs its execution trace beside it, as `RUN.et.json[.gz]`. Calls are paired in order within each thread.
`--record` first records both traces of each model of `tests/lift/zoo.py`, which needs torch and transformers.
"""

import difflib
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from profiler import TensorValue, read_trace, report
from profiler.trace.summary import signature
from symshape.ops import leaves

_TRAINED = "llama bert t5 resnet lstm mixtral swin transformer convnext gpt2 conv3d deberta"


def paired_calls(derived, recorded):
    """Each top-level call of the execution trace, with the profiler's or None."""
    ours, theirs = (sorted(each.top_level_calls(), key=lambda call: call.tid) for each in (derived, recorded))
    matcher = difflib.SequenceMatcher(None, [c.name for c in ours], [c.name for c in theirs], autojunk=False)
    partners = {j + k: ours[i + k] for i, j, size in matcher.get_matching_blocks() for k in range(size)}
    return [(partners.get(index), call) for index, call in enumerate(theirs)]


def outcome(derived, recorded):
    """Strides count where both traces have them. Offsets and numbers that come from the data do not."""
    if derived is None:
        return "unpaired"
    ours, theirs = (
        [v for v in leaves(each.results()) if isinstance(v, TensorValue)] for each in (derived, recorded)
    )
    if derived.op_schema.endswith("...") or any(tensor.shape is None for tensor in ours):
        return "unknown"
    if derived.overload != recorded.overload or len(ours) != len(theirs):
        return "wrong"
    for a, b in zip(ours, theirs):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return "wrong"
        if a.strides != b.strides and None not in (a.strides, b.strides):
            return "wrong"
    return "right"


def record_models(folder):
    from tests.lift import zoo
    from tests.trace.profiled_workload import record_both

    with mock.patch.object(zoo, "record", record_both):
        for name in (*zoo.MODELS, *(f"{each}_train" for each in _TRAINED.split())):
            zoo.record_model(name, 3, 17, f"{folder}/{name}")
            yield f"{folder}/{name}.json"


def main(paths):
    totals, faults, examples = Counter(), Counter(), {}
    for path in map(Path, paths):
        derived, recorded = (
            read_trace(path),
            read_trace(path.with_name(path.name.replace(".json", ".et.json"))),
        )
        counts = Counter()
        for ours, theirs in paired_calls(derived, recorded):
            counts[found := outcome(ours, theirs)] += 1
            if found != "right":
                faults[found, theirs.overload] += 1
                examples[found, theirs.overload] = (
                    f"{ours and signature(ours)[:250]}\n    {signature(theirs)[:250]}"
                )
        flops = [(each.flops, each.attention_flops) for each in map(report, (derived, recorded))]
        verdict = "the same FLOPs" if flops[0] == flops[1] else f"FLOPs {flops[0]} for {flops[1]}"
        print(f"{path.name}: {counts['right'] / counts.total():.1%} {dict(counts)}, {verdict}")
        totals += counts
    print(f"in all: {totals['right'] / totals.total():.2%} {dict(totals)}")
    for (found, overload), count in faults.most_common():
        print(f"{count} {found} {overload}\n    {examples[found, overload]}")


if __name__ == "__main__":
    main(record_models(sys.argv[2]) if sys.argv[1:2] == ["--record"] else sys.argv[1:])
