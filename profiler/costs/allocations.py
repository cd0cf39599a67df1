"""Tell a trace's allocations apart. An id is an address, which returns after an unrecorded free."""

from collections.abc import Hashable

import attrs

from profiler.costs.workload import Buffer, CostedCall, Geometry, Label
from profiler.replay.values import python_number
from profiler.trace import TensorValue
from symshape.dims import known


@attrs.define(eq=False)
class _LiveBuffer:
    """The buffer that has an address now."""

    buffer: Buffer
    last_seen: int = 0
    dtypes: set[str] = attrs.Factory(set)
    tensor_ids: set[int] = attrs.Factory(set)
    """Of the tensors on it that may still exist."""
    regrown_in: Label | None = None


class Allocations:
    def __init__(self, *, sees_every_holder: bool) -> None:
        """Without `sees_every_holder`, autograd may keep a storage whose tensors have all gone."""
        self.inputs: list[Buffer] = []
        self.saved: list[tuple[Buffer, CostedCall]] = []
        """Saved tensors that first appear as arguments in the backward pass, each with that call."""
        self._sees_every_holder = sees_every_holder
        self._by_address: dict[Hashable, _LiveBuffer] = {}
        self._by_tensor_id: dict[int, _LiveBuffer] = {}
        self._clock = 0
        self._top_level_began = 0
        self._calls_returned = -1

    def begin_call(self, is_top_level: bool) -> int:
        self._clock += 1
        if is_top_level:
            self._top_level_began = self._clock
            self._calls_returned += 1
        return self._clock

    def of_argument(
        self, record: TensorValue, geometry: Geometry, call: CostedCall, is_top_level: bool, is_out: bool
    ) -> Buffer | None:
        """None for a Python number, which PyTorch passes as a tensor that no call made."""
        live = self._by_address.get(_address(record))
        if is_top_level and call.label.regrows_storages and not _is_known_in(call.label, live, record):
            return self._allocate(record, geometry, regrown_in=call.label)
        if live and self._is_still_there(live, record, geometry, is_top_level):
            return self._note(live, record, geometry)
        if python_number(record) is not None:
            self._release(record.id)
            return None
        buffer = self._allocate(record, geometry)
        # Inside a call, it is a result that the kernel allocated without a node. Compiled code does so too.
        is_new = not is_top_level or (is_out and call.label.is_compiled)
        if not is_new and (live is None or _has_no_address(record)):
            buffer.is_held_from_start = True
            buffer.is_held_to_end = call.label.stores_a_gradient or not call.label.is_backward_function
            if buffer.is_held_to_end:
                self.inputs.append(buffer)
            else:
                self.saved.append((buffer, call))
        return buffer

    def _is_still_there(
        self, live: _LiveBuffer, record: TensorValue, geometry: Geometry, is_top_level: bool
    ) -> bool:
        if live.buffer.is_held_from_start and not _could_be_number(record, live):
            return is_top_level or live.last_seen >= self._top_level_began or _fits(live, geometry)
        if not is_top_level:
            return live.last_seen >= self._top_level_began and not _could_be_number(record, live)
        return _fits(live, geometry)

    def of_result(self, record: TensorValue, geometry: Geometry, call: CostedCall, began: int) -> Buffer:
        """A result is new unless its address was among the arguments, or came up inside the call."""
        address = _address(record)
        live = self._by_address.get(address)
        if live and live.last_seen >= began:
            if call.name in ("resize_", "resize_as_") or (call.schema and call.schema.outs):
                live.buffer.grow_to(geometry.extent)
            return self._note(live, record, geometry)
        if _has_no_address(record) and _returns_a_view(call) and not known(geometry.extent == 0):
            live = self._by_address[address] = _LiveBuffer(call.inputs[0].buffer)
            return self._note(live, record, geometry)
        return self._allocate(record, geometry)

    def _allocate(self, record: TensorValue, geometry: Geometry, regrown_in: Label | None = None) -> Buffer:
        address = _address(record)
        if (earlier := self._by_address.get(address)) and not _has_no_address(record):
            earlier.buffer.is_held_to_end = False
            earlier.buffer.prove_freed(self._calls_returned)
        live = self._by_address[address] = _LiveBuffer(
            Buffer(geometry, geometry.extent), regrown_in=regrown_in
        )
        return self._note(live, record, geometry)

    def _note(self, live: _LiveBuffer, record: TensorValue, geometry: Geometry) -> Buffer:
        if self._by_tensor_id.get(record.id) is not live:
            self._release(record.id)
            self._by_tensor_id[record.id] = live
            live.tensor_ids.add(record.id)
        live.last_seen, live.buffer.freed_by = self._clock, None
        live.dtypes.add(geometry.dtype)
        # No storage size is recorded, so an input is as large as its views show it to be.
        is_telling = geometry.strides is not None or live.last_seen == self._top_level_began
        if live.buffer.is_held_from_start and is_telling:
            live.buffer.grow_to(geometry.extent)
        return live.buffer

    def _release(self, tensor_id: int) -> None:
        """Another tensor has its address. An input may have holders that the trace never shows."""
        if live := self._by_tensor_id.pop(tensor_id, None):
            live.tensor_ids.discard(tensor_id)
            if self._sees_every_holder and not live.tensor_ids and not live.buffer.is_held_from_start:
                live.buffer.prove_freed(self._calls_returned)


def _is_known_in(label: Label, live: _LiveBuffer | None, record: TensorValue) -> bool:
    """Whether it is what a collective gathered, or a storage that was grown under this very label."""
    if live is None:
        return False
    return live.regrown_in is label if live.regrown_in else record.id in live.tensor_ids


def _fits(live: _LiveBuffer, geometry: Geometry) -> bool:
    # Without strides, an expanded view looks larger than its storage.
    is_larger = geometry.strides is not None and known(geometry.extent > live.buffer.nbytes)
    return geometry.dtype in live.dtypes and not is_larger


def _has_no_address(record: TensorValue) -> bool:
    return not record.has_storage or record.numel == 0


def _address(record: TensorValue) -> Hashable:
    return record.id if _has_no_address(record) else (record.device, record.storage_id)


def _could_be_number(record: TensorValue, live: _LiveBuffer) -> bool:
    return record.shape == () and record.dtype not in live.dtypes


def _returns_a_view(call: CostedCall) -> bool:
    may_alias = call.schema is not None and any(each.may_alias for each in call.schema.returns)
    return bool(call.inputs) and may_alias
