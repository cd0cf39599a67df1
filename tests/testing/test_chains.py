"""Random chains of calls, in which each call takes an earlier one's result.

Single calls get made-up layouts. Here they get those that other operators give, and a later call can
change, or share the storage of, any earlier tensor.
"""

import os
import re
import warnings
from typing import NamedTuple

import attrs
import pytest

import symshape as ss
from symshape.generation.arguments import draw_call
from symshape.generation.calls import built_in_operators, copied, source
from symshape.generation.choices import Chooser
from symshape.generation.geometry import draw_shape, draw_tensor
from symshape.ops import Tag, tensors_in
from symshape.ops.results import map_values
from symshape.testing import check_soundness
from symshape.testing.symbols import symbolized

CHAINS = 3000 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 300
LENGTH, MAX_ELEMENTS = 8, 5000
# These trust their callers, or fail on values that earlier calls may have made.
UNFIT = re.compile(
    r"^(?!aten::)|::_|backward|cudnn|miopen|batch_norm|pin_|stream|linalg|inverse|power|entropy"
    r"|quantile|histogram|segment|::lu_"
)


def links(tag):
    return [
        op
        for op in built_in_operators()
        if (tag in op.tags if tag else op.rule.is_composite)
        and op.rule.is_pure
        and not UNFIT.search(op.name)
        and [each.type for each in op.schema.arguments[:1]] == ["Tensor"]
    ]


GROUPS = [links(tag) for tag in (*[Tag.METADATA_ONLY] * 2, Tag.COPY, Tag.POINTWISE, Tag.REDUCTION, None)]


@attrs.frozen
class Earlier:
    """The tensor at this place among the chain's inputs and results."""

    place: int


class Chain(NamedTuple):
    inputs: list
    steps: list

    def __repr__(self):
        lines = [f"{op!r}(*{source(args)}, **{source(kwargs)})" for op, args, kwargs in self.steps]
        return "\n".join([f"inputs: {source(self.inputs)}", *lines])

    def run(self, inputs, resolve=lambda op: op, convert=lambda value: value):
        """The inputs and the results of all steps, as they are at the end. Inputs have negative places."""
        results = []

        def value(item):
            if type(item) is not Earlier:
                return convert(item)
            return results[item.place] if item.place >= 0 else inputs[-1 - item.place]

        for op, args, kwargs in self.steps:
            returned = resolve(op)(*map_values(value, args), **map_values(value, kwargs))
            results += returned if isinstance(returned, list | tuple) else [returned]
        return [*inputs, *results]


def extended(choose, chain):
    """The chain with one more call, which may well be invalid."""
    values = chain.run(copied(chain.inputs))[len(chain.inputs) :]
    places = [place for place, each in enumerate(values) if isinstance(each, ss.Tensor)] or [-1]
    taken = choose.pick(places) if choose.one_in(4) else places[-1]
    call = draw_call(choose, choose.pick(choose.pick(GROUPS)), dtypes=[ss.float32], nearly_valid=False)
    inputs, first = list(chain.inputs), call.args[0]
    writes = any(each.is_written for each in call.op.schema.arguments)

    def link(item):
        if not isinstance(item, ss.Tensor):
            return item
        is_twin = (item.shape, item.dtype) == (first.shape, first.dtype) and not writes
        if item is first or is_twin:
            return Earlier(taken)
        inputs.append(item)
        return Earlier(-len(inputs))

    return Chain(inputs, [*chain.steps, (call.op, *map_values(link, (call.args, call.kwargs)))])


def is_usable(chain):
    try:
        tensors = tensors_in(chain.run(copied(chain.inputs)))
    except ss.SymshapeError:
        return False
    is_plain = not any(each.dtype.is_complex or each.has_symbolic_sizes_strides() for each in tensors)
    return is_plain and tensors[-1].dtype is ss.float32 and tensors[-1].numel() <= MAX_ELEMENTS


def nth_chain(index):
    choose = Chooser.seeded(index)
    chain = Chain([draw_tensor(choose, draw_shape(choose, 1, 4), ss.float32)], [])
    with ss.ShapeEnv():
        while len(chain.steps) < LENGTH:
            longer = extended(choose, chain)
            chain = longer if is_usable(longer) else chain
    return chain


@pytest.fixture(scope="module")
def chains():
    return [nth_chain(index) for index in range(CHAINS)]


def described(values, storage_of):
    """Each tensor's metadata, with the place of the first tensor that shares its storage."""
    tensors = [each for each in values if hasattr(each, "stride")]
    storages = [storage_of(each) for each in tensors]
    return [
        (
            tuple(each.shape),
            each.stride(),
            each.storage_offset(),
            str(each.dtype).split(".")[-1],
            storages.index(own),
        )
        for each, own in zip(tensors, storages)
    ]


@pytest.mark.torch
def test_chains_agree_with_eager(chains):
    from symshape.pytorch.tensors import export_value, storage_identity, to_torch
    from symshape.testing.torch_calls import torch_op
    from tests.tools.eager_excuses import excuse_for_accepting

    compared = 0
    for chain in chains:
        called = []

        def resolve(op, called=called):
            called.append(op)
            return torch_op(op)

        try:
            with warnings.catch_warnings(action="ignore"):
                eager = chain.run(to_torch(chain.inputs, "real"), resolve, export_value)
        except (RuntimeError, IndexError, ValueError) as error:
            assert excuse_for_accepting(called[-1], str(error)), f"{called[-1]}: {error}\n{chain}"
            continue
        model = chain.run(copied(chain.inputs))
        assert described(model, ss.Tensor.untyped_storage) == described(eager, storage_identity), chain
        compared += 1
    assert compared > 0.8 * CHAINS


def test_chains_are_sound_on_symbols(chains):
    """Guards may leave a chain only its own sizes, but most must be compared at others too."""
    counts = []
    for chain in chains[: CHAINS // 5]:
        env = ss.ShapeEnv()
        inputs = [symbolized(each, env) for each in chain.inputs]
        try:
            counts.append(len(check_soundness(chain.run, inputs, examples=5, min_valid=1)))
        except Exception as error:
            error.add_note(repr(chain))
            raise
    assert sum(count > 1 for count in counts) > 0.7 * len(counts)
