"""Tell a trace's allocations apart. A storage id is an address, which returns after an unrecorded free."""

from collections.abc import Hashable

import attrs

from profiler.costs.workload import Buffer, CostedCall, Geometry
from profiler.replay.values import python_number
from profiler.trace import TensorValue, Trace, tensors_in
from symshape.dims import known

_ALWAYS_ALLOCATE = frozenset(
    f"aten::{name}" for name in ("add", "mul", "mm", "addmm", "bmm", "convolution", "relu", "clone", "cat")
)
_CALLS_SAMPLED = 50


@attrs.define(eq=False)
class _LiveBuffer:
    """The buffer that has an address now."""

    buffer: Buffer
    last_seen: int = 0
    dtypes: set[str] = attrs.Factory(set)


class Allocations:
    def __init__(self, trace: Trace) -> None:
        self.inputs: list[Buffer] = []
        self.saved: list[tuple[Buffer, CostedCall]] = []
        """What the backward pass is first to show, and where. It goes once it is used."""
        self._null_addresses = _null_addresses(trace)
        self.are_fake = bool(self._null_addresses)
        self._tenants: dict[Hashable, _LiveBuffer] = {}
        self._clock = 0
        self._top_level_began = 0

    def begin_call(self, is_top_level: bool) -> int:
        self._clock += 1
        if is_top_level:
            self._top_level_began = self._clock
        return self._clock

    def of_argument(
        self, record: TensorValue, geometry: Geometry, call: CostedCall, is_top_level: bool
    ) -> Buffer | None:
        """None for a Python number, which PyTorch passes as a tensor that no call made."""
        tenant = self._tenants.get(self._address(record))
        if tenant and self._is_still_there(tenant, record, geometry, is_top_level):
            return self._note(tenant, geometry)
        if python_number(record) is not None:
            return None
        buffer = self._allocate(record, geometry)
        # Inside a call, it is a result that the kernel allocated without a node.
        if is_top_level and (tenant is None or self._has_no_address(record)):
            buffer.is_held_from_start = True
            buffer.is_held_to_end = call.label.stores_a_gradient or not call.label.is_backward_function
            if buffer.is_held_to_end:
                self.inputs.append(buffer)
            else:
                self.saved.append((buffer, call))
        return buffer

    def _is_still_there(
        self, tenant: _LiveBuffer, record: TensorValue, geometry: Geometry, is_top_level: bool
    ) -> bool:
        if tenant.buffer.is_held_from_start and not _could_be_number(record, tenant):
            return is_top_level or tenant.last_seen >= self._top_level_began or self._fits(tenant, geometry)
        if not is_top_level:
            return tenant.last_seen >= self._top_level_began and not _could_be_number(record, tenant)
        return self._fits(tenant, geometry)

    @staticmethod
    def _fits(tenant: _LiveBuffer, geometry: Geometry) -> bool:
        # Without strides, an expanded view looks larger than its storage.
        is_larger = geometry.strides is not None and known(geometry.extent > tenant.buffer.nbytes)
        return geometry.dtype in tenant.dtypes and not is_larger

    def of_result(self, record: TensorValue, geometry: Geometry, call: CostedCall, began: int) -> Buffer:
        """A result is new unless its address was among the arguments, or came up inside the call."""
        address = self._address(record)
        tenant = self._tenants.get(address)
        if tenant and tenant.last_seen >= began:
            if call.name in ("resize_", "resize_as_") or (call.schema and call.schema.outs):
                tenant.buffer.grow_to(geometry.extent)
            return self._note(tenant, geometry)
        if self._has_no_address(record) and _returns_a_view(call) and not known(geometry.extent == 0):
            tenant = self._tenants[address] = _LiveBuffer(call.inputs[0].buffer)
            return self._note(tenant, geometry)
        return self._allocate(record, geometry)

    def _allocate(self, record: TensorValue, geometry: Geometry) -> Buffer:
        address = self._address(record)
        if (earlier := self._tenants.get(address)) and not self._has_no_address(record):
            earlier.buffer.is_held_to_end = False
        tenant = self._tenants[address] = _LiveBuffer(Buffer(geometry, geometry.extent))
        return self._note(tenant, geometry)

    def _note(self, tenant: _LiveBuffer, geometry: Geometry) -> Buffer:
        tenant.last_seen = self._clock
        tenant.dtypes.add(geometry.dtype)
        # No storage size is recorded, so an input is as large as its views show it to be.
        is_telling = geometry.strides is not None or tenant.last_seen == self._top_level_began
        if tenant.buffer.is_held_from_start and is_telling:
            tenant.buffer.grow_to(geometry.extent)
        return tenant.buffer

    def _has_no_address(self, record: TensorValue) -> bool:
        is_null = record.storage_id in self._null_addresses
        return is_null or record.device in ("", "meta") or record.numel == 0

    def _address(self, record: TensorValue) -> Hashable:
        return record.id if self._has_no_address(record) else (record.device, record.storage_id)


def _could_be_number(record: TensorValue, tenant: _LiveBuffer) -> bool:
    return record.shape == () and record.dtype not in tenant.dtypes


def _returns_a_view(call: CostedCall) -> bool:
    may_alias = call.schema is not None and any(each.may_alias for each in call.schema.returns)
    return bool(call.inputs) and (may_alias or call.name == "_unsafe_view")


def _null_addresses(trace: Trace) -> set[int]:
    """Fake tensors all have one storage id. It shows where a new result has the id of an operand."""
    nodes = [node for node in trace.nodes if node.name in _ALWAYS_ALLOCATE and "!" not in node.op_schema]
    found: set[int] = set()
    with trace.locating_errors():
        for node in nodes[:_CALLS_SAMPLED]:
            given = {each.storage_id for each in tensors_in(node.arguments())}
            found |= given & {each.storage_id for each in tensors_in(node.results())}
    return found
