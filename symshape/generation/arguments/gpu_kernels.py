"""Recipes for the operators that GPUs run inside the layers of networks."""

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe
from symshape.generation.arguments.networks import convolution
from symshape.generation.arguments.training import ctc_loss, packed
from symshape.tensor import DType


@recipe(r"(cudnn|miopen)_convolution(_add)?_relu|miopen_convolution(_transpose)?|.*depthwise.*")
def convolution_kernel(d: CallDraft) -> Values:
    values = convolution(d)
    if "depthwise" in d.stem:
        channels = values["self"][-len(values["weight"]) + 1]
        values |= {"weight": [channels, 1, *values["kernel_size"]], "bias": [channels], "groups": channels}
    return values


@recipe("(cudnn|miopen)_ctc_loss")
def library_ctc_loss(d: CallDraft) -> Values:
    return ctc_loss(d)


@recipe("(flash|efficient)_attention_(forward|backward)")
def inner_attention(d: CallDraft) -> Values:
    batch, queries, keys, heads, width = d.sizes(5, 1, 4)
    query, key = [batch, queries, heads, width], [batch, keys, heads, width]
    return {
        **dict.fromkeys(("query", "grad_out", "grad_out_", "out"), query),
        **dict.fromkeys(("key", "value"), key),
        **dict.fromkeys(("cum_seq_q", "cum_seq_k", "cu_seqlens_q", "cu_seqlens_k", "block_table")),
        **dict.fromkeys(("return_debug_mask", "shared_storage_dqdkdv"), False),
        "bias": [batch, heads, queries, keys],
    }


@recipe("(cudnn|miopen)_rnn(_backward|_flatten_weight)?")
def library_layers(d: CallDraft) -> Values:
    steps, batch, features, hidden = d.sizes(4, 1, 4)
    mode, batch_first = d.choose.integer(0, 3), d.choose.one_in(2)
    rows, state = (1, 1, 4, 3)[mode] * hidden, packed([1, batch, hidden])
    weights = [[rows, features], [rows, hidden], [rows], [rows]]
    leading = [batch, steps] if batch_first else [steps, batch]
    return {
        **dict.fromkeys(("weight", "weight_arr"), weights),
        "input": [*leading, features],
        "input_size": features,
        "output": [*leading, hidden],
        "weight_stride0": 4,
        "weight_buf": [rows * (features + hidden + 2)],
        "hx": state,
        "cx": state if mode == 2 else None,
        "mode": mode,
        "hidden_size": hidden,
        "proj_size": 0,
        "num_layers": 1,
        "batch_first": batch_first,
        "train": "backward" in d.stem or d.choose.one_in(2),
        "bidirectional": False,
        "batch_sizes": [],
    }


@recipe("thnn_fused_(lstm|gru)_cell.*")
def fused_cell(d: CallDraft) -> Values:
    batch, hidden = d.sizes(2, 1, 4)
    rows = hidden * (4 if "lstm" in d.stem else 3)
    return {
        **dict.fromkeys(("hx", "cx", "cy", "grad_hy", "grad_cy"), Operand([batch, hidden])),
        **dict.fromkeys(("input_gates", "hidden_gates"), Operand([batch, rows])),
        **dict.fromkeys(("input_bias", "hidden_bias"), Operand([rows]) if d.choose.one_in(2) else None),
        "workspace": [batch, rows if "lstm" in d.stem else 5 * hidden],
    }


@recipe("batch_norm_(stats|elemt|gather_stats.*|backward_reduce|backward_elemt)")
def shared_batch_norm(d: CallDraft) -> Values:
    shape = [d.size(1), d.size(1), *d.shape(0, 2)]
    statistic = [d.size(1), shape[1]] if "gather" in d.stem else [shape[1]]
    return {
        **dict.fromkeys(("input", "grad_out"), shape),
        **dict.fromkeys(("mean", "invstd"), statistic),
        **{name: [shape[1]] for name in ("weight", "bias", "sum_dy", "sum_dy_xmu")},
    }


@recipe("(int|scaled)_mm(_v2)?")
def narrow_product(d: CallDraft) -> Values:
    n, k, m = d.sizes(3, 1)
    dtype = DType.int8 if d.stem == "int_mm" else DType.float8_e4m3fn
    scale = Operand([], DType.float32)
    values = d.operands(Operand([n, k], dtype), Operand([k, m], dtype, [1, k]), scale, scale, None, None)
    if d.stem.endswith("v2"):
        values = {"self": values["self"], "mat2": values["mat2"], "bias": None, "contraction_dim": []}
        for side in "ab":
            values |= {f"scale_{side}": [scale], f"recipe_{side}": [0], f"swizzle_{side}": [0]}
    return values | {"out_dtype": d.choose.pick((DType.float32, DType.bfloat16, None))}
