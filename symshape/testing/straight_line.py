"""A generator of programs that run at every value of their symbols."""

from typing import Any

from symshape.dims import Int, ShapeEnv, SymInt, form_of
from symshape.generation.choices import Chooser
from symshape.generation.geometry import draw_dim, draw_rank, draw_size
from symshape.ops import Tensor, find_op
from symshape.ops.results import map_values
from symshape.program import (
    Assign,
    Call,
    Function,
    Label,
    Names,
    Parameter,
    Program,
    Statement,
    Symbol,
    Var,
    type_of,
)

_UNARY = ("relu", "neg", "tanh", "gelu", "clone", "contiguous", "alias")
_BINARY = ("add.Tensor", "mul.Tensor", "sub.Tensor", "maximum")
_MAX_RANK = 4


class _Builder:
    def __init__(self, choose: Chooser, symbolic: bool) -> None:
        self.choose = choose
        count = choose.integer(1, 2) if symbolic else 0
        self.symbols = [Symbol(name, min=1, hint=draw_size(choose, 1)) for name in "BS"[:count]]
        env = ShapeEnv()
        self._sizes = [env.symbol(each.name, min=each.min, hint=each.hint) for each in self.symbols]
        self._names = Names(env.symbols)
        self.parameters: list[Parameter] = []
        self.values: dict[Var, Tensor] = {}

    def size(self) -> Int:
        options: list[Int] = [*self._sizes, draw_size(self.choose, 1)]
        return self.choose.pick(options)

    def parameter(self, sizes: list[Int]) -> Var:
        name, tensor = self._names.fresh("x"), Tensor(sizes)
        self.parameters.append(Parameter(name, type_of(tensor)))
        self.values[Var(name)] = tensor
        return Var(name)

    def step(self) -> Assign:
        """One more call, most often on the latest value."""
        choose = self.choose
        x = choose.pick([*self.values][::-1]) if choose.one_in(3) else [*self.values][-1]
        shape = list(self.values[x].shape)
        steps = [_unary, _binary, _reduce, _reshape, *([_transpose, _linear, _slice, _cat] if shape else [])]
        operator, *args = choose.pick(steps)(self, x, shape)
        op = find_op(operator)
        name = self._names.fresh("v")
        self.values[Var(name)] = op(
            *map_values(lambda each: self.values[each] if type(each) is Var else each, args)
        )
        operands = map_values(lambda each: form_of(each) if isinstance(each, SymInt) else each, args)
        return Assign(name, Call(f"{op.base_name}.{op.schema.overload or 'default'}", operands))


def _unary(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return [b.choose.pick(_UNARY), x]


def _binary(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    other = [1 if b.choose.one_in(3) else size for size in shape[b.choose.integer(0, len(shape)) :]]
    return [b.choose.pick(_BINARY), x, b.parameter(other) if b.choose.one_in(2) else x]


def _reduce(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return [
        b.choose.pick(("sum.dim_IntList", "amax")),
        x,
        [draw_dim(b.choose, len(shape))],
        b.choose.one_in(2),
    ]


def _reshape(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    if len(shape) < 2 or (len(shape) < _MAX_RANK and b.choose.one_in(2)):
        return ["unsqueeze", x, draw_dim(b.choose, len(shape) + 1)]
    return ["reshape", x, [shape[0] * shape[1], *shape[2:]]]


def _transpose(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return ["transpose.int", x, draw_dim(b.choose, len(shape)), draw_dim(b.choose, len(shape))]


def _linear(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return ["linear", x, b.parameter([b.size(), shape[-1]])]


def _slice(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return ["slice.Tensor", x, draw_dim(b.choose, len(shape)), 0, None, b.choose.integer(1, 3)]


def _cat(b: _Builder, x: Var, shape: list[Int]) -> list[Any]:
    return ["cat", [x, x], draw_dim(b.choose, len(shape))]


def draw_program(choose: Chooser, max_calls: int, symbolic: bool) -> Program:
    builder = _Builder(choose, symbolic)
    builder.parameter([builder.size() for _ in range(draw_rank(choose, 0, _MAX_RANK))])
    body: list[Statement] = []
    for _ in range(choose.integer(1, max_calls)):
        statement = builder.step()
        body.append(Label("block", [statement]) if choose.one_in(6) else statement)
    return Program(builder.symbols, [Function("main", builder.parameters, body, [*builder.values][-1])])
