"""The bytes that a call reads and writes, and those that it sends from one device to another."""

from collections.abc import Iterator

from profiler.costs.workload import Call, View, views_in
from symshape.dims import Int

# Neither read nor write an element, though their schemas or their results suggest so.
_METADATA_ONLY = frozenset(
    {
        *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"),
        *("resize_", "resize_as_", "set_", "detach_", "requires_grad_", "record_stream", "rename_"),
        *("as_strided_", "squeeze_", "unsqueeze_", "t_", "transpose_", "swapdims_", "swapaxes_"),
    }
)
# These take only the metadata of their first argument, or overwrite it.
_IGNORE_FIRST = frozenset(
    {
        *("zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "randint_like"),
        *("new_zeros", "new_ones", "new_full", "copy", "copy_", "fill", "fill_", "zero_"),
        *("bernoulli_", "uniform_", "normal_", "random_", "exponential_", "_foreach_zero_", "_foreach_copy_"),
    }
)
_GATHERS = frozenset(
    {"embedding", "index", "_unsafe_index", "index_select", "gather", "take", "take_along_dim"}
)
_BAGS = frozenset({"embedding_bag", "_embedding_bag", "_embedding_bag_forward_only"})
_SCATTERS = frozenset({"index_add_", "index_copy_", "scatter_add_", "scatter_reduce_"})
_READ_FOR_A_NUMBER = frozenset({"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"})


def moves_nothing(call: Call) -> bool:
    """Whether it makes a view, allocates, or answers a question about metadata."""
    if call.name in _METADATA_ONLY:
        return True
    if call.name in _READ_FOR_A_NUMBER or not call.overload.startswith("aten::") or _written(call):
        return False
    return not _new_results(call)


def bytes_moved(call: Call) -> Int:
    """Each operand is read once, and each result is written once."""
    if moves_nothing(call):
        return 0
    if call.name in _SCATTERS:
        return _total(call.inputs[1:]) + 2 * _total(call.inputs[-1:])
    return _bytes_read(call) + _total([*_written(call), *_new_results(call)])


def _bytes_read(call: Call) -> Int:
    if call.name in _GATHERS:
        return call.result.distinct_bytes + _total(call.inputs[1:])
    if call.name in _BAGS:
        table = call.tensor(0)
        row = sum(table.shape[-1:]) * table.itemsize
        return call.tensor(1).numel * row + _total(call.inputs[1:])
    if call.name in ("to", "type_as"):
        return _total(call.inputs[:1])
    skipped = {
        index for index, each in enumerate(call.schema.arguments if call.schema else ()) if each.is_out
    }
    if call.name in _IGNORE_FIRST:
        skipped.add(0)
    return _total(list(views_in(each for index, each in enumerate(call.arguments) if index not in skipped)))


def _written(call: Call) -> list[View]:
    declared = call.schema.arguments if call.schema else ()
    written = list(views_in(value for each, value in zip(declared, call.arguments) if each.is_written))
    # An `out` tensor may have been resized.
    return call.outputs if written and call.outputs and call.schema and call.schema.outs else written


def _new_results(call: Call) -> list[View]:
    given = {view.buffer for view in (*call.inputs, *_written(call))}
    return [view for view in call.outputs if view.buffer not in given]


def _total(views: list[View]) -> Int:
    return sum(view.geometry.distinct_bytes for view in dict.fromkeys(views))


def transfers_of(call: Call) -> Iterator[tuple[tuple[str, str], Int]]:
    """The source and destination device of each copy between two, and its bytes."""
    if call.name == "copy_" and len(call.inputs) == 2:
        destination, source = (view.geometry for view in call.inputs)
    elif call.name in ("to", "_to_copy") and call.inputs and call.outputs:
        source, destination = call.inputs[0].geometry, call.result
    else:
        for child in call.children:
            yield from transfers_of(child)
        return
    if source.device != destination.device and not {"", "meta"} & {source.device, destination.device}:
        yield (source.device, destination.device), destination.numel * destination.itemsize
