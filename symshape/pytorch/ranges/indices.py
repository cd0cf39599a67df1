"""Where a program's indices stay in range, for indices that follow from the sizes, as positions do.

The model holds no elements, so no rule sees `arange(S)` run past the end of a position table. This follows
the least and the greatest element of such tensors. Both are really attained, so a breach is a real error.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from symshape.base import Position
from symshape.dims import Bool, Int, SymInt, known, product, sym_all, sym_any, sym_max, sym_min
from symshape.ops import Tensor, tensors_in
from symshape.program import Program, Step, run_program
from symshape.tensor import Storage

# By operator: the names of the table, of its indices, and of the dim, which is otherwise the first.
_LOOKUPS = {
    "embedding": ("weight", "indices", None),
    **dict.fromkeys(("index_select", "gather", "scatter", "scatter_add"), ("self", "index", "dim")),
    **dict.fromkeys(("index_add", "index_copy"), ("self", "index", "dim")),
}
_LOSSES = ("cross_entropy_loss", "nll_loss", "nll_loss_nd")
_SUBSCRIPTS = ("index", "index_put")
_COPIES = ("to", "_to_copy", "clone", "contiguous", "repeat", "reshape", "flatten", "type_as")
_FILLS = {"ones": 1, "ones_like": 1, "new_ones": 1, "zeros": 0, "zeros_like": 0, "new_zeros": 0}


class Requirement(NamedTuple):
    condition: Bool
    extremes: tuple[Int, Int]
    size: Int
    operator: str
    where: Position | None


class _Extremes(NamedTuple):
    least: Int
    greatest: Int


class _Ramp(NamedTuple):
    """A storage whose element `i` is `first + i * step`, so that each view's extremes are known."""

    first: Int
    step: int


class _Whole(NamedTuple):
    """A storage of which only the extremes are known."""

    extremes: _Extremes
    length: Int


class _Random:
    """A storage of random integers, such as tokens."""


def index_requirements(program: Program) -> tuple[list[Requirement], list[Position | None]]:
    """Also the places of the lookups whose indices it could not follow."""
    follower = _Follower()
    run_program(program, on_step=follower.step)
    return follower.requirements, follower.unknown


