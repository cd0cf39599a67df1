"""Set PyTorch up for a recording, run the code, and put everything back."""

import gc
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from typing import Any

import attrs
import torch

from symshape.base import InputError, collector_paused, shorten
from symshape.devices import CPU, Device
from symshape.devices import device as parse_device
from symshape.ops import Tensor
from symshape.program import Program
from symshape.pytorch import private
from symshape.pytorch.recording import scripts
from symshape.pytorch.recording.cuda import Gpu
from symshape.pytorch.recording.distributed import MAX_RANKS, World
from symshape.pytorch.recording.failures import FailedOnSymbols, failure_of
from symshape.pytorch.recording.helpers import replace_helpers
from symshape.pytorch.recording.interception import for_real, intercepting, is_intercepting
from symshape.pytorch.recording.patches import Patches
from symshape.pytorch.recording.recorder import Recorder
from symshape.pytorch.recording.roles import EnoughSteps, Roles
from symshape.pytorch.recording.sizes import Obstacle
from symshape.pytorch.recording.values import Buffer, Value

# Short-lived cycles are still freed, but the growing program is not walked again and again.
_COLLECTOR_THRESHOLDS = (20_000, 1 << 30, 1 << 30)
_running: list[Recorder] = []


@attrs.frozen
class Options:
    sizes: Mapping[str, int]
    device: Device
    assumed: Mapping[str, Any]
    steps: int | None
    ranks: int | None
    fixed: Mapping[str, Obstacle] = attrs.Factory(dict)
    """The sizes that the code gets as plain numbers."""

    @classmethod
    def of(
        cls,
        sizes: Mapping[str, int] | None,
        device: str,
        assumed: Mapping[str, Any] | None,
        steps: int | None,
        ranks: int | None = None,
    ) -> "Options":
        for name, size in (sizes or {}).items():
            if type(size) is not int or size < 1:
                raise InputError(
                    "bad-symbol", f"the size {name} must be an integer of at least 1, got {size!r}"
                )
        if ranks is not None and (type(ranks) is not int or not 1 <= ranks <= MAX_RANKS):
            raise InputError(
                "bad-argument", f"ranks must be an integer from 1 to {MAX_RANKS:,}, got {ranks!r}"
            )
        target = parse_device(device).resolved()
        if target.type not in ("cpu", "cuda"):
            raise InputError("bad-device", f"a recording runs as on cpu or cuda, not {device}")
        return cls(dict(sizes or {}), target, dict(assumed or {}), steps, ranks)


def record_function(function: Callable[..., Any], options: Options) -> Program:
    return _record(partial(_call_with_sizes, function), options)


def record_file(path: str, name: str | None, arguments: Sequence[str], options: Options) -> Program:
    """Record a script, or one function of a file. What importing the file makes becomes its inputs."""

    def run(recorder: Recorder) -> Any:
        if name is None:
            kept.append(scripts.run_script(path))
            return None
        function = scripts.load_function(path, name)
        recorder.tensors.forget_history()
        recorder.writer.restart()
        return _call_with_sizes(function, recorder)

    kept: list[object] = []
    with scripts.as_python_would_run(path, arguments):
        return attrs.evolve(_record(run, options), source=path)


def _record(run: Callable[[Recorder], Any], options: Options) -> Program:
    """Code that fails on symbols but runs on numbers has them fixed: only one, if that is enough."""
    try:
        return _record_on_device(run, options)
    except FailedOnSymbols as failure:
        error, symbols, obstacle = failure.args
    program = _with_fixed(run, options, dict.fromkeys(symbols, obstacle))
    if program is None:
        raise error
    fewer = (_with_fixed(run, options, {name: obstacle}) for name in reversed(symbols) if len(symbols) > 1)
    return next(filter(None, fewer), program)


def _with_fixed(
    run: Callable[[Recorder], Any], options: Options, fixed: Mapping[str, Obstacle]
) -> Program | None:
    with suppress(Exception):
        return _record_on_device(run, attrs.evolve(options, fixed=fixed))
    return None


def _record_on_device(run: Callable[[Recorder], Any], options: Options) -> Program:
    """Code that never asks for the GPU runs once more, with all its tensors there."""
    program = _record_once(run, options, CPU) or _record_once(run, options, options.device)
    assert program is not None
    return program


