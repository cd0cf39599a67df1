"""Random tensors."""

from typing import Any

from symshape.dims import Int, known, sym_equal, sym_not
from symshape.ops.mechanisms.broadcasting import broadcast_shapes, require_broadcasts_to
from symshape.ops.mechanisms.checks import (
    require,
    require_distinct_elements,
    require_rank,
    require_same_dtype,
    require_shape,
    unmodelled,
)
from symshape.ops.mechanisms.options import create
from symshape.ops.mechanisms.outputs import fresh
from symshape.ops.mechanisms.scalars import FLOATING, REAL, integer_range, require_fits, require_kind
from symshape.ops.registry import rule
from symshape.ops.rules.factories import empty_like
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, Shape, can_cast


def _drawn(tensor: Tensor) -> Tensor:
    """The tensor, filled from a continuous distribution."""
    if tensor.dtype.is_integral:
        message = "a random tensor must be floating or complex, got {}"
        require(tensor.numel() == 0, message, tensor.dtype, code="dtype")
    require_distinct_elements(tensor)
    return tensor


@rule("rand", "randn", tags=Tag.FACTORY)
def rand(size: Shape, *options: Any) -> Tensor:
    return _drawn(create(size, *options))


@rule("rand.generator", "randn.generator", tags=Tag.FACTORY)
def rand_with_generator(size: Shape, generator: object, *options: Any) -> Tensor:
    return rand(size, *options)


