import re

import pytest

import symshape as ss
from symshape.tensor import DType


def test_a_tensor_may_have_64_dims_and_no_more():
    assert ss.Tensor([1] * 64).dim() == 64
    for build in (lambda: ss.Tensor([1] * 65), lambda: ss.Tensor([1] * 64).unsqueeze(0)):
        with pytest.raises(ss.LimitError, match="64 dims, got 65"):
            build()


@pytest.mark.parametrize(
    ("sizes", "strides", "offset", "elements"),
    [([2, 3], [10, 2], 5, 20), ([3, 4], [0, 1], 0, 4), ([2, 3], [1, 2], 0, 6), ([0, 3], [10, 2], 5, 0)],
)
def test_a_new_storage_reaches_just_to_the_last_element(sizes, strides, offset, elements):
    assert ss.Tensor(sizes, strides, offset).untyped_storage().nbytes() == 4 * elements


def test_an_element_takes_the_bits_that_its_dtype_names():
    for dtype in DType:
        if named := re.fullmatch(r"[a-z]+(\d+)(?:_e\dm\d[a-z]*)?(?:_x(\d))?", dtype.name):
            assert dtype.itemsize == max(int(named[1]) * int(named[2] or 1) // 8, 1), dtype
    assert DType.float4_e2m1fn_x2.itemsize == 1
