"""`set_`, and storages that cannot be allocated."""

import pytest

import symshape as ss
from symshape.ops import aten


def test_set_takes_the_storage_of_its_source():
    x, source = ss.empty(2, 3), ss.empty(2, 3)
    earlier_view = x.t()
    assert x.set_(source) is x
    assert x.untyped_storage() is source.untyped_storage() is not earlier_view.untyped_storage()
    assert (x.set_().shape, x.untyped_storage().nbytes(), source.untyped_storage().nbytes()) == ((0,), 0, 24)


@pytest.mark.torch
@pytest.mark.parametrize(
    "place", [(), (1, [2, 2], [1, 4]), (3, [5, 3]), (0, [2, 3]), (2, [], []), (40, [0], [1])]
)
def test_set_on_a_storage_agrees_with_eager(place):
    import torch

    def outcome(library):
        storage = library.empty(10).untyped_storage()
        x = library.ops.aten.set_(library.empty(3, 2).t(), storage, *place)
        return (
            tuple(x.shape),
            x.stride(),
            x.storage_offset(),
            storage.nbytes(),
            x.untyped_storage() is storage,
        )

    assert outcome(ss) == outcome(torch)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: ss.empty(2**62),
        lambda: ss.empty(2**61),
        lambda: aten.empty_strided([3], [2**61]),
        lambda: ss.empty(1).expand(2**62).contiguous(),
        lambda: ss.empty(1).resize_([2**62]),
    ],
)
def test_a_storage_whose_bytes_overflow_is_rejected(allocate):
    with pytest.raises(ss.RejectedError, match=r"more than 2\*\*63 - 1 bytes") as caught:
        allocate()
    assert caught.value.code == "overflow"


def test_the_largest_storages_are_accepted():
    assert ss.empty(2**63 - 1, dtype=ss.uint8).untyped_storage().nbytes() == 2**63 - 1
    assert ss.empty(2**61 - 1).untyped_storage().nbytes() == 2**63 - 4
    assert aten.empty_strided([0, 3], [1, 2**62]).untyped_storage().nbytes() == 0
