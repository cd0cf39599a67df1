"""FLOPs, bytes moved and peak memory.

`from_program` and `from_trace` make a `workload`. `flops`, `traffic` and `memory` cost it, `reports`
adds the costs up, and `page` draws them.
"""

from profiler.analysis.costs.fitting import Fit
from profiler.analysis.costs.reports import Costs, Report, Uncosted, report

__all__ = ["Costs", "Fit", "Report", "Uncosted", "report"]
