import random

import pytest

import symshape as ss
from symshape.dims import holds
from symshape.tensor import flags

FLAGS = [
    lambda sizes, strides: flags.is_contiguous(sizes, strides, ss.contiguous_format),
    lambda sizes, strides: flags.is_contiguous(sizes, strides, ss.channels_last),
    lambda sizes, strides: flags.is_contiguous(sizes, strides, ss.channels_last_3d),
    lambda sizes, strides: flags.is_strides_like(sizes, strides, ss.channels_last),
    lambda sizes, strides: flags.is_strides_like(sizes, strides, ss.channels_last_3d),
    flags.is_non_overlapping_and_dense,
]


def random_layout(rng):
    sizes = rng.choices([0, 1, 1, 2, 2, 3, 3], k=rng.choice([0, 1, 2, 3, 4, 4, 4, 5, 5]))
    orders = {4: [1, 3, 2, 0], 5: [1, 4, 3, 2, 0]}
    order = orders.get(len(sizes)) if rng.random() < 0.5 else None
    strides, step = [0] * len(sizes), 1
    for dim in order or rng.sample(range(len(sizes)), len(sizes)):
        strides[dim] = step if rng.random() < 0.85 else rng.randint(0, 7)
        step *= max(sizes[dim], rng.randint(0, 1))
    return tuple(sizes), tuple(strides)


def test_a_symbolic_flag_is_right_at_every_value():
    rng = random.Random(0)
    for _ in range(150):
        sizes, strides = random_layout(rng)
        env, numbers = ss.ShapeEnv(), [*sizes, *strides]
        places = rng.sample(range(len(numbers)), min(2, len(numbers)))
        symbolic = [env.symbol(f"u{i}") if i in places else n for i, n in enumerate(numbers)]
        for flag in FLAGS:
            answer = flag(tuple(symbolic[: len(sizes)]), tuple(symbolic[len(sizes) :]))
            for _ in range(6):
                moved = [rng.choice([n, n, 0, 1, 2]) if i in places else n for i, n in enumerate(numbers)]
                truth = flag(tuple(moved[: len(sizes)]), tuple(moved[len(sizes) :]))
                assert holds(getattr(answer, "form", answer), {f"u{i}": moved[i] for i in places}) is truth
        assert env.guards == env.checks == []


@pytest.mark.torch
def test_flags_agree_with_torch():
    import torch

    rng, aten = random.Random(1), torch.ops.aten
    formats = [torch.contiguous_format, torch.channels_last, torch.channels_last_3d]
    for _ in range(3000):
        sizes, strides = random_layout(rng)
        real = torch.empty_strided(sizes, strides)
        expected = [real.is_contiguous(memory_format=each) for each in formats]
        expected += [aten.is_strides_like_format(real, each) for each in formats[1:]]
        expected.append(aten.is_non_overlapping_and_dense(real))
        assert [flag(sizes, strides) for flag in FLAGS] == expected, (sizes, strides)


def test_a_flag_follows_a_fact_that_arrives_after_it_was_asked():
    env = ss.ShapeEnv()
    u = env.symbol("u", min=1)
    impl = ss.TensorImpl([2, 3, u], [1, 2, 100])
    assert env.prove(impl.sym_is_non_overlapping_and_dense()) is None
    env.check(u == 1)
    assert impl.is_non_overlapping_and_dense() is True


def test_density_of_a_large_all_symbolic_tensor():
    env = ss.ShapeEnv()
    sizes = [env.symbol(f"n{i}", hint=2) for i in range(12)]
    assert ss.TensorImpl(sizes).is_non_overlapping_and_dense() and env.guards == []
    assert ss.TensorImpl(
        sizes, [env.symbol(f"t{i}", hint=2**i) for i in range(12)]
    ).is_non_overlapping_and_dense()


@pytest.mark.parametrize("sizes", [(2**40, 2**40), (2**62, 2), (2**21,) * 3, (2**63, 0)])
def test_too_many_elements(sizes):
    with pytest.raises(ss.RejectedError) as caught:
        ss.Tensor(sizes)
    assert caught.value.code == "overflow"


def test_too_many_elements_at_the_hints():
    with pytest.raises(ss.RejectedError, match="elements"):
        ss.Tensor([ss.ShapeEnv().symbol("n", hint=2**40), 2**40])
