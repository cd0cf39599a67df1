"""Recipes for views, reshapes, joins, padding, reductions and factories."""

import math

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe, replaced
from symshape.generation.geometry import draw_strides, either_end
from symshape.ops import Tensor


def _regrouped(d: CallDraft, shape: list[int]) -> list[int]:
    """Another shape with as many elements: neighbours merged, sizes split, and 1s put in or left out."""
    result: list[int] = []
    for size in shape:
        change = d.choose.pick(("keep", "keep", "merge", "merge", "split"))
        if change == "merge" and (result or size == 1):
            result[-1:] = [result[-1] * size] if result else []
        elif change == "split":
            factor = d.choose.pick([k for k in range(1, max(size, 2) + 1) if size % k == 0])
            result += [factor, size // factor]
        else:
            result.append(size)
    return [*result, 1] if d.choose.one_in(8) else result


def _with_wildcard(d: CallDraft, sizes: list[int]) -> list[int]:
    return replaced(sizes, d.dim(len(sizes)), -1) if d.choose.one_in(3) else sizes


@recipe("view|reshape|view_as|reshape_as")
def reshape(d: CallDraft) -> Values:
    shape = d.shape()
    sizes = _regrouped(d, shape)
    asked = _with_wildcard(d, sizes)
    return {"self": shape, "size": asked, "shape": asked, "other": sizes}


@recipe("unflatten")
def unflatten(d: CallDraft) -> Values:
    (shape, dim), parts = d.shape_and_dim(), d.sizes(d.choose.integer(1, 3), high=3)
    return {"self": replaced(shape, dim, math.prod(parts)), "dim": dim, "sizes": _with_wildcard(d, parts)}


@recipe("unflatten_dense_tensors")
def unflatten_dense_tensors(d: CallDraft) -> Values:
    shapes = [d.shape(0, 2) for _ in range(d.choose.integer(1, 3))]
    return {"flat": [sum(map(math.prod, shapes))], "tensors": shapes}


@recipe("flatten")
def flatten(d: CallDraft) -> Values:
    shape = d.shape()
    start, end = (either_end(d.choose, dim, len(shape)) for dim in sorted(d.integers(2, 0, len(shape) - 1)))
    return {"self": shape, "start_dim": start, "end_dim": end}


@recipe("expand|expand_as|broadcast_to")
def expand(d: CallDraft) -> Values:
    target = d.shape()
    shape = d.broadcastable(target)
    new = len(target) - len(shape)
    size = [-1 if dim >= new and d.choose.one_in(5) else each for dim, each in enumerate(target)]
    return {"self": shape, "size": size, "other": target}


@recipe("sum_to_size")
def sum_to_size(d: CallDraft) -> Values:
    shape = d.shape()
    return {"self": shape, "size": d.broadcastable(shape)}


@recipe("broadcast_tensors")
def broadcast_tensors(d: CallDraft) -> Values:
    shape = d.shape()
    return {"tensors": [d.broadcastable(shape) for _ in range(d.choose.integer(1, 3))]}


@recipe("permute")
def permute(d: CallDraft) -> Values:
    shape = d.shape()
    return {"self": shape, "dims": d.dims(len(shape), len(shape)) if shape else []}


@recipe("movedim|moveaxis")
def movedim(d: CallDraft) -> Values:
    shape = d.shape(1)
    source = d.dims(len(shape), 1)
    if d.schema.overload == "int":
        return {"self": shape}
    return {"self": shape, "source": source, "destination": d.dims(len(shape), len(source))[: len(source)]}


@recipe("t")
def up_to_matrix(d: CallDraft) -> Values:
    return {"self": d.shape(0, 2)}


@recipe("trace|matrix_H|pdist|pdist_forward|fill_diagonal")
def matrix(d: CallDraft) -> Values:
    return {"self": d.shape(2, 2)}


@recipe("diag")
def vector_or_matrix(d: CallDraft) -> Values:
    return {"self": d.shape(1, 2)}


@recipe("tril|triu|mT|mH|adjoint|fliplr|(linalg_)?diagonal|diagonal_scatter|rot90")
def matrices(d: CallDraft) -> Values:
    shape, offset = d.shape(2), d.choose.pick((0, 1, -1, 2, -3))
    first, second = d.dims(len(shape), 2)[:2]
    length = min(shape[first] + min(offset, 0), shape[second] - max(offset, 0))
    rest = [size for dim, size in enumerate(shape) if dim not in (first % len(shape), second % len(shape))]
    dims = {"dim1": first, "dim2": second, "dims": [first, second]}
    return {"self": shape, "offset": offset, "src": [*rest, max(length, 0)], **dims}


@recipe("diag_embed")
def diag_embed(d: CallDraft) -> Values:
    shape = d.shape(1, 4)
    first, second = d.dims(len(shape) + 1, 2)[:2]
    return {"self": shape, "dim1": first, "dim2": second}


@recipe("unsqueeze")
def unsqueeze(d: CallDraft) -> Values:
    shape = d.shape()
    return {"self": shape, "dim": d.dim(len(shape) + 1)}


@recipe("as_strided|as_strided_scatter|reshape_alias")
def as_strided(d: CallDraft) -> Values:
    size, offset = d.shape(0, 3), d.choose.pick((None, 0, 2))
    stride = draw_strides(d.choose, size)
    needed = int(Tensor(size, stride, offset or 0).untyped_storage().nbytes() or 0) // 4
    base = [needed + d.size()] if d.choose.one_in(2) else [2, needed // 2 + 1]
    return {"self": base, "size": size, "stride": stride, "storage_offset": offset, "src": size}


@recipe("set")
def set_within(d: CallDraft) -> Values:
    size = d.shape(0, 3)
    stride = draw_strides(d.choose, size) if d.choose.one_in(2) else []
    source = Operand([d.size()], strides=[1]) if d.argument("size") else d.shape()
    return {"self": d.shape(), "source": source, "size": size, "stride": stride}


@recipe("(new_)?empty_strided|empty_permuted")
def empty_strided(d: CallDraft) -> Values:
    size = d.shape()
    order = d.choose.shuffled(range(len(size)))
    return {"size": size, "stride": draw_strides(d.choose, size), "physical_layout": order}


@recipe("view_as_complex")
def view_as_complex(d: CallDraft) -> Values:
    shape = d.shape(0, 3)
    strides = [2 * stride for stride in draw_strides(d.choose, shape)]
    return {"self": Operand([*shape, 2], strides=None if d.choose.one_in(3) else [*strides, 1])}


@recipe("select|select_scatter")
def select(d: CallDraft) -> Values:
    (shape, dim), size = d.shape_and_dim(), d.size(1)
    index = d.choose.integer(0, size - 1)
    values = {"dim": dim, "index": either_end(d.choose, index, size), "src": replaced(shape, dim)}
    return {"self": replaced(shape, dim, size), **values}


@recipe("slice|slice_scatter")
def slice_(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    size = shape[dim]
    start = d.choose.pick((None, 0, 1, 2, -1, -2, size, size + 2, -size - 1))
    end = d.choose.pick((None, size, 1, 2, 0, -1, size + 2, -size - 1, 2**63 - 1))
    step = d.choose.pick((1, 1, 2, 3))
    source = replaced(shape, dim, len(range(size)[start:end:step]))
    return {"self": shape, "dim": dim, "start": start, "end": end, "step": step, "src": source}


@recipe("narrow")
def narrow(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    start = d.choose.integer(0, shape[dim])
    length = d.choose.integer(0, shape[dim] - start)
    start = either_end(d.choose, start, shape[dim]) if start < shape[dim] else start
    return {"self": shape, "dim": dim, "start": start, "length": length}


@recipe("unfold")
def unfold(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim(0)
    size = d.choose.integer(0, shape[dim] if shape else 1)
    return {"self": shape, "dimension": dim, "dim": dim, "size": size, "step": d.choose.integer(1, 3)}


@recipe("split|split_with_sizes")
def split(d: CallDraft) -> Values:
    (shape, dim), parts = d.shape_and_dim(), d.sizes(d.choose.integer(1, 3), high=3)
    argument = d.argument("split_size")
    each = parts if argument and "[" in argument.type else d.size(1)
    return {"self": replaced(shape, dim, sum(parts)), "dim": dim, "split_sizes": parts, "split_size": each}


@recipe("[hvd]split")
def even_split(d: CallDraft) -> Values:
    sections = d.size(1, 3)
    return {"self": [size * sections for size in d.sizes(3, high=2)], "sections": sections}


@recipe("cat|chunk_cat|concat|concatenate|[hvd]stack|column_stack|row_stack")
def cat(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    dim = {"hstack": len(shape) > 1, "column_stack": 1, "vstack": 0, "row_stack": 0, "dstack": 2}.get(
        d.stem, dim
    )
    count = d.choose.integer(1, 3)
    parts = [replaced(shape, dim, d.size()) if dim < len(shape) else shape for _ in range(count)]
    return {"tensors": [*parts, [0]] if d.choose.one_in(10) else parts, "dim": dim}


@recipe("stack")
def stack(d: CallDraft) -> Values:
    shape = d.shape(0, 4)
    return {"tensors": [shape] * d.choose.integer(1, 3), "dim": d.dim(len(shape) + 1)}


@recipe("meshgrid|cartesian_prod|block_diag")
def vectors(d: CallDraft) -> Values:
    return {"tensors": [[d.size()] for _ in range(d.choose.integer(1, 3))]}


@recipe("repeat|tile")
def repeat(d: CallDraft) -> Values:
    shape = d.shape(0, 4)
    counts = d.sizes(len(shape) + d.choose.integer(0, 1), high=3)
    return {"self": shape, "repeats": counts, "dims": counts[d.choose.integer(0, 2) :]}


@recipe("roll")
def roll(d: CallDraft) -> Values:
    shape = d.shape()
    dims = d.dims(len(shape)) if shape else []
    return {"self": shape, "dims": dims, "shifts": d.integers(len(dims) or 1, -2, 3)}


@recipe("constant_pad_nd")
def constant_pad(d: CallDraft) -> Values:
    shape = d.shape()
    count = 2 * d.choose.integer(0, len(shape))
    return {"self": shape, "pad": [d.choose.pick((0, 1, 2, 0, 1, -1)) for _ in range(count)]}


@recipe(r"pad|(reflection|replication)_pad\dd|pad_circular")
def pad(d: CallDraft) -> Values:
    spatial = d.sizes(d.spatial_rank, 1)
    amounts = [d.choose.integer(0, size - 1) - d.choose.one_in(8) for size in spatial[::-1] for _ in "lr"]
    shape = [*d.sizes(d.choose.integer(0, 1), high=3), d.size(1, 3), *spatial]
    mode = d.choose.pick(("constant", "reflect", "replicate", "circular"))
    value = d.choose.pick((None, 1.0)) if mode == "constant" else None
    return {"self": shape, "pad": amounts, "padding": amounts, "mode": mode, "value": value}


@recipe("pixel_shuffle|pixel_unshuffle|(native_)?channel_shuffle")
def shuffle(d: CallDraft) -> Values:
    factor, (channels, height, width) = d.size(1, 3), d.sizes(3, high=3)
    inner = [channels, height * factor, width * factor]
    if d.stem != "pixel_unshuffle":
        inner = [channels * factor**2, height, width]
    shape = d.sizes(d.choose.pick((1, 1, 0, 2)), high=3) + inner
    return {"self": shape, "upscale_factor": factor, "downscale_factor": factor, "groups": factor}


@recipe("topk|kthvalue")
def topk(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim(0)
    return {
        "self": shape,
        "dim": dim,
        "k": d.choose.integer(int(d.stem == "kthvalue"), shape[dim] if shape else 1),
    }


@recipe("glu")
def glu(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    return {"self": replaced(shape, dim, 2 * d.size(high=3)), "dim": dim}


@recipe("arange|range")
def arange(d: CallDraft) -> Values:
    step = d.choose.pick((1, 2, 0.5, -1, 3)) if d.argument("step") else 1
    start = d.choose.pick((0, 1, -2, 0.5)) if d.argument("start") else 0
    return {"start": start, "end": start + d.size() * (1 if step > 0 else -1), "step": step}


@recipe("item|local_scalar_dense|is_nonzero|assert_async")
def one_element(d: CallDraft) -> Values:
    return {"self": [1] * d.choose.integer(0, 2)}


@recipe("masked_fill|fill")
def fill(d: CallDraft) -> Values:
    return {"self": d.shape(), "value": Operand([])}


@recipe("foreach(_.*)?")
def foreach(d: CallDraft) -> Values:
    shapes = [d.shape(0, 4) for _ in range(d.choose.integer(1, 3))]
    by_type = {"Tensor[]": shapes, "Scalar[]": [d.choose.pick((1, 2, 0.5)) for _ in shapes], "Tensor": []}
    values: Values = {each.name: by_type[each.type] for each in d.schema.arguments if each.type in by_type}
    return values | ({"scalars": Operand([len(shapes)], strides=[1])} if values.get("scalars") == [] else {})


@recipe("diff")
def diff(d: CallDraft) -> Values:
    shape, dim = d.shape_and_dim()
    ends = {name: replaced(shape, dim, d.size(high=2)) for name in ("prepend", "append")}
    return {"self": shape, "dim": dim, **ends}
