import pytest

import symshape as ss


def test_a_tensor_may_have_64_dims_and_no_more():
    assert ss.Tensor([1] * 64).dim() == 64
    for build in (lambda: ss.Tensor([1] * 65), lambda: ss.Tensor([1] * 64).unsqueeze(0)):
        with pytest.raises(ss.LimitError, match="64 dims, got 65"):
            build()
