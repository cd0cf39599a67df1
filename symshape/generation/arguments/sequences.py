"""Recipes for signals and sequences."""

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe
from symshape.tensor import DType


@recipe("fft_(?!.*shift|.*freq).*")
def fft(d: CallDraft) -> Values:
    shape = d.sizes(d.choose.integer(2 if d.stem.endswith("2") else 1, 4), 1)
    dim = d.argument("dim")
    if dim and "[" not in dim.type:
        return {"self": shape}
    dims = d.dims(len(shape), 2)[:2] if d.stem.endswith("2") else d.dims(len(shape), 1)
    if not d.argument("s"):
        dims = [each % len(shape) for each in dims]
    lengths = d.sizes(len(dims), 1) if d.choose.one_in(2) else None
    last = max(2 * (shape[dims[-1]] - 1) + d.choose.integer(0, 1), 1)
    return {"self": shape, "dim": dims, "s": lengths, "last_dim_size": last}


@recipe("lstm|gru|rnn_(tanh|relu)")
def recurrent(d: CallDraft) -> Values:
    steps, batch, features, hidden = d.size(1, 3), d.size(high=3), d.size(1, 4), d.size(1, 4)
    layers, directions, has_biases = d.choose.integer(1, 2), d.choose.integer(1, 2), d.choose.one_in(2)
    batch_first, rows = d.choose.one_in(2), hidden * {"lstm": 4, "gru": 3}.get(d.stem, 1)
    params = []
    for layer in range(layers):
        weights = [[rows, hidden * directions if layer else features], [rows, hidden]]
        params += (weights + [[rows], [rows]] * has_biases) * directions
    if d.schema.overload == "data":
        batch = 1  # as batch_sizes holds ones
    state = [layers * directions, batch, hidden]
    return {
        "data": [steps, features],
        "batch_sizes": Operand([steps], DType.int64, [1]),
        "input": [batch, steps, features] if batch_first else [steps, batch, features],
        "hx": [state, state] if d.stem == "lstm" else state,
        "params": params,
        "has_biases": has_biases,
        "num_layers": layers,
        "dropout": 0.0,
        "bidirectional": directions == 2,
        "batch_first": batch_first,
    }


@recipe("(lstm|gru|rnn_tanh|rnn_relu)_cell")
def cell(d: CallDraft) -> Values:
    batch, features, hidden = d.size(high=3), d.size(1, 4), d.size(1, 4)
    rows, state = hidden * {"lstm_cell": 4, "gru_cell": 3}.get(d.stem, 1), [batch, hidden]
    states = [state, state] if d.stem == "lstm_cell" else state
    return d.operands([batch, features], states, [rows, features], [rows, hidden], [rows], [rows])


@recipe("pack_padded_sequence(_backward)?|pad_packed_sequence")
def packing(d: CallDraft) -> Values:
    steps, batch, features, batch_first = d.size(1), d.size(1), d.shape(0, 2), d.choose.one_in(2)
    padded = [*((batch, steps) if batch_first else (steps, batch)), *features]
    return {
        **dict.fromkeys(("input", "input_size"), padded),
        **dict.fromkeys(("data", "grad"), Operand([steps, *features])),
        "lengths": Operand([batch], DType.int64, [1]),
        "batch_sizes": Operand([steps], DType.int64, [1]),
        "batch_first": batch_first,
        "total_length": d.choose.pick((0, steps, steps + 2)),
    }


@recipe("pad_sequence")
def uneven(d: CallDraft) -> Values:
    features = d.shape(0, 2)
    return {"sequences": [[d.size(), *features] for _ in range(d.choose.integer(1, 3))]}


@recipe("i?stft")
def short_time(d: CallDraft) -> Values:
    n_fft = d.size(4)
    width = n_fft if d.choose.one_in(2) else d.size(1, n_fft)
    signal = [n_fft + d.size()] if d.stem == "stft" else [d.choose.pick((n_fft, n_fft // 2 + 1)), d.size(1)]
    values = {"n_fft": n_fft, "hop_length": d.choose.pick((None, 1, 3)), "win_length": width}
    window = Operand([width], d.dtype.to_real()) if d.choose.one_in(2) else None
    return {
        "self": d.shape(0, 1) + signal,
        "window": window,
        "align_to_window": None,
        "pad_mode": "reflect",
        **values,
    }
