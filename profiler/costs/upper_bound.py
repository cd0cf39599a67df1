"""The most that the peak can be, where frees are not recorded."""

import attrs

from profiler.costs.memory import BEFORE_THE_RUN, Timeline
from profiler.costs.workload import Workload


class LatestFrees(Timeline):
    """Whatever a top-level call takes or returns lives until it is proved to have been freed."""

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        ends = [BEFORE_THE_RUN, *{call: moment for moment, call in enumerate(self.moments)}.values()]
        calls = (call for call in workload.calls if call.is_work)
        held = {view.buffer for call in calls for view in (*call.inputs, *call.outputs)}
        for index, each in enumerate(self.lifetimes):
            if each.buffer in held:
                latest = ends[-1 if each.buffer.freed_by is None else each.buffer.freed_by]
                self.lifetimes[index] = attrs.evolve(each, last=max(each.last, latest))
