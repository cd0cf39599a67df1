import pytest

import profiler
import symshape as ss


def test_a_functions_report_refuses_sizes_that_break_a_guard():
    def step():
        return ss.empty(ss.ShapeEnv().symbol("B", min=1, hint=8)).view(-1, 4).relu()

    assert profiler.report(step, {"B": 12}).bytes_moved == 2 * 12 * 4
    with pytest.raises(ss.InputError, match="holds only where B % 4 == 0"):
        profiler.report(step, {"B": 6})