@rule("rand_like", "randn_like", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def rand_like(self: Tensor, *options: Any) -> Tensor:
    return _drawn(empty_like(self, *options))


@rule("randint", tags=Tag.FACTORY)
def randint_below(high: Int, size: Shape, *options: Any) -> Tensor:
    return randint(0, high, size, *options)


@rule("randint.generator", tags=Tag.FACTORY)
def randint_below_with_generator(high: Int, size: Shape, generator: object, *options: Any) -> Tensor:
    return randint(0, high, size, *options)


@rule("randint.low", tags=Tag.FACTORY)
def randint(low: Int, high: Int, size: Shape, *options: Any) -> Tensor:
    return random_between(create(size, *options), low, high)


@rule("randint.low_generator", tags=Tag.FACTORY)
def randint_with_generator(low: Int, high: Int, size: Shape, generator: object, *options: Any) -> Tensor:
    return randint(low, high, size, *options)


@rule("randint_like", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def randint_below_like(self: Tensor, high: Int, *options: Any) -> Tensor:
    return randint_like(self, 0, high, *options)


@rule("randint_like.low_dtype", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def randint_like(self: Tensor, low: Int, high: Int, *options: Any) -> Tensor:
    return random_between(empty_like(self, *options), low, high)


@rule("random_.from", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def random_between(self: Tensor, low: Int, high: Int | None, generator: object = None) -> Tensor:
    if high is not None:
        require(low < high, "low must be less than high, got {} and {}", low, high)
    require_kind(self.dtype, REAL, "a tensor of random integers")
    if self.dtype.is_integral:
        least, greatest = integer_range(self.dtype)
        fits = (low >= least) & ((low if high is None else high - 1) <= greatest)
        if self.dtype.itemsize == 8:  # A size always fits, and needs no guard.
            fits = not known(sym_not(fits))
        require(fits, "the range {} to {} must fit in {}", low, high, self.dtype, code="overflow")
    require_distinct_elements(self)
    return self


@rule("random_.to", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def random_below(self: Tensor, high: Int, generator: object) -> Tensor:
    return random_between(self, 0, high)


@rule("random_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def random_in_full_range(self: Tensor, generator: object) -> Tensor:
    return random_between(self, 0, None)


@rule("randperm", tags=Tag.FACTORY)
def randperm(n: Int, dtype: DType | None, *options: Any) -> Tensor:
    result = create((n,), dtype or DType.int64, *options)
    require_fits(n - 1, result.dtype, "n - 1")
    return result


@rule("randperm.generator", tags=Tag.FACTORY)
def randperm_with_generator(n: Int, generator: object, *options: Any) -> Tensor:
    return randperm(n, *options)


@rule("uniform_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def uniform(self: Tensor, low: float, high: float, generator: object) -> Tensor:
    require(low <= high, "from must not exceed to, got {} and {}", low, high)
    return _drawn(self)


@rule("normal_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def normal_in_place(self: Tensor, mean: float, std: float, generator: object) -> Tensor:
    require(std >= 0, "std must not be negative, got {}", std)
    return _drawn(self)


@rule("normal.float_float", tags=Tag.FACTORY)
def normal(mean: float, std: float, size: Shape, generator: object, *options: Any) -> Tensor:
    return normal_in_place(create(size, *options), mean, std, generator)


@rule("normal.Tensor_float", tags=Tag.FACTORY)
def normal_around(mean: Tensor, std: float, generator: object) -> Tensor:
    return normal_in_place(fresh(mean), 0, std, generator)


@rule("normal.float_Tensor", tags=Tag.FACTORY)
def normal_with_spread(mean: float, std: Tensor, generator: object) -> Tensor:
    require_kind(std.dtype, REAL, "std")
    return _drawn(fresh(std))


@rule("normal.Tensor_Tensor", tags=Tag.FACTORY)
def normal_around_with_spread(mean: Tensor, std: Tensor, generator: object) -> Tensor:
    require_kind(std.dtype, REAL, "std")
    result = fresh(mean, broadcast_shapes(mean.shape, std.shape))
    message = "a {} std cannot scale a {} result"
    require(can_cast(std.dtype, mean.dtype), message, std.dtype, mean.dtype, code="dtype")
    return _drawn(result)


@rule("exponential_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def exponential(self: Tensor, lambd: float, generator: object) -> Tensor:
    require(lambd > 0, "lambd must be positive, got {}", lambd)
    require_kind(self.dtype, REAL)
    return _drawn(self)


@rule("log_normal_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def log_normal(self: Tensor, mean: float, std: float, generator: object) -> Tensor:
    require(std > 0, "the scale must be positive, got {}", std)
    return _drawn(self)


@rule("cauchy_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def cauchy(self: Tensor, median: float, sigma: float, generator: object) -> Tensor:
    require_kind(self.dtype, FLOATING)
    return log_normal(self, median, sigma, generator)


@rule("geometric_", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def geometric(self: Tensor, p: float, generator: object) -> Tensor:
    require(0 < p < 1, "p must be strictly between 0 and 1, got {}", p)
    require_distinct_elements(self)
    return self


@rule("bernoulli", tags=Tag.FACTORY)
def bernoulli(self: Tensor, generator: object) -> Tensor:
    return fresh(self)


@rule("bernoulli.p", tags=Tag.FACTORY)
def bernoulli_like(self: Tensor, p: float, generator: object) -> Tensor:
    return bernoulli_in_place(fresh(self), p, generator)


@rule("bernoulli_.float", "bernoulli_.Tensor", tags=Tag.FACTORY | Tag.IGNORES_SELF)
def bernoulli_in_place(self: Tensor, p: Tensor | float, generator: object) -> Tensor:
    if isinstance(p, Tensor):
        require_broadcasts_to(p.shape, self.shape, "p")
    else:
        require_probability(p)
    require_distinct_elements(self)
    return self


def require_probability(p: float) -> None:
    require(0 <= p <= 1, "p must be between 0 and 1, got {}", p)


@rule("multinomial", tags=Tag.OTHER)
def multinomial(self: Tensor, num_samples: Int, replacement: bool, generator: object) -> Tensor:
    require_rank(self, (1, 2), "self")
    require_kind(self.dtype, FLOATING)
    *batch, categories = self.shape
    require(num_samples > 0, "num_samples must be positive, got {}", num_samples)
    message = "{} samples cannot be drawn from {} categories with replacement={}"
    require(categories >= (1 if replacement else num_samples), message, num_samples, categories, replacement)
    return fresh(self, (*batch, num_samples), DType.int64)


@rule("poisson", "_standard_gamma", "_sample_dirichlet", tags=Tag.FACTORY)
def sample_from_parameters(self: Tensor, generator: object) -> Tensor:
    require_kind(self.dtype, FLOATING)
    return fresh(self)


@rule("_standard_gamma_grad", "_dirichlet_grad", tags=Tag.OTHER)
def sample_gradient(self: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        require_same_dtype(self=self, other=other)
        require_shape(other, self.shape, "each operand")
    return fresh(self)


@rule("binomial", tags=Tag.FACTORY)
def binomial(count: Tensor, prob: Tensor, generator: object) -> Tensor:
    require_same_dtype(count=count, prob=prob)
    if not sym_equal(broadcast_shapes(count.shape, prob.shape), count.shape):
        unmodelled("a count that broadcasts")
    return sample_from_parameters(count, generator)
