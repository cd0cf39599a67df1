"""Recipes for operators that take indices or masks."""

import math

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe, replaced
from symshape.tensor import DType


def _count_into(d: CallDraft, size: int) -> int:
    """How many indices to use. There is no valid index into an empty dim."""
    return d.size() if size else 0


@recipe("gather|scatter|scatter_add|scatter_reduce")
def gather_or_scatter(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim(0)
    index = [d.choose.integer(0, size) if d.choose.one_in(4) else size for size in shape]
    index = replaced(index, dim, _count_into(d, shape[dim])) if shape else []
    values = {"self": shape, "dim": dim, "index": index, "src": [size + d.choose.one_in(4) for size in index]}
    return values | ({"reduce": d.choose.pick(("add", "multiply"))} if d.stem == "scatter" else {})


@recipe("take_along_dim")
def take_along_dim(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    indices = replaced(shape, dim, _count_into(d, shape[dim]))
    return {"self": shape, "dim": None if d.choose.one_in(4) else dim, "indices": indices}


@recipe("index_(select|add|copy|fill|reduce)")
def along_one_dim(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim(0)
    count = _count_into(d, shape[dim]) if shape else 1
    index = [] if count == 1 and d.choose.one_in(2) else [count]
    values = {"index": index, "source": replaced(shape, dim, count), "value": Operand([])}
    return {"self": shape, "dim": dim, "reduce": d.choose.pick(("prod", "mean", "amax")), **values}


@recipe("index|index_put|index_put_impl")
def advanced_indexing(d: CallDraft) -> Values:
    shape = d.shape(1)
    used = sorted(d.choose.subset(range(len(shape)), at_least=1))
    common = d.shape(0, 2) if all(shape[dim] for dim in used) else [0]
    indices: list[Operand | None] = [None] * (used[-1] + 1)
    for dim in used:
        indices[dim] = Operand(common if dim == used[0] else d.broadcastable(common))
    rest = [size for dim, size in enumerate(shape) if dim not in used]
    position = used[0] if used[-1] - used[0] < len(used) else 0
    result = [*rest[:position], *common, *rest[position:]]
    if d.choose.one_in(6):
        mask = Operand(shape[used[0] : used[0] + d.choose.integer(1, 2)], DType.bool)
        indices, result = [*indices[: used[0]], mask], []
    return {"self": shape, "indices": indices, "values": d.broadcastable(result)}


@recipe("take|put")
def take(d: CallDraft) -> Values:
    shape = d.shape()
    index = d.shape(0, 3) if math.prod(shape) else [0]
    return {"self": shape, "index": index, "source": index}


@recipe("masked_scatter")
def masked_scatter(d: CallDraft) -> Values:
    shape = d.shape(0, 4)
    return {"self": shape, "source": [math.prod(shape) + d.size()]}


@recipe("embedding(_dense_backward|_backward|_renorm)?")
def embedding(d: CallDraft) -> Values:
    rows, width, indices = d.size(1), d.size(), d.shape(0, 3)
    gradient = [*indices, width]
    values = {"grad_output": gradient, "grad": gradient, "num_weights": rows}
    return {"weight": [rows, width], "indices": indices, **values}


@recipe("embedding_bag|embedding_bag_forward_only")
def embedding_bag(d: CallDraft) -> Values:
    count, mode = d.size(), d.choose.integer(0, 2)
    # The private kernels read offsets as if packed, and so past the storage of any that are not.
    strides = [1] if d.schema.base_name.startswith("aten::_") else None
    indices, offsets = Operand([count], DType.int64), Operand([d.size(1)], DType.int64, strides)
    values = {"mode": mode, "per_sample_weights": [count] if mode == 0 else None}
    return {"weight": [d.size(1), d.size()], "indices": indices, "offsets": offsets, **values}


@recipe("searchsorted|bucketize")
def search(d: CallDraft) -> Values:
    batch = d.shape(0, 2)
    sequence = [*batch, d.size()] if d.schema.overload.startswith("Tensor") else [d.size()]
    values = {"sorted_sequence": sequence, "sorter": sequence, "boundaries": [d.size()]}
    return {"self": [*batch, d.size()], **values}


@recipe("(nan)?quantile")
def quantile(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    q = d.choose.pick((0.0, 0.5, 1.0)) if "scalar" in d.schema.overload else d.shape(0, 1)
    return {"self": shape, "q": q, "dim": None if d.choose.one_in(3) else dim}


@recipe("repeat_interleave")
def repeat_interleave(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    repeats = d.size() if d.schema.overload == "self_int" else [shape[dim]]
    return {"self": shape, "dim": dim, "repeats": repeats, "output_size": None}


@recipe("multinomial")
def multinomial(d: CallDraft) -> Values:
    classes = d.size(1)
    return {"self": [*d.shape(0, 1), classes], "num_samples": d.choose.integer(1, classes)}


@recipe("one_hot")
def one_hot(d: CallDraft) -> Values:
    return {"num_classes": d.choose.pick((2, 5, -1))}


@recipe("bincount")
def bincount(d: CallDraft) -> Values:
    size = d.size()
    return {"self": [size], "weights": Operand([size], DType.float32) if d.choose.one_in(2) else None}