def _record_once(run: Callable[[Recorder], Any], options: Options, host: Device) -> Program | None:
    sizes, device, assumed, steps, ranks, fixed = attrs.astuple(options, recurse=False)
    if _running:
        raise InputError("already-recording", "a recording is running, and a process can hold only one")
    with ExitStack() as undo:
        undo.enter_context(_young_objects_apart())
        recorder = Recorder(sizes, device, host, assumed, undo)
        recorder.sizes.fixed = fixed
        undo.callback(_disarm_survivors, recorder)
        undo.enter_context(_global_settings_kept())
        undo.enter_context(chdir("."))  # back to this folder, if the code leaves it
        patches = Patches(recorder, Roles(recorder, steps, undo), undo)
        patches.apply()
        replace_helpers(recorder, patches)
        if device != CPU:
            Gpu(recorder, patches, undo)
        world = World(recorder, patches, ranks, undo) if torch.distributed.is_available() else None
        try:
            with intercepting(recorder.above, recorder.below), recorder.sizes.env:
                _running.append(recorder)
                undo.callback(_running.pop)
                results = _results(recorder, run)
        except Exception as error:
            raise failure_of(error, recorder) from None
        for name in sorted(sizes.keys() - recorder.sizes.declared.keys()):
            raise InputError("unknown-symbol", f"the code never marks a size {name} with `symbolic`")
        for place in sorted(recorder.reads.unused):
            raise InputError("bad-argument", f"no value was read at {shorten(place)}, so none can be assumed")
        if not recorder.writer.calls:
            raise InputError("nothing-recorded", "the code made no operator call")
        if host != CPU:
            recorder.writer.assume(f"the code names no device, so all its tensors are on {host}")
        is_placed = host == device or any(each.type == device.type for each in recorder.tensors.devices)
        with collector_paused():
            return (
                recorder.writer.program(results, world.attributes() if world else {}) if is_placed else None
            )


def _results(recorder: Recorder, run: Callable[[Recorder], Any]) -> list[Value]:
    result = None
    with suppress(EnoughSteps), scripts.until_exit():
        result = run(recorder)
    recorder.sizes.write_guards()
    recorder.writer.free(recorder.tensors.died)
    tensors = [each for each in private.tree_leaves(result) if isinstance(each, torch.Tensor)]
    return [value for tensor in tensors for value in recorder.values_in(tensor)]


def _call_with_sizes(function: Callable[..., Any], recorder: Recorder) -> Any:
    scripts.require_sizes(function, recorder.sizes.hints)
    recorder.origins.keep_lengths_symbolic(getattr(inspect.unwrap(function), "__globals__", {}))
    symbols = {name: recorder.sizes.symbol(name, hint) for name, hint in recorder.sizes.hints.items()}
    return function(**{name: recorder.export(symbol) for name, symbol in symbols.items()})


def symbolic(value: Any, names: tuple[str | None, ...]) -> Any:
    if not _running or not is_intercepting():
        return value
    recorder = _running[-1]
    recorder.begin_statement()
    if not isinstance(value, torch.Tensor):
        return recorder.export(recorder.sizes.symbol(str(names[0]), int(value)))
    old = recorder.tensors.find(value)
    sizes = [*old.tensor.shape]
    for dim, name in enumerate(names):
        if name is not None:
            size = sizes[dim]
            sizes[dim] = recorder.sizes.symbol(name, size if isinstance(size, int) else size.hint or 1)
    # Cut or repeat the data to the hints, so that indices stay valid if the code computes with them.
    contents = recorder.sizes.data.resized(old, sizes)
    new = Value(
        Tensor(sizes, dtype=old.tensor.dtype, device=old.buffer.device), Buffer(contents, old.buffer.device)
    )
    if value.grad_fn is not None:
        raise InputError("bad-argument", "mark a tensor's dims before it takes part in autograd")
    recorder.tensors.replace(value, new)
    recorder.writer.free(recorder.tensors.died)
    recorder.writer.allocate([new.buffer], "a tensor with symbolic dims")
    return value


@contextmanager
def _young_objects_apart() -> Iterator[None]:
    """Spares the collector PyTorch's own million objects, and lets us search only those made since."""
    was_frozen = gc.get_freeze_count()
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(*_COLLECTOR_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        if not was_frozen:
            gc.unfreeze()


def _disarm_survivors(recorder: Recorder) -> None:
    """A tensor that outlives the recording becomes a meta tensor, since a kernel would crash on it."""
    tensors = recorder.tensors
    if any(not buffer.is_outside or buffer.handles > 1 for buffer in tensors.live_buffers()):
        with for_real():
            for each in gc.get_objects():
                if issubclass(type(each), torch.Tensor) and tensors.has_no_data(each):
                    sizes = [size if type(size) is int else size.node.hint or 0 for size in each.size()]
                    twin = torch.empty(sizes, dtype=each.dtype, device="meta")
                    with suppress(RuntimeError):  # C++ still refers to it
                        private.swap_tensor_impl(each, twin.requires_grad_(each.requires_grad))


@contextmanager
def _global_settings_kept() -> Iterator[None]:
    dtype, grad, random = torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_rng_state()
    default_device = getattr(private.device_context, "device_context", None)
    try:
        yield
    finally:
        torch.set_default_dtype(dtype)
        torch.set_grad_enabled(grad)
        torch.set_rng_state(random)
        if getattr(private.device_context, "device_context", None) is not default_device:
            torch.set_default_device(default_device and default_device.device)
