import copy

import pytest

import symshape as ss
from symshape.ops import aten
from tests.tensor.test_recorded_rows import RECORDED, THROWS, call


class Reporting(ss.Tensor, policy="sizes"):
    def __init__(self, sizes):
        super().__init__([0])
        self.reported = sizes

    def override_sizes(self):
        return self.reported

    def override_strides(self):
        return ss.Tensor(self.reported).stride()


def test_rules_read_overrides_every_time_and_give_plain_tensors():
    env = ss.ShapeEnv()
    x = Reporting([env.symbol("B", min=1), 3])
    product = aten.mm(x, ss.Tensor([3, 5]))
    assert type(product) is ss.Tensor and str(product.shape) == "(B, 5)"
    assert product.has_symbolic_sizes_strides() and not x.has_symbolic_sizes_strides()
    x.reported = [7, 3]
    assert aten.mm(x, ss.Tensor([3, 5])).shape == (7, 5)
    assert env.guards == env.checks == []


def test_every_public_accessor_goes_through_the_override():
    x = Reporting([7, 5, 1])
    assert (x.shape, x.size(), x.impl.sizes()) == ((7, 5, 1),) * 3
    assert (x.size(-1), x.ndim, x.dim(), x.numel(), len(x), x.stride(0)) == (1, 3, 3, 35, 7, 5)
    assert "[7, 5, 1]" in repr(x)


@pytest.mark.parametrize(
    "name", ["shape", "size", "stride", "dim", "numel", "is_contiguous", "symbolic_status"]
)
def test_redefining_an_accessor_is_an_error(name):
    mixin = type("Mixin", (), {name: lambda self: 0})
    for bases, members in [((ss.Tensor,), {name: lambda self: 0}), ((mixin, ss.Tensor), {})]:
        with pytest.raises(TypeError, match=f"redefines {name}"):
            type("Sneaky", bases, members)


def test_redefining_a_cpp_accessor_is_an_error():
    with pytest.raises(TypeError, match="redefines sizes"):
        type("Sneaky", (ss.TensorImpl,), {"sizes": lambda self: ()})


def test_a_misspelled_override_or_policy_is_an_error():
    with pytest.raises(ss.InputError, match="did you mean override_sizes"):
        type("Typo", (ss.Tensor,), {"override_size": lambda self: ()})
    with pytest.raises(ss.InputError, match="no policy"):
        type("Typo", (ss.Tensor,), {}, policy="size")


def test_a_subclass_is_offered_a_call_before_its_base_and_may_pass():
    offers = []

    class Base(ss.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            offers.append(cls.__name__)
            return NotImplemented if cls is not Base else cls(func.redispatch(*args, **kwargs).shape)

    class Derived(Base):
        pass

    assert type(aten.add(Base([2]), Derived([2]))) is Base
    assert offers == ["Derived", "Base"]
    with pytest.raises(ss.UnsupportedError, match="NotImplemented"):
        aten.neg(Derived([2]))


BUILT_IN = {
    "jagged NestedTensor": lambda: ss.JaggedTensor(ss.Tensor([6, 3]), 2, ss.ShapeEnv().nested_int("j1")),
    "sparse_coo": lambda: ss.SparseTensor([3, 3]),
    "sparse_csr": lambda: ss.SparseTensor([3, 3], layout=ss.Layout.sparse_csr),
}


@pytest.mark.parametrize("kind", BUILT_IN)
def test_shipped_subclasses_answer_as_pytorchs_do(kind):
    rows = [row for row in RECORDED["builtin_tensors"] if row["state"]["tensor"] == kind]
    tensor = BUILT_IN[kind]()
    ours = [call(tensor.impl if row["caller"] == "c++" else tensor, row["accessor"]) for row in rows]
    assert ours == [row.get("value", THROWS).replace("(", "[").replace(")", "]").lower() for row in rows]
    assert tensor.has_symbolic_sizes_strides() is rows[0]["state"]["symbolic_bit"]


@pytest.mark.parametrize(
    ("form", "status"), [(ss.JaggedTensor, "DEFINITELY"), (ss.PlaceholderJaggedTensor, "MAYBE")]
)
def test_a_jagged_tensor_keeps_its_form_through_operators(form, status):
    x = form(ss.Tensor([6, 3]), 2, ss.ShapeEnv().nested_int("j"))
    y = aten.linear(aten.add(aten.sin(x), x), ss.Tensor([5, 3]))
    assert (type(y), str(y.shape), y.numel(), y.symbolic_status().name) == (form, "(2, j, 5)", 30, status)
    assert aten.relu_(y) is y
    with pytest.raises(ss.UnsupportedError, match="rows"):
        aten.transpose(x, 0, 1)
    with pytest.raises(ss.RejectedError, match="do not match"):
        aten.add(x, form(ss.Tensor([6, 3]), 2, x.shape[1].env.nested_int()))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_symbols_and_has_metadata_of_its_own(duplicate):
    B = ss.ShapeEnv().symbol("B")
    for original in (ss.Tensor([B, 3]), Reporting([B, 3])):
        twin = duplicate(original)
        assert twin.shape[0] - B == 0 and twin.symbolic_status() is original.symbolic_status()
        assert (twin.untyped_storage() is original.untyped_storage()) == (duplicate is copy.copy)
        twin.impl.sym_set_sizes_and_strides([5], [1])
        assert original.impl.meta is not twin.impl.meta
