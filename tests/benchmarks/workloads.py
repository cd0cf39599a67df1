"""Models written against `aten.<name>.<overload>`, so that they run unchanged on symshape and on torch."""

HEADS = 12


def transformer_weights(lib, width):
    shapes = [(width,), (width,), *[(width, width)] * 4, (width, 4 * width), (4 * width,), (4 * width, width)]
    return [lib.empty(shape) for shape in shapes]


def transformer_layer(lib, x, weights):
    aten = lib.aten
    gain, bias, to_query, to_key, to_value, to_output, up, up_bias, down = weights
    batch, length, width = x.shape
    rows, head_width = batch * length, width // HEADS

    def normalized_rows(tensor):
        return aten.view.default(
            aten.native_layer_norm.default(tensor, [width], gain, bias, 1e-5)[0], [rows, width]
        )

    def heads(tensor, weight):
        split = aten.view.default(aten.mm.default(tensor, weight), [batch, length, HEADS, head_width])
        packed = aten.clone.default(
            aten.permute.default(split, [0, 2, 1, 3]), memory_format=lib.contiguous_format
        )
        return aten.view.default(packed, [batch * HEADS, length, head_width])

    h = normalized_rows(x)
    query, key, value = heads(h, to_query), heads(h, to_key), heads(h, to_value)
    scores = aten._softmax.default(aten.bmm.default(query, aten.permute.default(key, [0, 2, 1])), -1, False)
    mixed = aten.view.default(aten.bmm.default(scores, value), [batch, HEADS, length, head_width])
    mixed = aten.clone.default(aten.permute.default(mixed, [0, 2, 1, 3]), memory_format=lib.contiguous_format)
    attended = aten.mm.default(aten.view.default(mixed, [rows, width]), to_output)
    x = aten.add.Tensor(x, aten.view.default(attended, [batch, length, width]))
    h = aten.gelu.default(aten.add.Tensor(aten.mm.default(normalized_rows(x), up), up_bias))
    return aten.add.Tensor(x, aten.view.default(aten.mm.default(h, down), [batch, length, width]))


def transformer(lib, layers, symbolic=False):
    x = lib.symbolic((8, 128, 768), ("B", "S", None)) if symbolic else lib.empty((8, 128, 768))
    weights = [transformer_weights(lib, 768) for _ in range(layers)]

    def run():
        h = x
        for each in weights:
            h = transformer_layer(lib, h, each)
        return h

    return run


def transformer_of_new_sizes(lib, layers):
    widths = [HEADS * (8 + layer) for layer in range(layers)]
    inputs = [
        (lib.empty((3 + i, 17 + i, width)), transformer_weights(lib, width)) for i, width in enumerate(widths)
    ]
    return lambda: [transformer_layer(lib, x, weights) for x, weights in inputs][-1]


def convolutions(lib, blocks, symbolic=False):
    """Residual blocks. Each of the first four stages halves the image and doubles the channels."""
    aten = lib.aten
    x = lib.symbolic((4, 16, 224, 192), ("B", None, "H", "W")) if symbolic else lib.empty((2, 16, 32, 32))
    stages, channels = [], 16
    for block in range(blocks):
        stride = 2 if block % 4 == 0 and block < 16 else 1
        wider = channels * stride
        stages.append(
            (stride, lib.empty((wider, channels, 3, 3)), lib.empty((wider, wider, 3, 3)), lib.empty((wider,)))
        )
        channels = wider

    def convolve(h, weight, bias, stride):
        return aten.convolution.default(h, weight, bias, [stride, stride], [1, 1], [1, 1], False, [0, 0], 1)

    def run():
        h = x
        for stride, first, second, bias in stages:
            h = aten.relu.default(convolve(h, first, bias, stride))
            h = aten.relu.default(aten.add.Tensor(h, convolve(h, second, bias, 1)))
        return aten.max_pool2d_with_indices.default(h, [3, 3], [2, 2], [1, 1])[0]

    return run


def unrepeated_mix(lib, steps, symbolic=False):
    """No call is made twice, so no cache of results can help."""
    aten = lib.aten
    x = lib.symbolic((8, 128, 4), ("B", "S", None)) if symbolic else lib.empty((8, 128, 4))

    def run():
        h = x
        for step in range(steps):
            batch, length, width = h.shape
            wider = 5 + step
            rows = aten.mm.default(aten.view.default(h, [batch * length, width]), lib.empty((width, wider)))
            h = aten.view.default(aten.gelu.default(rows), [batch, length, wider])
            total = aten.sum.dim_IntList(aten.transpose.int(h, 0, 1), [0, 1])
            h = aten._softmax.default(aten.mul.Tensor(h, total), -1, False)
        return h

    return run
