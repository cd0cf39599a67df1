"""Recipes for matrix products and the layers of networks."""

import math
import re

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe
from symshape.tensor import DType


@recipe("b?mm|add(b?mm|mv|r)|baddbmm|mv|v?dot|outer|ger|addmm_activation")
def product(d: CallDraft) -> Values:
    b, n, k, m = d.sizes(4)
    factors = {
        "mm": ([n, k], [k, m], [n, m]),
        "bmm": ([b, n, k], [b, k, m], [b, n, m]),
        "mv": ([n, k], [k], [n]),
        "dot": ([k], [k], []),
        "r": ([n], [m], [n, m]),
    }
    name = d.stem.removesuffix("_activation")
    left, right, result = factors[max((key for key in factors if name.endswith(key)), key=len)]
    if "add" not in name:
        return d.operands(left, right) | {"out_dtype": d.dtype}
    result = result[1:] if name == "addbmm" else result
    added = result if d.schema.is_in_place else d.broadcastable(result)
    return d.operands(added, left, right) | {"out_dtype": d.dtype}


@recipe("grouped_mm")
def grouped_product(d: CallDraft) -> Values:
    groups, n, k, m = d.sizes(4, 1)
    factors = []
    for matrix in ([n, k], [k, m]):
        strides = d.choose.pick(([8, 1], [1, 8]))
        is_batch = d.choose.one_in(2)
        factors.append(Operand([groups] * is_batch + matrix, None, [64] * is_batch + strides))
    offsets = None if all(len(each.sizes) == 3 for each in factors) else Operand([groups], DType.int32)
    return d.operands(*factors, offsets, None) | {"out_dtype": None}


@recipe("(linalg_)?matmul")
def matmul(d: CallDraft) -> Values:
    batch, (n, k, m) = d.shape(0, 3), d.sizes(3)
    left = [k] if d.choose.one_in(5) else [*d.broadcastable(batch), n, k]
    return d.operands(left, [k] if d.choose.one_in(5) else [*d.broadcastable(batch), k, m])


@recipe("linear|inner")
def linear(d: CallDraft) -> Values:
    features, outputs = d.sizes(2)
    return d.operands([*d.shape(0, 3), features], [outputs, features], [outputs])


@recipe("linalg_multi_dot")
def chain(d: CallDraft) -> Values:
    sizes = d.sizes(d.choose.integer(3, 5))
    first, *rest = [sizes[index : index + 2] for index in range(len(sizes) - 1)]
    return {"tensors": [first[d.choose.one_in(4) :], *rest]}


@recipe("bilinear")
def bilinear(d: CallDraft) -> Values:
    batch, (n, m, outputs) = d.shape(0, 2), d.sizes(3)
    return d.operands([*batch, n], [*batch, m], [outputs, n, m], [outputs])


@recipe("trilinear")
def trilinear(d: CallDraft) -> Values:
    """As `bilinear` and its backward call it."""
    batch, outputs, n, m = d.sizes(4)
    sizes, terms = [batch, outputs, n, m], [[1, 3], [0], [1, 2], [2, 3]]
    index = d.choose.integer(0, 3)
    terms[index], terms[3] = terms[3], terms[index]
    shapes = [[size for dim, size in enumerate(sizes) if dim not in term] for term in terms[:3]]
    return (
        d.operands(*shapes)
        | dict(zip(("expand1", "expand2", "expand3", "sumdim"), terms))
        | {"unroll_dim": 1}
    )


@recipe("tensordot")
def tensordot(d: CallDraft) -> Values:
    left, shared, right = d.shape(0, 2), d.shape(0, 2), d.shape(0, 2)
    dims = {"dims_self": [len(left) + dim for dim in range(len(shared))], "dims_other": [*range(len(shared))]}
    return d.operands(left + shared, shared + right) | dims


