import pytest

import symshape as ss
from symshape.ops import aten


def test_each_result_is_that_of_the_ordinary_operator():
    tensors = [ss.Tensor([2, 3], [1, 2]), ss.Tensor([4], dtype=ss.int64, device="cuda")]
    first, second = aten._foreach_mul.ScalarList(tensors, [2, 0.5])
    assert (first.stride(), second.dtype, second.device) == ((1, 2), ss.float32, tensors[1].device)
    assert [each.shape for each in aten._foreach_norm(tensors[:1])] == [()]


def test_an_adam_step_on_symbolic_parameters_assumes_nothing():
    env = ss.ShapeEnv()
    n = env.symbol("n")
    weights, grads, means, squares = ([ss.Tensor([n, 8]), ss.Tensor([n])] for _ in range(4))
    assert aten._foreach_add_.Tensor([ss.Tensor([])], ss.Tensor([]), alpha=1.0) is None
    aten._foreach_add_.List(grads, weights, alpha=0.01)
    aten._foreach_lerp_.Scalar(means, grads, 0.1)
    aten._foreach_addcmul_.Scalar(squares, grads, grads, 0.001)
    roots = aten._foreach_sqrt(squares)
    aten._foreach_div_.ScalarList(roots, [0.5, 0.5])
    aten._foreach_addcdiv_.Tensor(weights, means, roots, ss.Tensor([2]))
    assert [str(each.shape) for each in roots] == ["(n, 8)", "(n,)"]
    assert env.guards + env.checks == []


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda x: aten._foreach_sqrt([]), "bad-argument"),
        (lambda x: aten._foreach_add.List([x, x], [x]), "size-mismatch"),
        (lambda x: aten._foreach_add_.List([x], [ss.Tensor([2, 3])]), "size-mismatch"),
        (lambda x: aten._foreach_mul.Tensor([x], x), "rank"),
        (lambda x: aten._foreach_div_.Scalar([ss.Tensor([3], dtype=ss.int64)], 2), "dtype"),
    ],
)
def test_invalid_calls_are_rejected(call, code):
    with pytest.raises(ss.RejectedError) as caught:
        call(ss.Tensor([3]))
    assert caught.value.code == code
