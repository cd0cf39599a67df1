"""One rank of many, in one process. Every group that the code makes is PyTorch's fake one."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d
from torch.distributed.device_mesh import DeviceMesh

from symshape.base import InputError
from symshape.devices import CPU
from symshape.pytorch import private
from symshape.pytorch.recording.cuda import named
from symshape.pytorch.recording.dtensors import DTensors, unrecorded
from symshape.pytorch.recording.patches import Method, Patches
from symshape.pytorch.recording.recorder import Recorder
from symshape.pytorch.recording.reducer import replace_reducer
from symshape.pytorch.tensors import export_value

MAX_RANKS = 1 << 17
TORCHRUN_SETS = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")

_OF_OBJECTS = ("all_gather_object", "gather_object", "broadcast_object_list", "scatter_object_list")


def needs_ranks() -> InputError:
    return InputError("needs-ranks", "the code is one rank of many; say how many with --ranks N, or ranks=N")


class World:
    def __init__(self, recorder: Recorder, patches: Patches, ranks: int | None, undo: ExitStack) -> None:
        self._recorder = recorder
        self._ranks = ranks
        self._prepare_sharding = cache(partial(unrecorded, _prepare_sharding, recorder, patches, undo))
        self._place: dict[str, int] = {}
        self._groups: dict[str, tuple[int, ...]] = {}
        self._earlier = dict(private.world.pg_names)
        if dist.is_initialized() and ranks not in (None, dist.get_world_size()):
            raise _other_size(dist.get_world_size(), ranks)
        for group in self._earlier:
            self._note(group, dist.get_process_group_ranks(group), is_default=group is dist.group.WORLD)
        undo.enter_context(mock.patch.dict(os.environ, _as_torchrun_sets(ranks) if ranks else {}))
        for owner in (torch.cuda, torch.accelerator) if ranks and recorder.device != CPU else ():
            undo.enter_context(mock.patch.object(owner, "device_count", lambda: ranks))
        undo.callback(self._clean_up, private.world.group_count, sys.excepthook)
        replacements: list[tuple[Any, str, Method]] = [
            (c10d, "rendezvous", self._rendezvous),
            (c10d, "_get_default_timeout", lambda *_: c10d.default_pg_timeout),
            (c10d, "_new_process_group_helper", self._new_group),
            (c10d, "_get_default_group", self._default_group),
            (torch.nn.parallel.distributed, "_get_default_group", self._default_group),
            (dist, "destroy_process_group", self._destroy),
            (import_module("torch.multiprocessing.spawn"), "start_processes", self._start_first),
            (torch.multiprocessing, "start_processes", self._start_first),
            (dist, "TCPStore", lambda *_, **__: private.FakeStore()),
            (dist, "monitored_barrier", lambda _, group=None, *__, **___: dist.barrier(group)),
            *((dist, name, self._exchange_objects) for name in _OF_OBJECTS),
        ]
        for owner, name, replacement in replacements:
            # On every thread, and whether or not calls are being recorded.
            undo.enter_context(mock.patch.object(owner, name, partial(replacement, getattr(owner, name))))
        patches.replace(DeviceMesh, "__init__", self._make_mesh)
        replace_reducer(recorder, patches, undo)

    def attributes(self) -> dict[str, Any]:
        """Those of the program's function, which say where this rank stands."""
        if self._ranks and not self._place:
            self._recorder.writer.assume(
                "one process does all the work, since the code made no process group"
            )
        return {**self._place, "groups": self._groups} if self._place else {}

    def _note(self, group: Any, members: Any, *, is_default: bool) -> None:
        self._prepare_sharding()  # only now, since its imports take seconds
        self._groups[group.group_name] = tuple(members or range(group.size()))
        if is_default:
            self._place = {"rank": group.rank(), "world_size": group.size()}

    def _rendezvous(
        self, original: Method, url: str, rank: int = -1, world_size: int = -1, **options: Any
    ) -> Iterator[tuple[Any, int, int]]:
        if world_size < 0 and "WORLD_SIZE" not in os.environ:
            raise needs_ranks()
        rank = rank if rank >= 0 else int(os.environ.get("RANK", "0"))
        yield dist.HashStore(), rank, world_size if world_size >= 0 else int(os.environ["WORLD_SIZE"])

    def _new_group(
        self, original: Method, size: int, rank: int, members: Any, backend: str, *args: Any, **options: Any
    ) -> Any:
        if not members and not 0 <= rank < size <= MAX_RANKS:
            problem = f"there is no rank {rank} in a world of {size}, which may have {MAX_RANKS:,} at most"
            raise InputError("bad-argument", problem)
        if not members and self._ranks not in (None, size):
            raise _other_size(size, self._ranks)
        private.FakeStore  # noqa: B018  (importing it registers the backend)
        options |= {"backend_options": None, "device_id": None}
        group, store = original(size, rank, members, dist.Backend("fake"), *args, **options)
        if store is not None:
            self._note(group, members, is_default=not members)
        return group, store

    def _default_group(self, original: Method) -> Any:
        """A function may count on its caller to have made the group."""
        if not dist.is_initialized() and self._ranks and not self._place:
            dist.init_process_group()
        return original()

    def _make_mesh(self, original: Method, *args: Any, **kwargs: Any) -> Any:
        """A mesh keeps real ranks, so that it can outlive the recording."""

        def real(each: Any) -> Any:
            if isinstance(each, torch.Tensor) and self._recorder.tensors.has_no_data(each):
                return self._recorder.reads.whole(self._recorder.tensors.find(each))
            return each

        return unrecorded(original, *map(real, args), **{name: real(each) for name, each in kwargs.items()})

    def _exchange_objects(self, original: Method, *args: Any, **kwargs: Any) -> None:
        """PyTorch would pickle them into tensors, and read back what the others sent."""
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        if "obj" in given:
            gathered = given.get("object_list") or given.get("object_gather_list") or []
            gathered[:] = [given["obj"]] * len(gathered)
        elif scattered := given.get("scatter_object_input_list"):
            given["scatter_object_output_list"][0] = scattered[dist.get_rank(given.get("group"))]
        self._recorder.assume(f"{original.__name__} found this rank's objects on all, and sent nothing")

    def _destroy(self, original: Method, group: Any = None) -> None:
        if (group or dist.group.WORLD) not in self._earlier:
            original(group)

    def _start_first(
        self, original: Method, fn: Callable[..., Any], args: Any = (), *rest: Any, **options: Any
    ) -> None:
        """Of the processes that the code would spawn, the first runs here."""
        fn(0, *args)

    def _clean_up(self, group_count: int, excepthook: Any) -> None:
        made = [group for group in private.world.pg_names if group not in self._earlier]
        for group in [None] if dist.group.WORLD in made else made:
            dist.destroy_process_group(group)
        private.world.group_count, sys.excepthook = group_count, excepthook


def _prepare_sharding(recorder: Recorder, patches: Patches, undo: ExitStack) -> None:
    DTensors(recorder, patches, undo)
    if recorder.device != CPU:  # the first FSDP names its GPU by a bare index
        patches.replace(private.fsdp_setup, "_get_compute_device", lambda *_: export_value(recorder.device))
        patches.replace(dist.fsdp.FullyShardedDataParallel, "__init__", _with_named_device)


def _with_named_device(original: Method, *args: Any, device_id: Any = None, **kwargs: Any) -> None:
    original(*args, device_id=named(device_id), **kwargs)


def _other_size(size: int, ranks: int | None) -> InputError:
    return InputError("bad-argument", f"the code has a world of {size} ranks, but {ranks} were asked for")


def _as_torchrun_sets(ranks: int) -> dict[str, str]:
    """Whichever rank it is, it has the first GPU, since a recording has only one."""
    rank = os.environ.get("RANK", "0")
    if not rank.isdecimal() or int(rank) >= ranks:
        raise InputError("bad-argument", f"RANK is {rank!r}, but the ranks are 0 to {ranks - 1}")
    return dict(zip(TORCHRUN_SETS, (rank, str(ranks), "0", str(ranks), "localhost", "0"), strict=True))
