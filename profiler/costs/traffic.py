"""The bytes that a call reads and writes, and those that it sends from one device to another."""

from collections.abc import Iterator

from profiler.costs.workload import CostedCall, View, views_in
from symshape.dims import Int
from symshape.ops import Tag


def moves_nothing(call: CostedCall) -> bool:
    """Whether it makes a view, allocates, or answers a question about metadata."""
    if call.has(Tag.METADATA_ONLY):
        return True
    if call.has(Tag.READS_VALUES) or not call.overload.startswith("aten::") or written_by(call):
        return False
    return not _new_results(call)


def bytes_moved(call: CostedCall) -> Int:
    """Each operand is read once, and each result is written once."""
    if moves_nothing(call):
        return 0
    if call.has(Tag.SCATTER) and call.name.endswith("_"):
        # Only the elements that the source meets are read and written.
        return _total(call.inputs[1:]) + 2 * _total(call.inputs[-1:])
    return _bytes_read(call) + _total([*written_by(call), *_new_results(call)])


def _bytes_read(call: CostedCall) -> Int:
    if call.has(Tag.GATHER):
        return call.result.distinct_bytes + _total(call.inputs[1:])
    if call.has(Tag.BAG):
        table = call.tensor(0)
        row = sum(table.shape[-1:]) * table.itemsize
        return call.tensor(1).numel * row + _total(call.inputs[1:])
    if call.has(Tag.CONVERTS):
        return _total(call.inputs[:1])
    skipped = {index for index, each in enumerate(call.declared) if each.is_out}
    if call.has(Tag.IGNORES_SELF):
        skipped.add(0)
    return _total(list(views_in(each for index, each in enumerate(call.arguments) if index not in skipped)))


def written_by(call: CostedCall) -> list[View]:
    written = list(views_in(value for each, value in zip(call.declared, call.arguments) if each.is_written))
    # An `out` tensor may have been resized.
    return call.outputs if written and call.outputs and call.schema and call.schema.outs else written


def _new_results(call: CostedCall) -> list[View]:
    given = {view.buffer for view in (*call.inputs, *written_by(call))}
    return [view for view in call.outputs if view.buffer not in given]


def _total(views: list[View]) -> Int:
    return sum(view.geometry.distinct_bytes for view in dict.fromkeys(views))


def transfers_of(call: CostedCall) -> Iterator[tuple[tuple[str, str], Int]]:
    """The source and destination device of each copy between two, and its bytes."""
    if call.name == "copy_" and len(call.inputs) == 2:
        destination, source = (view.geometry for view in call.inputs)
    elif call.has(Tag.CONVERTS) and call.inputs and call.outputs:
        source, destination = call.inputs[0].geometry, call.result
    else:
        for child in call.children:
            yield from transfers_of(child)
        return
    if source.device != destination.device and not {"", "meta"} & {source.device, destination.device}:
        yield (source.device, destination.device), destination.numel * destination.itemsize
