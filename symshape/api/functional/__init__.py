"""The functions of `torch.nn.functional` that do more than pass their arguments to an operator."""

from symshape.api.functional import activations, embeddings, losses, normalization, pooling, resampling  # noqa: F401
