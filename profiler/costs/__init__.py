"""FLOPs, bytes moved and peak memory.

`from_program`, `from_function` and `from_trace` make a `workload`. `call_costs` and `memory` cost it,
`reports` adds the costs up, and `document`, `page`, `perfetto` and `chakra` write them.
"""

from profiler.costs.fitting import Fit
from profiler.costs.reports import Report, Uncosted, report
from profiler.costs.totals import Costs

__all__ = ["Costs", "Fit", "Report", "Uncosted", "report"]