@recipe("einsum")
def einsum(d: CallDraft) -> Values:
    sizes = dict(zip("abcd", d.sizes(4)))
    terms = ["".join(d.choose.subset("abcd")[:3]) for _ in range(d.choose.pick((1, 2, 2, 2, 3)))]
    output = "".join(d.choose.subset(sorted(set("".join(terms)))))
    batch, dots = (d.shape(0, 2), "...") if d.choose.one_in(5) else ([], "")
    equation = ",".join(dots + term for term in terms) + ("" if d.choose.one_in(4) else f"->{dots}{output}")
    tensors = [[*d.broadcastable(batch), *(sizes[letter] for letter in term)] for term in terms]
    return {"equation": equation, "tensors": tensors, "path": None}


@recipe("cdist|cdist_forward|euclidean_dist")
def cdist(d: CallDraft) -> Values:
    batch, (n, m, k) = d.shape(0, 2), d.sizes(3)
    shapes = [*d.broadcastable(batch), n, k], [*d.broadcastable(batch), m, k]
    return d.operands(*shapes) | {"p": d.choose.pick((2.0, 1.0, 0.0))}


@recipe("(linalg_)?cross")
def cross(d: CallDraft) -> Values:
    shape = [*d.shape(0, 3), 3]
    return d.operands(shape, shape) | {"dim": -1}


