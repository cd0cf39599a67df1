import pytest

import symshape as ss
from symshape.testing import check_subclass, subclass_problems
from symshape.testing.wrappers import wrapped


def kinds(tensor):
    return {problem.kind for problem in subclass_problems(tensor)}


def subclass(policy, **answers):
    overrides = {f"override_{name}": lambda self, *_, v=value: v for name, value in answers.items()}
    return type("Mine", (ss.Tensor,), overrides, policy=policy)


@pytest.mark.parametrize("in_cpp", [False, True])
@pytest.mark.parametrize("policy", ss.SizesStridesPolicy)
def test_a_faithful_wrapper_passes(policy, in_cpp):
    check_subclass(lambda x: wrapped(x, policy, in_cpp=in_cpp, hides=False), examples=50)


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"dim": 3}, "dim() is 3"),
        ({"numel": 7}, "numel() is 7"),
        ({"sizes": (6,)}, "a stride for each size"),
        ({"sizes": (2, -3)}, "negative"),
        ({"strides": (1, 2)}, "is_contiguous(contiguous_format) is True"),
        ({"is_non_overlapping_and_dense": False}, "is_non_overlapping_and_dense() is False"),
        ({"is_strides_like": True}, "is_strides_like(channels_last) is True"),
    ],
)
def test_overrides_that_contradict_each_other(answers, words):
    problems = subclass_problems(subclass("sizes", **answers)([2, 3]))
    assert any(kind == "contradiction" and words in message for kind, message in problems)


@pytest.mark.parametrize(("policy", "name"), [("default", "strides"), ("strides", "sizes")])
def test_an_override_that_the_policy_never_reaches(policy, name):
    assert kinds(subclass(policy, **{name: (3, 1)})([2, 3])) == {"unreached"}


def test_a_virtual_that_the_policy_never_reaches():
    class Forgetful(ss.TensorImpl):
        def dim_custom(self):
            return 2

    assert kinds(Forgetful([2, 3])) == {"unreached"}


@pytest.mark.parametrize(
    "make", [lambda env: env.symbol("B", hint=2), ss.ShapeEnv.unbacked, ss.ShapeEnv.nested_int]
)
def test_a_symbol_hidden_from_the_bit(make):
    size = make(ss.ShapeEnv())
    assert kinds(subclass("sizes", sizes=(size, 3))([2, 3])) == {"hidden-symbol"}
    assert kinds(subclass("sizes", sizes=(size, 3))([size, 3])) == set()


@pytest.mark.parametrize("hint", [4, None])
def test_a_guard_added_by_looking_is_found_and_not_kept(hint):
    class Pins(ss.Tensor, policy="sizes"):
        def override_sizes(self):
            return [int(size) for size in self.impl.meta.sizes]

    env = ss.ShapeEnv()
    assert kinds(Pins([env.symbol("B", hint=hint)])) == {"guard"}
    assert not env.guards


def test_an_override_that_raises():
    assert kinds(subclass("sizes", sizes="23")([2, 3])) == {"error"}


class Transposed(ss.Tensor, policy="strides"):
    def __init__(self, x):
        super().__init__(x.shape)

    def override_strides(self):
        return ss.Tensor(self.impl.meta.sizes[::-1]).stride()[::-1]


def test_the_sweep_gives_the_smallest_layout_and_a_reproduction():
    with pytest.raises(AssertionError, match=r"x = ss.Tensor\(\[2, 2\], \[2, 1\]\)") as caught:
        check_subclass(Transposed)
    script = "\n".join(line.strip() for line in str(caught.value).partition("To reproduce:")[2].splitlines())
    with pytest.raises(AssertionError, match="contradiction: is_contiguous"):
        exec(script, {"Transposed": Transposed})
    check_subclass(Transposed, ignore="contradiction", examples=30)


def test_the_sweep_tries_symbolic_sizes():
    def hides(x):
        return wrapped(x, ss.SizesStridesPolicy.CUSTOM_SIZES, in_cpp=False, hides=True)

    check_subclass(hides, symbolic=False, examples=30)
    with pytest.raises(AssertionError, match="hidden-symbol") as caught:
        check_subclass(hides)
    script = "\n".join(line.strip() for line in str(caught.value).partition("To reproduce:")[2].splitlines())
    with pytest.raises(AssertionError, match="hidden-symbol"):
        exec(script, {"hides": hides})


def test_a_maker_that_refuses_everything_is_an_error():
    with pytest.raises(ss.InputError, match="must make an instance from one plain symshape tensor"):
        check_subclass(lambda x, y: x, examples=5)
    with pytest.raises(ss.InputError, match="expected a symshape or torch tensor"):
        check_subclass(3)


def test_a_typo_in_the_constructor_is_no_refusal():
    def make(x):
        return ss.Tensor(x.sizes if x.dim() else [])

    with pytest.raises(AssertionError, match="error: making it raises AttributeError"):
        check_subclass(make)
    check_subclass(make, where=lambda x: x.dim() == 0)
    with pytest.raises(ss.InputError, match="widen `where`"):
        check_subclass(make, where=lambda x: False)


def test_a_constructor_that_pins_every_size():
    with pytest.raises(AssertionError, match="guard: making it pins every size"):
        check_subclass(lambda x: ss.Tensor([int(size) for size in x.shape]))
    check_subclass(lambda x: ss.Tensor([*x.shape[:-1], int(x.shape[-1])]))


def test_ignore_is_checked_as_for_an_operator():
    with pytest.raises(ss.InputError, match=r"cannot ignore 'gaurd' \(did you mean guard\?\)"):
        check_subclass(Transposed, ignore="gaurd")


def test_too_few_instances_are_no_pass():
    with pytest.raises(ss.InputError, match="but min_valid is 100"):
        check_subclass(lambda x: x, where=lambda x: x.shape == (2,), min_valid=100)
