"""Recipes for histograms, segments, calculus and statistics."""

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe, replaced
from symshape.generation.arguments.training import packed
from symshape.tensor import DType


@recipe("histogram")
def histogram(d: CallDraft) -> Values:
    shape, count = d.shape(), d.size(1)
    bins = Operand([count + 1]) if "tensor" in d.schema.overload else count
    return {"self": shape, "bins": bins, "weight": shape, "range": d.choose.pick((None, [0.0, 2.0]))}


@recipe("histogramdd.*")
def histogram_of_points(d: CallDraft) -> Values:
    batch, counts = d.shape(1, 3), d.sizes(d.choose.integer(1, 3), 1, 4)
    argument = d.argument("bins")
    assert argument is not None
    bins = {"Tensor[]": [[count + 1] for count in counts], "int[]": counts, "int": counts[0]}[argument.type]
    limits = d.choose.pick((None, [0.0, 2.0] * len(counts)))
    return {"self": [*batch, len(counts)], "bins": bins, "weight": batch, "range": limits}


@recipe("segment_reduce(_backward)?")
def segments(d: CallDraft) -> Values:
    """Operands hold ones, so there are as many segments as elements."""
    shape = d.sizes(d.choose.integer(1, 3), 1)
    axis = d.choose.integer(0, len(shape) - 1)
    lengths = Operand(shape[: axis + 1], DType.int64)
    values = {"lengths": lengths, "indices": None, "offsets": None, "axis": axis, "initial": 1}
    return {"data": shape, "grad": shape, "output": shape, **values}


@recipe("(cumulative_)?trap(ezoid|z)")
def integral(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    return {"y": shape, "x": d.choose.pick((shape, [shape[dim]], replaced(shape, dim - 1, 1))), "dim": dim}


@recipe("gradient")
def gradient(d: CallDraft) -> Values:
    shape, overload = d.sizes(d.choose.integer(1, 4), 3, 5), d.schema.overload
    dims = d.dims(len(shape), 1)[: 1 if overload.endswith("int") else None]
    spacings = [[shape[each]] if overload.startswith("tensor") else 2.0 for each in dims]
    return {
        "self": shape,
        "dim": dims[0] if overload.endswith("int") else dims,
        "spacing": 2.0 if overload in ("scalarint", "scalararray") else spacings,
        "edge_order": d.choose.integer(1, 2),
    }


@recipe("cov|corrcoef")
def covariance(d: CallDraft) -> Values:
    count = d.size(1)
    fweights = Operand([count], DType.int64) if d.choose.one_in(2) else None
    return {"self": [*d.shape(0, 1), count], "fweights": fweights, "aweights": [count], "correction": 0}


@recipe("(lin|log)space")
def spaced(d: CallDraft) -> Values:
    ends = [d.argument(name) for name in ("start", "end")]
    return {each.name: [] for each in ends if each and each.type == "Tensor"}


@recipe("combinations")
def combinations(d: CallDraft) -> Values:
    return {"self": [d.size(high=5)]}


@recipe("masked_index(_put_accumulate)?")
def masked_index(d: CallDraft) -> Values:
    shape, chosen = d.sizes(d.choose.integer(1, 3), 1), d.shape(0, 2)
    count = d.choose.integer(1, len(shape))
    result = [*chosen, *shape[count:]]
    indices = [chosen, *(d.broadcastable(chosen) for _ in range(count - 1))]
    return {"self": shape, "indices": indices, "mask": d.broadcastable(result), "values": result}


@recipe("rrelu_with_noise")
def noisy(d: CallDraft) -> Values:
    shape = d.shape()
    return {"self": shape, "noise": packed(shape)}