class _Follower:
    def __init__(self) -> None:
        self.requirements: list[Requirement] = []
        self.unknown: list[Position | None] = []
        self._contents: dict[Storage, _Ramp | _Whole | _Random] = {}

    def step(self, step: Step) -> None:
        if step.op is None:
            return
        name, schema = step.op.base_name.removeprefix("aten::").removesuffix("_"), step.op.schema
        given = {each.name: value for each, value in zip(schema.arguments, step.args)} | step.kwargs
        where = step.statement.origin.position if step.statement.origin else None
        for indices, size, lowest in _lookups(name, given):
            if extremes := self._extremes(indices):
                fits = sym_all([extremes.least >= lowest, extremes.greatest < size])
                if name in _LOSSES:  # an extreme that is ignored says nothing of the other targets
                    fits = sym_any([fits, *(each == given.get("ignore_index", -100) for each in extremes)])
                condition = fits if known(indices.numel() > 0) else sym_any([indices.numel() == 0, fits])
                self.requirements.append(Requirement(condition, extremes, size, step.op.name, where))
            else:
                self.unknown.append(where)
        result = step.result
        contents = self._contents_of(name, given, result) if isinstance(result, Tensor) else None
        for written in tensors_in([given.get(each.name) for each in schema.arguments if each.is_written]):
            self._contents.pop(written.untyped_storage(), None)
        if contents is not None:
            storage = result.untyped_storage()
            is_new = all(each.untyped_storage() is not storage for each in tensors_in([*given.values()]))
            if is_new or (schema.is_in_place and self._is_alone(result)):
                self._contents[storage] = contents

    @staticmethod
    def _is_alone(tensor: Tensor) -> bool:
        """Whether it spans its storage."""
        nbytes = tensor.untyped_storage().nbytes()
        return nbytes is not None and known(_distinct_count(tensor) * tensor.dtype.itemsize == nbytes)

    def _contents_of(
        self, name: str, given: dict[str, Any], result: Tensor
    ) -> _Ramp | _Whole | _Random | None:
        if name == "randint" or (name in _COPIES and self._is_random(given["self"])):
            return _Random()
        # A narrow dtype would wrap or round anything but a mask's 0 and 1.
        is_wide = result.dtype.itemsize >= 4
        if name == "arange":
            first, step = given.get("start", 0), given.get("step", 1)
            return (
                _Ramp(first, step)
                if is_wide and isinstance(first, int | SymInt) and type(step) is int
                else None
            )
        extremes = self._computed(name, given)
        if extremes is None or not (is_wide or known(sym_all([extremes.least >= 0, extremes.greatest <= 1]))):
            return None
        return _Whole(extremes, _distinct_count(result))

    def _is_random(self, value: Any) -> bool:
        return isinstance(value, Tensor) and isinstance(self._contents.get(value.untyped_storage()), _Random)

    def _computed(self, name: str, given: dict[str, Any]) -> _Extremes | None:
        if name in _FILLS or "fill_value" in given:
            return self._extremes(_FILLS.get(name, given.get("fill_value")))
        x: Any = given.get("self")
        y = given.get("other")
        if name == "ne" and self._is_random(x) and type(y) is int:
            return _Extremes(1, 1)  # on the draws that have no padding token
        if (a := self._extremes(x)) is None or name in _COPIES:
            return a
        if name == "neg":
            return _Extremes(-a.greatest, -a.least)
        if name == "ne" and type(y) is int and type(a.least) is int and known(a.least == a.greatest):
            return _Extremes(*[int(a.least != y)] * 2)
        if rising := _rising_function(name, given):
            return _Extremes(*map(rising, a))
        if name == "cumsum" and x.dim() and known(sym_all([a.least == a.greatest, a.least >= 0])):
            return _Extremes(a.least, a.least * x.shape[given["dim"]])
        if (
            name not in ("add", "sub", "mul")
            or given.get("alpha", 1) != 1
            or (b := self._extremes(y)) is None
        ):
            return None
        if not (known(a.least == a.greatest) or known(b.least == b.greatest) or _vary_apart(x, y)):
            return None
        if name != "mul":
            low, high = (b.least, b.greatest) if name == "add" else (-b.greatest, -b.least)
            return _Extremes(a.least + low, a.greatest + high)
        products = [p * q for p in a for q in b]
        return _Extremes(reduce(sym_min, products), reduce(sym_max, products))

    def _extremes(self, value: Any) -> _Extremes | None:
        """If it has elements."""
        if not isinstance(value, Tensor):
            return _Extremes(value, value) if isinstance(value, int | SymInt) else None
        contents = self._contents.get(value.untyped_storage())
        if isinstance(contents, _Ramp):
            span = sum((size - 1) * stride for size, stride in zip(value.shape, value.stride()))
            first = contents.first + contents.step * value.storage_offset()
            return _Extremes(*(first, first + contents.step * span)[:: 1 if contents.step > 0 else -1])
        if not isinstance(contents, _Whole):
            return None
        is_constant = known(contents.extremes.least == contents.extremes.greatest)
        return contents.extremes if is_constant or known(_distinct_count(value) == contents.length) else None


def _rising_function(name: str, given: dict[str, Any]) -> Callable[[Int], Int] | None:
    """What the call does to each element, if that never puts a greater one below a lesser."""
    divisor, low, high = map(given.get, ("other", "min", "max"))
    if name == "floor_divide" or (name == "div" and given.get("rounding_mode") == "floor"):
        return (lambda x: x // divisor) if type(divisor) is int and divisor > 0 else None
    if name.startswith("clamp") and all(isinstance(each, int | SymInt | None) for each in (low, high)):

        def clamped(x: Int) -> Int:
            x = x if low is None else sym_max(x, low)
            return x if high is None else sym_min(x, high)

        return clamped
    return None


def _distinct_count(tensor: Tensor) -> Int:
    return product(size for size, stride in zip(tensor.shape, tensor.stride()) if not known(stride == 0))


def _vary_apart(x: Any, y: Any) -> bool:
    """Whether each element of one meets each element of the other, as a row and a column do."""
    return all(known(a == 1) or known(b == 1) for a, b in zip(x.shape[::-1], y.shape[::-1]))


def _lookups(name: str, given: dict[str, Any]) -> Iterator[tuple[Tensor, Int, Int]]:
    """The indices of a call, the size that they index, and the lowest that is allowed."""
    if name in _LOOKUPS:
        table, indices, dim = _LOOKUPS[name]
        if given[table].dim():
            yield given[indices], given[table].shape[given[dim] if dim else 0], 0
    elif name in _LOSSES and not given["target"].dtype.is_floating_point:
        yield given["target"], given["self"].shape[min(given["self"].dim() - 1, 1)], 0
    elif name == "one_hot" and not known(given.get("num_classes", -1) == -1):
        yield given["self"], given["num_classes"], 0
    elif name in _SUBSCRIPTS:
        position = 0
        for index in given["indices"]:
            is_mask = isinstance(index, Tensor) and index.dtype.itemsize == 1
            if isinstance(index, Tensor) and not is_mask:
                yield index, given["self"].shape[position], -given["self"].shape[position]
            position += index.dim() if is_mask else 1
