"""FLOPs, bytes moved and peak memory.

`from_program` and `from_trace` make a `workload`. `flops`, `traffic` and `memory` cost it, `reports`
adds the costs up, and `page` draws them.
"""

from profiler.costs.fitting import Fit
from profiler.costs.reports import Costs, Report, Uncosted, report

__all__ = ["Costs", "Fit", "Report", "Uncosted", "report"]
