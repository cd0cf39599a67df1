"""CUDA's autocast, which PyTorch will not apply to tensors that it believes to be on the CPU."""

from collections.abc import Callable
from typing import Any

import torch

from symshape.ops import leaves
from symshape.pytorch import private
from symshape.pytorch.recording.values import Operator


def _names(text: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in text.split())


_NARROWED = _names("""
    _convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution
    prelu addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm baddbmm bmm chain_matmul
    linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell scaled_dot_product_attention lstm gru
    rnn_tanh rnn_relu
""")
_WIDENED = _names("""
    acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow softplus layer_norm
    native_layer_norm rms_norm group_norm frobenius_norm nuclear_norm cosine_similarity poisson_nll_loss
    cosine_embedding_loss nll_loss nll_loss2d hinge_embedding_loss kl_div l1_loss smooth_l1_loss huber_loss
    mse_loss margin_ranking_loss multilabel_margin_loss soft_margin_loss triplet_margin_loss multi_margin_loss
    binary_cross_entropy_with_logits dist pdist cdist renorm logsumexp norm
""")
_SUMMED_IN_FLOAT32 = _names(
    "prod softmax log_softmax cumprod cumsum linalg_vector_norm linalg_matrix_norm sum"
)
_PROMOTED = _names(
    "addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add"
)
OF_CAST_PARTS = _names("cross_entropy_loss nll_loss_nd")
"""Composites that are not cast themselves, while their parts are."""
_ALL = _NARROWED | _WIDENED | _SUMMED_IN_FLOAT32 | _PROMOTED | OF_CAST_PARTS


def _is_resampling(operator: Operator) -> bool:
    return operator.stem.startswith("upsample_") and not operator.stem.endswith("backward")


def _is_eligible(value: Any) -> bool:
    is_floating = isinstance(value, torch.Tensor) and value.is_floating_point()
    return is_floating and value.dtype is not torch.float64 and value.is_cuda


class Autocast:
    def __init__(self) -> None:
        self.copies: dict[int, tuple[Any, Any]] = {}
        """Each weight that was narrowed, with its copy, until the outermost `autocast` block ends."""

    def applies_to(self, operator: Operator, args: tuple[Any, ...]) -> bool:
        is_listed = (operator.base_name in _ALL or _is_resampling(operator)) and not operator.written
        return is_listed and torch.is_autocast_enabled("cuda") and any(map(_is_eligible, leaves(args)))

    def call(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.base_name
        with torch.autocast("cuda", enabled=False, cache_enabled=torch.is_autocast_cache_enabled()):
            if name in _SUMMED_IN_FLOAT32:
                if not any(type(each) is torch.dtype for each in (*args, *kwargs.values())):
                    kwargs = kwargs | {"dtype": torch.float32}
                return operator.run(*args, **kwargs)
            dtype = torch.get_autocast_dtype("cuda")
            is_wide = any(_is_eligible(each) and each.dtype is torch.float32 for each in leaves(args))
            if name not in _NARROWED and (name not in _PROMOTED or is_wide):
                dtype = torch.float32
            args, kwargs = private.tree_map(self._caster(dtype), (args, kwargs))
            return operator.run(*args, **kwargs)

    def _caster(self, dtype: Any) -> Callable[[Any], Any]:
        def cast(value: Any) -> Any:
            if not _is_eligible(value) or value.dtype is dtype:
                return value
            is_weight = value.dtype is torch.float32 and value.requires_grad and value.is_leaf
            if not (is_weight and torch.is_autocast_cache_enabled()):
                return value.to(dtype)
            if id(value) not in self.copies:
                self.copies[id(value)] = value, value.to(dtype)
            return self.copies[id(value)][1]

        return cast
