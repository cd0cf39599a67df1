"""Recipes for optimisers, losses, and the backwards that no forward call has the arguments of."""

import math
from collections.abc import Sequence

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe, replaced
from symshape.tensor import DType, contiguous_strides, promote_types


def packed(shape: Sequence[int], dtype: DType | None = None) -> Operand:
    """For a kernel that takes its operands to be contiguous, and would write out of bounds."""
    return Operand(shape, dtype, [int(each) for each in contiguous_strides(tuple(shape))])


@recipe("fused_(adamw?|adagrad|sgd)|amp_.*")
def optimizer(d: CallDraft) -> Values:
    tensors = [packed(d.shape(0, 3)) for _ in range(d.choose.integer(1, 3))]
    number, has_more_state = Operand([], DType.float32), d.choose.one_in(2)
    return {
        **dict.fromkeys(("grads", "exp_avgs", "exp_avg_sqs", "state_sums"), tensors),
        **dict.fromkeys(("max_exp_avg_sqs", "momentum_buffer_list"), tensors * has_more_state),
        **dict.fromkeys(("lr", "grad_scale", "found_inf", "inv_scale"), number),
        "self": number if d.stem == "amp_update_scale" else tensors,
        "growth_tracker": Operand([], DType.int32),
        "state_steps": [number] * len(tensors),
        "amsgrad": has_more_state,
        "momentum": 0.5 * has_more_state,
    }


@recipe("weight_norm(_interface(_backward)?)?")
def weight_norm(d: CallDraft) -> Values:
    shape = d.sizes(d.choose.integer(1, 4), 1, 4)
    dim = d.choose.pick((0, len(shape) - 1, 0 if "interface" in d.stem else len(shape) // 2))
    lengths = replaced([1] * len(shape), dim, shape[dim])
    lay_out = packed if "interface" in d.stem else Operand
    norms = packed(lengths, promote_types(d.dtype, DType.float32))
    return d.operands(*map(lay_out, [shape] * (1 + ("backward" in d.stem)) + [lengths]), norms) | {"dim": dim}


@recipe("ctc_loss(_backward)?")
def ctc_loss(d: CallDraft) -> Values:
    steps, batch, classes = d.size(3, 5), d.size(1, 3), d.size(2, 4)
    are_tensors = d.schema.overload == "Tensor"
    lengths = [1] * batch if are_tensors else d.integers(batch, 0, 2)
    targets = [sum(lengths)] if d.choose.one_in(2) else [batch, 2]
    return {
        "grad": [batch],
        "neg_log_likelihood": [batch],
        "log_probs": [steps, batch, classes],
        "log_alpha": [batch, steps, 2 * max(lengths) + 1],
        "targets": Operand(targets, DType.int64),
        "input_lengths": Operand([batch], DType.int64) if are_tensors else [steps] * batch,
        "target_lengths": Operand([batch], DType.int64) if are_tensors else lengths,
        "blank": 0,
    }


@recipe("cosine_embedding_loss")
def pairs(d: CallDraft) -> Values:
    shape = d.shape(1, 2)
    return d.operands(shape, shape, shape[:-1])


@recipe("triplet_margin_loss|equal|standard_gamma_grad|dirichlet_grad|linalg_vecdot")
def of_one_shape(d: CallDraft) -> Values:
    return d.operands(*[d.shape(1)] * 3)


@recipe("multilabel_margin_loss(_forward|_backward)?")
def several_labels(d: CallDraft) -> Values:
    shape, reduction = [*d.shape(0, 1), d.size(1)], d.choose.integer(0, 2)
    values = {"target": Operand(shape, DType.int64), "is_target": shape, "reduction": reduction}
    return {"grad_output": [] if reduction else shape[:-1], "self": shape, **values}


@recipe("(gather|index_select|value_selecting_reduction|cummaxmin)_backward")
def selection_gradient(d: CallDraft) -> Values:
    shape = d.sizes(d.choose.integer(1, 4), 1, 4)
    dim, keepdim, count = d.dim(len(shape)), not d.argument("keepdim") or d.choose.one_in(2), d.size(high=1)
    picked = replaced(shape, dim, *[count] * keepdim)
    index = [count] if d.stem.startswith("index") else picked
    values = dict.fromkeys(("self", "input", "sizes", "self_sizes"), shape)
    return values | {"grad": picked, "index": index, "indices": index, "dim": dim, "keepdim": keepdim}


@recipe("masked_(select|scatter)_backward")
def mask_gradient(d: CallDraft) -> Values:
    shape = d.shape(0, 4)
    count = math.prod(shape)
    return {"grad": [count], "grad_output": shape, "input": shape, "sizes": [count + d.size()]}


@recipe("trace_backward")
def trace_gradient(d: CallDraft) -> Values:
    return {"grad": [], "sizes": [d.size()] * 2}


@recipe("embedding_bag(_per_sample_weights)?_backward")
def bag_gradient(d: CallDraft) -> Values:
    count, bags, rows, width = d.sizes(4, 1, 4)
    mode = 0 if "sample" in d.stem else d.choose.integer(0, 2)
    return {
        **dict.fromkeys(("indices", "offset2bag"), packed([count], DType.int64)),
        **dict.fromkeys(("offsets", "bag_size"), packed([bags], DType.int64)),
        "grad": [bags, width],
        "weight": [rows, width],
        "maximum_indices": packed([bags, width], DType.int64),
        "per_sample_weights": None if mode else [count],
        "num_weights": rows,
        "mode": mode,
    }


@recipe("mkldnn_rnn_layer(_backward)?")
def lstm_layer(d: CallDraft) -> Values:
    steps, batch, features, hidden = d.sizes(4, 1, 4)
    weights = [[4 * hidden, features], [4 * hidden, hidden], [4 * hidden], [4 * hidden]]
    return {
        **{f"weight{i}": packed(each) for i, each in enumerate(weights, int(d.schema.is_backward))},
        **dict.fromkeys(
            ("hx_", "cx_", "cx_tmp", "hy_", "cy_", "grad_hy", "grad_cy"), packed([batch, hidden])
        ),
        **dict.fromkeys(("output", "grad_output"), packed([steps, batch, hidden])),
        "input": packed([steps, batch, features]),
        "workspace": packed([1 << 16], DType.uint8),
        "mode": 2,
        "hidden_size": hidden,
        "num_layers": 1,
        "train": True,
        "batch_sizes": [],
    }