def _window(d: CallDraft, rank: int, dilates: bool) -> tuple[Values, list[int]]:
    """A sliding window, and spatial sizes that it fits into."""
    kernel, stride = d.integers(rank, 1, 3), d.integers(rank, 1, 3)
    dilation = [1 + (dilates and d.choose.one_in(4)) for _ in range(rank)]
    padding = [d.choose.integer(0, size // 2) for size in kernel]
    spans = [(size - 1) * step + 1 - 2 * pad for size, step, pad in zip(kernel, dilation, padding)]
    window = {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    return window, [max(span, 1) + d.choose.integer(0, 4) for span in spans]


def _images(d: CallDraft, channels: int, spatial: list[int], batched: bool = False) -> list[int]:
    batch = [] if not batched and d.choose.one_in(5) else [d.size(high=3)]
    return [*batch, channels, *spatial]


@recipe(
    r"conv(_transpose)?\dd|(cudnn_|mkldnn_)?convolution(_transpose|_mode)?|(thnn|slow)_conv\dd(_forward)?"
)
def convolution(d: CallDraft) -> Values:
    rank = 2 if re.search("nn_|miopen", d.stem) else d.spatial_rank
    window, spatial = _window(d, rank, dilates=d.argument("dilation") is not None)
    transposed = "transpose" in d.stem or (d.argument("transposed") is not None and d.choose.one_in(3))
    groups = d.choose.pick((1, 1, 2, 3)) if d.argument("groups") else 1
    inputs, outputs = d.sizes(2, 1, 3)
    weight = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    if (padding := d.argument("padding")) and padding.type == "str":
        spatial = [size + 2 * pad for size, pad in zip(spatial, window["padding"])]
        window["padding"] = d.choose.pick(("valid", "same"))
        window["stride"] = [1] * rank if window["padding"] == "same" else window["stride"]
    shape = _images(
        d,
        groups * inputs,
        spatial,
        batched=not d.stem.startswith("conv") or bool(re.search("tion|depth", d.stem)),
    )
    extra = [d.choose.integer(0, step - 1) * transposed for step in window["stride"]]
    tensors = {"self": shape, "weight": weight + window["kernel_size"], "bias": [groups * outputs]}
    return window | tensors | {"groups": groups, "transposed": transposed, "output_padding": extra}


@recipe(r"(avg|max)_pool\dd(_with_indices)?|im2col")
def pooling(d: CallDraft) -> Values:
    window, spatial = _window(d, 2 if d.stem == "im2col" else d.spatial_rank, dilates="avg" not in d.stem)
    if "pool" in d.stem and d.choose.one_in(6):
        window["stride"] = []
    return window | {"self": _images(d, d.size(1, 4), spatial)}


@recipe("col2im")
def col2im(d: CallDraft) -> Values:
    window, spatial = _window(d, 2, dilates=True)
    blocks = math.prod(
        (size + 2 * pad - step * (kernel - 1) - 1) // stride + 1
        for size, kernel, stride, pad, step in zip(spatial, *window.values())
    )
    shape = _images(d, d.size(1, 3) * math.prod(window["kernel_size"]), [blocks])
    return window | {"self": shape, "output_size": spatial}


@recipe(r"adaptive_(avg|max)_pool\dd")
def adaptive_pooling(d: CallDraft) -> Values:
    rank = d.spatial_rank
    output = [1] * rank if d.choose.one_in(4) else d.sizes(rank, high=4)
    return {"self": _images(d, d.size(1, 4), d.sizes(rank, 1)), "output_size": output}


@recipe(r"fractional_max_pool\dd")
def fractional_pooling(d: CallDraft) -> Values:
    rank, channels = d.spatial_rank, d.size(1, 4)
    kernel, output = d.integers(rank, 1, 3), d.integers(rank, 1, 3)
    shape = _images(d, channels, [size + count + d.size(high=2) for size, count in zip(kernel, output)])
    samples = [math.prod(shape[: -rank - 1]), channels, rank]
    return {"self": shape, "kernel_size": kernel, "output_size": output, "random_samples": samples}


@recipe(r"max_unpool\dd")
def unpooling(d: CallDraft) -> Values:
    rank = d.spatial_rank
    shape = _images(d, d.size(1, 4), d.sizes(rank, 1, 4))
    return d.operands(shape, shape) | {"output_size": d.sizes(rank, 1), "stride": [2] * rank}


@recipe("affine_grid_generator")
def affine_grid(d: CallDraft) -> Values:
    size = d.sizes(d.choose.integer(4, 5), 1, 4)
    return {"theta": [size[0], len(size) - 2, len(size) - 1], "size": size}


@recipe(r"upsample_[a-z_]+\dd(_aa)?")
def upsampling(d: CallDraft) -> Values:
    rank = d.spatial_rank
    values = {"self": _images(d, d.size(1, 4), d.sizes(rank, 1, 4), batched=True)}
    if d.schema.overload == "vec" and d.choose.one_in(2):
        factors = [d.choose.pick((1.0, 2.0, 1.5, 0.5)) for _ in range(rank)]
        return values | {"output_size": None, "scale_factors": factors}
    return values | {"output_size": d.sizes(rank, 1), "scale_factors": None}


@recipe(r"grid_sampler(_\dd)?")
def grid_sampler(d: CallDraft) -> Values:
    rank, batch = max(d.spatial_rank, 2), d.size(high=3)
    shapes = [batch, d.size(), *d.sizes(rank, 1, 4)], [batch, *d.sizes(rank, high=4), rank]
    return d.operands(*shapes) | {"interpolation_mode": d.choose.integer(0, 4 - rank)}


@recipe(r"(native_|cudnn_|miopen_)?(batch|group|instance)_norm(?!.*(backward|stats|elemt)).*|prelu")
def channel_norm(d: CallDraft) -> Values:
    batch, groups, spatial = d.size(high=4), d.size(1, 3), d.shape(0, 3)
    channels = groups * d.size(1, 2)
    training = d.choose.one_in(2) or d.schema.overload == "no_stats"
    statistics = None if training and d.choose.one_in(3) else Operand([channels])
    if (mean := d.argument("running_mean")) and mean.type == "Tensor":
        statistics = Operand([channels])
    return {
        "self": [batch, channels, *spatial],
        **{name: [channels] for name in ("weight", "bias")},
        **dict.fromkeys(("running_mean", "running_var"), statistics),
        **dict.fromkeys(("training", "use_input_stats"), training),
        "num_groups": groups,
        "group": groups,
        "N": batch,
        "C": channels,
        "HxW": math.prod(spatial),
    }


@recipe("(native_|fused_)?(layer|rms)_norm")
def layer_norm(d: CallDraft) -> Values:
    normalized = d.shape(1, 2)
    shape = d.shape(0, 3) + normalized
    return {"self": shape, "normalized_shape": normalized, "weight": normalized, "bias": normalized}


@recipe("nll_loss(2d)?(_forward|_nd)?|cross_entropy_loss|multi_margin_loss")
def classification_loss(d: CallDraft) -> Values:
    classes = d.size(1)
    extra = 2 if "2d" in d.stem else d.choose.integer(0, 3) if d.stem.endswith(("nd", "entropy_loss")) else 0
    batch, spatial = [] if not extra and d.choose.one_in(4) else [d.size()], d.sizes(extra, high=3)
    shape = [*batch, classes, *spatial]
    has_probabilities = d.stem == "cross_entropy_loss" and d.choose.one_in(4)
    target = shape if has_probabilities else Operand(batch + spatial, DType.int64)
    return {"self": shape, "target": target, "weight": [classes]}


@recipe("binary_cross_entropy(_with_logits)?|(soft_margin|margin_ranking)_loss")
def elementwise_loss(d: CallDraft) -> Values:
    shape = d.shape()
    return dict.fromkeys(("self", "target", "input2"), shape)


@recipe("scaled_dot_product_(?!.*backward).*|fused_sdp_choice")
def attention(d: CallDraft) -> Values:
    is_general = d.stem in ("scaled_dot_product_attention", "scaled_dot_product_attention_math")
    batch = d.shape(0, 3) if is_general and d.choose.one_in(4) else d.sizes(2, 1, 3)
    queries, keys, width = d.sizes(3, 0 if d.choose.one_in(4) else 1)
    value_width = d.size() if is_general and d.choose.one_in(4) else width
    mask = None
    if d.choose.one_in(3):
        dtype = DType.bool if is_general and d.choose.one_in(2) else d.dtype
        mask = Operand([*(d.choose.pick((1, size)) for size in batch), queries, keys], dtype)
    shapes = [*batch, queries, width], [*batch, keys, width], [*batch, keys, value_width]
    values = {"attn_mask": mask, "attn_bias": mask, "is_causal": mask is None and d.choose.one_in(2)}
    return d.operands(*shapes) | values | {"dropout_mask": None, "return_debug_mask": False}


@recipe("c10d::(allgather|allgather_coalesced|gather|reduce_scatter|scatter)")
def collective(d: CallDraft) -> Values:
    operand = Operand(d.shape())
    by_type = {"Tensor[]": [operand], "Tensor[][]": [(operand, operand)]}
    return {each.name: by_type[each.type] for each in d.schema.arguments if each.type in by_type}


@recipe("native_multi_head_attention|transformer_encoder_layer_fwd")
def transformer_layer(d: CallDraft) -> Values:
    heads, hidden = d.size(1, 3), d.size(1)
    width = heads * d.size(1, 3)
    sequence = [d.size(high=3), d.size(1, 4), width]
    return {
        **dict.fromkeys(("src", "query", "key", "value"), sequence),
        **dict.fromkeys(("num_head", "num_heads"), heads),
        **dict.fromkeys(("mask", "mask_type")),
        **{name: [width] for name in ("proj_bias", "ffn_bias_2")},
        **{f"norm_{part}_{index}": [width] for part in ("weight", "bias") for index in (1, 2)},
        "embed_dim": width,
        "qkv_weight": [3 * width, width],
        "qkv_bias": [3 * width],
        "proj_weight": [width, width],
        "ffn_weight_1": [hidden, width],
        "ffn_bias_1": [hidden],
        "ffn_weight_2": [width, hidden],
    }
