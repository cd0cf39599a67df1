"""How inner calls are declared, and the steps that many kernels share.

A declaration takes the rule's result and then the operator's arguments, and makes the calls that PyTorch
makes. If one of them allocates the result, it returns that tensor, so that the memory is counted once.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from symshape.dims import Int, sym_equal
from symshape.ops import hooks
from symshape.ops.binding import UNDEFINED
from symshape.ops.dispatcher import OpOverload
from symshape.ops.inner_calls import Declaration, declarations, run_with_inner_calls, saved_by, saver
from symshape.ops.inner_scripts import MAX_INNER_CALLS
from symshape.ops.mechanisms.checks import unmodelled
from symshape.ops.mechanisms.outputs import fresh, view
from symshape.ops.namespace import aten
from symshape.ops.registry import Function
from symshape.ops.tensor import Tensor
from symshape.tensor import DType, MemoryFormat, Shape, contiguous_format, strided

depends_on_values = depends_on_autograd = depends_on_processor = only_guesses = hooks.note_estimate
"""Call one where the declaration can only guess. If it has no guess, it calls `unmodelled`."""


def _declare(names: Iterable[str], declaration: Declaration) -> None:
    for name in " ".join(names).split():
        assert f"aten::{name}" not in declarations, f"the inner calls of {name} are declared twice"
        declarations[f"aten::{name}"] = declaration


def kernel(
    *names: str, any_device: bool = False, left_to_rule: Callable[..., bool] | None = None
) -> Callable[[Function], Function]:
    """Declare the inner calls of the overloads. A string may hold several names, with spaces between.

    any_device: the calls do not depend on the back end, as those of a view do not.
    left_to_rule: tells from the arguments when the rule itself makes the calls.
    """

    def register(function: Function) -> Function:
        _declare(names, Declaration(function, any_device, left_to_rule=left_to_rule))
        return function

    return register


def saves_original(*names: str) -> None:
    """Autograd clones what these declared overloads overwrite, if their backward needs it."""
    for name in " ".join(names).split():
        declared = declarations[f"aten::{name}"]

        def inner(
            result: Any, self: Tensor, *rest: Any, name: str = name, then: Any = declared.function
        ) -> Any:
            if saver.get() == f"aten::{name.partition('.')[0]}":
                aten.clone.default(self)
            return then and then(result, self, *rest)

        declarations[f"aten::{name}"] = declared._replace(function=inner)


def passing_on_saving(name: str, part: str) -> AbstractContextManager[None]:
    """Within the block, `part` saves for a backward if the composite `name` does."""
    return saved_by(f"aten::{part}" if saver.get() == f"aten::{name}" else None)


def adds_no_calls(*names: str, any_device: bool = False, unless: Callable[..., bool] | None = None) -> None:
    """Declare that PyTorch calls nothing inside them, but for the parts that a composite's rule calls."""
    _declare(names, Declaration(None, any_device, unless))


def call(op: OpOverload, *args: Any, gives: Any, is_leaf: bool = False, **kwargs: Any) -> Any:
    """A call whose result is stated, since it has no rule or its rule would make a new symbol."""
    bound = op.binder.bind(args, kwargs)
    observed = op.binder.as_observed(bound, args, kwargs)
    if is_leaf:
        return hooks.call_watched(op, observed, lambda: gives)
    return hooks.call_watched(op, observed, run_with_inner_calls, op, bound, lambda: gives)


def resized(out: Tensor, like: Tensor) -> Tensor:
    """What an `out=` tensor becomes, without a call."""
    result = view(out, like.shape, like.stride())
    out.impl.storage.grow_to_hold(result.impl.meta)
    return result


def options(like: Tensor, dtype: DType | None = None) -> dict[str, Any]:
    """The keywords that make a factory follow a tensor."""
    return {"dtype": dtype or like.dtype, "layout": strided, "device": like.device}


def empty(
    like: Tensor,
    shape: Iterable[Int] | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    sizes = like.shape if shape is None else tuple(shape)
    return aten.empty.memory_format(sizes, **options(like, dtype), memory_format=memory_format)


def zeros(like: Tensor, shape: Iterable[Int] | None = None, dtype: DType | None = None) -> Tensor:
    return aten.zeros.default(like.shape if shape is None else tuple(shape), **options(like, dtype))


def placeholder(like: Tensor, dtype: DType | None = None) -> Tensor:
    """An empty tensor that a kernel will resize."""
    return empty(like, (0,), dtype)


def into(op: OpOverload, out: Tensor, result: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Call an `out=` overload, which leaves `out` laid out as `result`."""
    after = out if sym_equal(out.shape, result.shape) else resized(out, result)
    kwargs[op.schema.outs[0].name] = out
    call(op, *args, **kwargs, gives=after)
    return after


def contiguous(tensor: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """C++ calls the operator only if there is something to do."""
    if tensor.is_contiguous(memory_format):
        return tensor
    return aten.contiguous.default(tensor, memory_format=memory_format)


def each_contiguous(*tensors: Tensor | None) -> None:
    for tensor in tensors:
        if tensor is not None:
            contiguous(tensor)


def expanded(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor if sym_equal(tensor.shape, shape) else aten.expand.default(tensor, shape)


def converted(tensor: Tensor, dtype: DType) -> Tensor:
    return tensor if tensor.dtype is dtype else aten.to.dtype(tensor, dtype)


def restrided(
    tensor: Tensor, sizes: Iterable[Int], strides: Iterable[Int], offset: Int | None = None
) -> Tensor:
    sizes, strides = tuple(sizes), tuple(strides)
    made = view(tensor, sizes, strides, offset)
    call(aten.as_strided.default, tensor, sizes, strides, offset, gives=made)
    return made


def fill(tensor: Tensor, value: Any) -> Tensor:
    """Unlike a user, a kernel may fill a tensor whose elements overlap."""
    call(aten.fill_.Scalar, tensor, value, gives=tensor)
    return tensor


def copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    call(aten.copy_.default, target, source, non_blocking, gives=target)
    return target


def unseen(like: Tensor, shape: Iterable[Int] | None = None, dtype: DType | None = None) -> Tensor:
    """A tensor that a kernel allocates without a call."""
    return fresh(like, shape, dtype)


def or_undefined(tensor: Tensor | None) -> Any:
    return UNDEFINED if tensor is None else tensor


def turns(count: Int) -> range:
    """The turns of a loop in a kernel. Each makes two calls or more."""
    if not isinstance(count, int) or count > MAX_INNER_CALLS // 2:
        unmodelled("a loop over a symbolic size, or a very long one")
    return range(count)
