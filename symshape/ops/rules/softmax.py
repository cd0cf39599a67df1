"""Softmax and log-softmax, and their gradients."""

from symshape.ops.mechanisms import backends
from symshape.ops.mechanisms.aliases import register_aliases
from symshape.ops.mechanisms.checks import require, require_shape, wrap_dim
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import REAL, require_kind
from symshape.ops.namespace import OpPacket, aten
from symshape.ops.registry import composite, rule
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType


@rule("_softmax", "_log_softmax", tags=Tag.REDUCTION)
def softmax_kernel(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    wrap_dim(dim, self.dim())
    if half_to_float:
        message = "half_to_float needs a float16 tensor on a GPU, got {} on {}"
        require(backends.softmax_widens(self), message, self.dtype, self.device, code="dtype")
    return fresh(self, dtype=DType.float32 if half_to_float else None)


@composite("softmax.int")
def softmax(self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return _in_dtype(aten._softmax, self, dim, dtype)


@composite("log_softmax.int")
def log_softmax(self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return _in_dtype(aten._log_softmax, self, dim, dtype)


def _in_dtype(kernel: OpPacket, self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    if dtype is DType.float32 and backends.softmax_widens(self):
        return kernel.default(self, dim, True)
    return kernel.default(self if dtype is None else _converted(self, dtype), dim, False)


def _converted(self: Tensor, dtype: DType) -> Tensor:
    return aten.to.dtype_layout(self, dtype=dtype, layout=self.layout, device=self.device)


@rule("_safe_softmax", tags=Tag.REDUCTION)
def safe_softmax(self: Tensor, dim: int, dtype: DType | None) -> Tensor:
    wrap_dim(dim, self.dim())
    require_kind(self.dtype, REAL)
    return fresh(self, dtype=dtype)


@rule("_softmax_backward_data", tags=Tag.REDUCTION)
def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    require_shape(output, grad_output.shape, "output")
    return log_softmax_backward(grad_output, output, dim, input_dtype)


@rule("_log_softmax_backward_data", tags=Tag.REDUCTION)
def log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    """PyTorch does not compare the two shapes here."""
    wrap_dim(dim, grad_output.dim())
    narrows = grad_output.dtype is DType.float32 and input_dtype is DType.float16
    result = fresh(grad_output, dtype=input_dtype if narrows else None)
    if output.dtype is not grad_output.dtype or (narrows and not backends.softmax_widens(result)):
        message = "grad_output, output and input_dtype must agree, got {}, {} and {}"
        require(output.numel() == 0, message, grad_output.dtype, output.dtype, input_dtype, code="dtype")
    return result


register_aliases(special_softmax="softmax", special_log_softmax="log_softmax")
