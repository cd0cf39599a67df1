"""Find the operators that a model calls, including those that observers are normally spared."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

from profiler.selective.build_info import NO_MODEL_HASHES
from profiler.selective.builder import SelectiveBuilder
from profiler.selective.operator import SelectiveBuildOperator, strip_operator_overload_name
from symshape.ops import DEFAULT_UNOBSERVED, Observer, OpOverload, observing, using_unobserved

MODEL_CAVEAT = "symshape models most calls inside kernels for one CPU thread; other back ends make others"


def needed_by(source: str | None) -> list[str] | None:
    """An operator's debug info. YAML cannot hold the bytes of a file name that is not UTF-8."""
    return None if source is None else [source.encode(errors="backslashreplace").decode()]


def list_of_calls(
    is_root: Mapping[str, bool], source: str | None, caveat: str, *, is_training: bool = False
) -> SelectiveBuilder:
    operators = {
        name: SelectiveBuildOperator(name, is_root[name], is_training, False, needed_by(source))
        for name in sorted(is_root)
    }
    # Which dtypes the kernels need is not known, so the build must keep them all.
    return SelectiveBuilder(
        operators=operators, include_all_non_op_selectives=True, debug_info=[NO_MODEL_HASHES, caveat]
    )


class _Recorder(Observer):
    def __init__(self, is_root: dict[str, bool]) -> None:
        self._is_root = is_root
        self._thread = threading.get_ident()
        self._depth = 0

    def enter_call(self, op: OpOverload, args: tuple[Any, ...]) -> bool:
        if threading.get_ident() != self._thread:
            return False
        self._is_root[op.name] = self._is_root.get(op.name) or self._depth == 0
        self._depth += 1
        return True

    def exit_call(self, token: bool, result: Any, error: BaseException | None) -> None:
        if token:
            self._depth -= 1


class ModelTracer:
    """Within `with ModelTracer() as tracer:`, this thread's calls are recorded and none is unobserved.

    Other threads are not recorded and keep their unobserved list. Using a tracer again adds to it.
    """

    def __init__(self) -> None:
        self._is_root: dict[str, bool] = {}
        self._blocks: dict[int, list[ExitStack]] = {}

    def __enter__(self) -> Self:
        block = ExitStack()
        block.enter_context(using_unobserved(()))
        block.enter_context(observing(_Recorder(self._is_root)))
        self._blocks.setdefault(threading.get_ident(), []).append(block)
        return self

    def __exit__(self, *error: object) -> None:
        self._blocks[threading.get_ident()].pop().close()

    @property
    def traced_operators(self) -> list[str]:
        """The full name of every operator called, at any depth, sorted."""
        return sorted(self._is_root)

    @property
    def root_operators(self) -> list[str]:
        """Those called at least once outside any other operator."""
        return [name for name in self.traced_operators if self._is_root[name]]

    @property
    def phantom_operators(self) -> list[str]:
        """Those that PyTorch's default unobserved list would have hidden."""
        return [name for name in self.traced_operators if is_phantom(name)]

    def operator_list(self, source: str | None = None) -> SelectiveBuilder:
        """`source` becomes each operator's debug info."""
        return list_of_calls(self._is_root, source, MODEL_CAVEAT)


def is_phantom(name: str) -> bool:
    return strip_operator_overload_name(name) in DEFAULT_UNOBSERVED
