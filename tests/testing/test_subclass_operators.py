import pytest

import symshape as ss
from symshape.testing import Call, check_op, check_subclass

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
QUICK = {"symbolic": False, "examples": 30}


def wrapper(*forgotten, changes=lambda func, result: result):
    from torch.utils._pytree import tree_map_only

    class Wrapper(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __new__(cls, x):
            stated = {"strides": x.stride(), "storage_offset": x.storage_offset(), "dtype": x.dtype}
            kept = {name: value for name, value in stated.items() if name not in forgotten}
            self = cls._make_wrapper_subclass(cls, x.shape, **kept)
            self.inner = x
            return self

        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            args, kwargs = tree_map_only(cls, lambda x: x.inner, (args, kwargs or {}))
            return tree_map_only(torch.Tensor, lambda x: cls(changes(func, x)), func(*args, **kwargs))

    return Wrapper


def failure(subject, **options):
    with pytest.raises(AssertionError) as caught:
        check_subclass(subject, **QUICK | options)
    return str(caught.value)


def test_a_faithful_wrapper_passes_and_says_how_much_was_compared():
    assert check_subclass(wrapper(), **QUICK).valid > 80
    assert check_subclass(wrapper(), operators=["add.Tensor", "cat", "max.dim"], **QUICK).valid > 80


def test_forgotten_strides_are_found_with_a_reproduction():
    script = failure(wrapper("strides", "storage_offset")).partition("To reproduce:")[2]
    script = "\n".join(line.strip() for line in script.splitlines())
    with pytest.raises(AssertionError, match="inner: the result differs from what it holds in strides"):
        exec(script, {"Wrapper": wrapper("strides", "storage_offset")})
    exec(script, {"Wrapper": wrapper()})
    reshape = Call(ss.ops.aten.reshape.default, (ss.Tensor([2, 2], [1, 2]), [4]))
    assert "actual:   raises RuntimeError" in failure(
        wrapper("strides", "storage_offset"), operators=[reshape]
    )


def test_a_forgotten_dtype_and_a_view_that_copies():
    assert "what it holds in dtype" in failure(wrapper("dtype"))
    copies = wrapper(changes=lambda func, x: x.clone() if func is torch.ops.aten.t.default else x)
    assert "differs from the model in aliasing" in failure(copies, where=lambda x: x.is_contiguous())


def test_the_sizes_of_a_computed_result_are_compared_but_not_its_layout():
    def changed(op, change):
        return wrapper(changes=lambda func, x: change(x) if func is op else x)

    assert "in sizes" in failure(changed(torch.ops.aten.sum.dim_IntList, torch.squeeze))
    check_subclass(changed(torch.ops.aten.add.Tensor, torch.Tensor.contiguous), **QUICK)


def test_named_operators_are_held_to_more():
    check_subclass(wrapper("storage_offset"), **QUICK)
    assert "offset" in failure(wrapper("storage_offset"), operators=["slice.Tensor"])
    assert "inner: self differs" in failure(wrapper(), operators=["t_"])


def test_an_operator_that_it_lacks_is_passed_over_unless_named():
    def refuse(func, result):
        raise NotImplementedError

    assert check_subclass(wrapper(changes=refuse), **QUICK).skipped > 40
    with pytest.raises(ss.InputError, match="compared 0 valid calls"):
        check_subclass(wrapper(changes=refuse), operators=["t"], **QUICK)


def test_a_wrappers_view_aliases_what_it_wraps():
    from torch.testing._internal.two_tensor import TwoTensor

    check_op("aten::t", lambda x: TwoTensor(x, x.detach()).t(), tensors="real", examples=50)
    check_subclass(lambda x: TwoTensor(x, x.clone()), **QUICK)


def test_a_jagged_tensor_over_symbolic_sizes():
    def jagged(x):
        return torch.nested.nested_tensor_from_jagged(x, torch.tensor([0, 1]))

    assert check_subclass(jagged, tensors="torch", examples=30).valid > 10
