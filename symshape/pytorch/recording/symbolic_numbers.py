"""Symbolic numbers as PyTorch's Python and C++ compute with them: a `torch.SymInt` around a `Node`."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import attrs

from symshape.dims import Int, SymBool, SymFloat, SymInt, expect, known, sym_max, sym_min, sym_not
from symshape.program.operations import OPERATIONS
from symshape.tensor import MemoryFormat, flags

# A float whose numerator and denominator are below this scales a size without rounding.
_SMALL = 1 << 16
_LARGEST_SIZE = 1 << 62
# These go on to require two sizes to be equal, which serves for two sizes of 1 too.
_BROADCASTING = ("input_metadata.cpp", "ExpandUtils.cpp", "ExpandUtils.h")
_CONTIGUITY = "Contiguity.h"


class Questions(Protocol):
    held: tuple[SymInt, SymBool] | None
    """A size, and the answer that it is not 1, whose guard may yet prove needless."""

    def ask(self, question: Callable[[Any], Any], subject: Any, message: str = "") -> Any:
        """Answer `question(subject)`, and record the guards that it takes."""

    def write_guards(self) -> None: ...

    def hint(self, size: SymInt) -> int | None: ...

    def shown(self, size: SymInt) -> Int: ...


@attrs.frozen(eq=False)
class Formula:
    """A float that depends on symbols, with the steps that make it, so that a program can repeat them."""

    operation: str
    operands: tuple[Any, ...]

    @property
    def number(self) -> Any:
        return OPERATIONS[self.operation].apply(*map(_number, self.operands))

    def __str__(self) -> str:
        return str(self.number)


def _number(value: Any) -> Any:
    return value.number if type(value) is Formula else value


def _as_ratio(value: Any, is_last_step: bool = True) -> tuple[Int, int] | None:
    """A float as a quotient of integers, if that compares and rounds as the float does."""
    if type(value) is float:
        ratio = value.as_integer_ratio() if math.isfinite(value) else None
        return ratio if ratio and abs(ratio[0]) < _SMALL**2 and ratio[1] < _SMALL else None
    if type(value) is not Formula:
        return value, 1
    left, right = (_as_ratio(each, False) for each in value.operands)
    if left is None or right is None:
        return None
    (a, b), (c, d) = left, right
    if value.operation == "/" and type(c) is int and c > 0 and (is_last_step or c.bit_count() == 1):
        return a * d, b * c
    return {"*": (a * c, b * d), "+": (a * d + c * b, b * d), "-": (a * d - c * b, b * d)}.get(
        value.operation
    )


def _arithmetic(operation: str) -> Callable[[Node, Node], Node]:
    apply = OPERATIONS[operation].apply

    def method(self: Node, other: Node) -> Node:
        a, b = self.value, other.value
        if type(a) is Formula or type(b) is Formula:
            return Node(Formula(operation, (a, b)), self.questions)
        result = apply(a, b)
        return Node(Formula(operation, (a, b)) if type(result) is SymFloat else result, self.questions)

    return method


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Node, Node], Node]:
    def method(self: Node, other: Node) -> Node:
        a, b = self.value, other.value
        if type(b) is int and b > _LARGEST_SIZE and type(a) is SymInt:
            a = 0  # the end of `x[:]`, which no size reaches
        if type(a) is not Formula and type(b) is not Formula:
            return Node(compare(a, b), self.questions)
        if (left := _as_ratio(a)) and (right := _as_ratio(b)):
            return Node(compare(left[0] * right[1], right[0] * left[1]), self.questions)
        return Node(compare(self.guard_float(), other.guard_float()), self.questions)

    return method


def _layout_flag(flag: Callable[..., Any], *memory_format: MemoryFormat) -> Callable[..., Node]:
    def method(self: Node, sizes: list[Node], strides: list[Node]) -> Node:
        geometry = (tuple(node.value for node in nodes) for nodes in (sizes, strides))
        return Node(flag(*geometry, *memory_format), self.questions)

    return method


def _on_value(function: Callable[..., Any]) -> Callable[..., Node]:
    """What has no symbolic form takes the values of its operands, and so fixes their symbols."""

    def method(self: Node, *others: Any) -> Node:
        values = (each.concrete() if type(each) is Node else each for each in (self, *others))
        return Node(function(*values), self.questions)

    return method


class Node:
    """The methods are those that PyTorch calls on its own `SymNode`."""

    __slots__ = ("questions", "size", "value")
    shape_env = constant = None

    def __init__(self, value: Any, questions: Questions) -> None:
        self.value = value
        self.questions = questions
        self.size: SymInt | None = None
        """If it is the condition `size == 1`, that size."""

    def is_int(self) -> bool:
        return type(self.value) is SymInt or type(self.value) is int

    def is_bool(self) -> bool:
        return type(self.value) is SymBool or type(self.value) is bool

    def is_float(self) -> bool:
        return type(self.value) is Formula or type(self.value) is float

    def is_constant(self) -> bool:
        return type(self.value) in (int, bool, float)

    def is_symbolic(self) -> bool:
        return not self.is_constant()

    def is_nested_int(self) -> bool:
        return False

    def maybe_as_int(self) -> int | None:
        return self.value if type(self.value) is int else None

    def maybe_as_bool(self) -> bool | None:
        return self.value if type(self.value) is bool else None

    def maybe_as_float(self) -> float | None:
        return self.value if type(self.value) is float else None

    @property
    def pytype(self) -> type:
        return int if self.is_int() else bool if self.is_bool() else float

    @property
    def hint(self) -> Any:
        return self.value if self.is_constant() else getattr(self.value, "hint", None)

    def has_hint(self) -> bool:
        return self.hint is not None

    @property
    def expr(self) -> Any:
        import sympy

        return sympy.S(self.value) if self.is_constant() else self.value.expr

    def wrap_int(self, value: Any) -> Node:
        return Node(value, self.questions)

    wrap_bool = wrap_float = wrap_int

    def clone(self) -> Node:
        return self

    pos = clone

    def __deepcopy__(self, memo: object) -> Node:
        return self

    def __repr__(self) -> str:
        return f"{self.value}"

    def guard_bool(self, *place: object) -> bool:
        return self.value if type(self.value) is bool else bool(self.questions.ask(bool, self.value))

    def guard_int(self, *place: object) -> int:
        if type(self.value) is int:
            return self.value
        return int(self.questions.ask(int, self.value, f"the code needs {self.value} as a Python number"))

    def guard_float(self, *place: object) -> float:
        if type(self.value) is not Formula:
            return float(self.value if self.is_constant() else self.guard_int())
        operands = (Node(each, self.questions).concrete() for each in self.value.operands)
        return float(OPERATIONS[self.value.operation].apply(*operands))

    def concrete(self) -> Any:
        return (
            self.guard_int() if self.is_int() else self.guard_bool() if self.is_bool() else self.guard_float()
        )

    bool_ = guard_size_oblivious = guard_bool
    int_ = guard_int
    evaluate = concrete

    def expect_true(self, *place: object) -> bool:
        return self.value if type(self.value) is bool else bool(self.questions.ask(expect, self.value))

    def statically_known_true(self, *place: object) -> bool:
        return known(self.value)

    def guard_or_false(self, file: builtins.str = "", line: int = 0) -> bool:
        """C++ often asks if a size is 1 where it would go the same way if it were. It says from where."""
        if type(self.value) is bool:
            return self.value
        if self.size is not None and self.questions.hint(self.size) not in (None, 1):
            if file.endswith(_BROADCASTING):
                return False
            if file.endswith(_CONTIGUITY):
                # If the dim's stride is right as well, `mul` comes next, and drops the guard.
                self.questions.write_guards()
                self.questions.held = self.size, self.value
                return False
        if (verdict := self.value.env.prove(self.value)) is not None:
            return bool(verdict)
        return self.has_hint() and self.guard_bool()

    def guard_or_true(self, *place: object) -> bool:
        return self.value if type(self.value) is bool else not self.sym_not().guard_or_false()

    add, sub, _times, mod = map(_arithmetic, "+-*%")
    floordiv = int_floordiv = _arithmetic("//")
    truediv = int_truediv = float_truediv = _arithmetic("/")
    pow = pow_by_natural = float_pow = _arithmetic("**")
    sym_and, sym_or = and_, or_ = _arithmetic("&"), _arithmetic("|")
    bitwise_and, bitwise_or, bitwise_xor = map(_on_value, (operator.and_, operator.or_, operator.xor))
    _equals, ne, lt, le, gt, ge = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )
    lshift, rshift = _on_value(operator.lshift), _on_value(operator.rshift)
    round, is_integer = _on_value(round), _on_value(float.is_integer)
    is_contiguous = _layout_flag(flags.is_contiguous, MemoryFormat.contiguous_format)
    is_channels_last_contiguous_2d = _layout_flag(flags.is_contiguous, MemoryFormat.channels_last)
    is_channels_last_contiguous_3d = _layout_flag(flags.is_contiguous, MemoryFormat.channels_last_3d)
    is_channels_last_strides_2d = _layout_flag(flags.is_strides_like, MemoryFormat.channels_last)
    is_channels_last_strides_3d = _layout_flag(flags.is_strides_like, MemoryFormat.channels_last_3d)
    is_non_overlapping_and_dense = _layout_flag(flags.is_non_overlapping_and_dense)

    def mul(self, other: Node) -> Node:
        if (held := self.questions.held) is not None and held[0] is other.value:
            self.questions.held = None
        return self._times(other)

    def eq(self, other: Node) -> Node:
        if self.value is other.value and type(self.value) is SymInt:
            return Node(True, self.questions)
        result = self._equals(other)
        if type(other.value) is int and other.value == 1 and type(result.value) is SymBool:
            result.size = self.value
        return result

    def sym_min(self, other: Node) -> Node:
        if self.is_int() and other.is_int():
            return Node(sym_min(self.value, other.value), self.questions)
        return self if self.le(other).guard_bool() else other

    def sym_max(self, other: Node) -> Node:
        if self.is_int() and other.is_int():
            return Node(sym_max(self.value, other.value), self.questions)
        return self if self.ge(other).guard_bool() else other

    def sym_not(self) -> Node:
        return Node(sym_not(self.value), self.questions)

    def sym_ite(self, then: Node, otherwise: Node) -> Node:
        return then if self.guard_bool() else otherwise

    def sym_sum(self, nodes: list[Node]) -> Node:
        return Node(sum(node.value for node in nodes), self.questions)

    def neg(self) -> Node:
        return self.mul(self.wrap_int(-1))

    def abs(self) -> Node:
        return self.sym_max(self.neg())

    def sym_float(self) -> Node:
        return self if self.is_float() else self.mul(self.wrap_float(1.0))

    def sym_sqrt(self) -> Node:
        return self.pow(self.wrap_float(0.5))

    def floor(self) -> Node:
        ratio = _as_ratio(self.value)
        return Node(ratio[0] // ratio[1] if ratio else math.floor(self.guard_float()), self.questions)

    def ceil(self) -> Node:
        ratio = _as_ratio(self.value)
        return Node(-(-ratio[0] // ratio[1]) if ratio else math.ceil(self.guard_float()), self.questions)

    def trunc(self) -> Node:
        return self.floor() if self.ge(self.wrap_int(0)).guard_bool() else self.ceil()

    sym_int = trunc
    str = _graph_repr = __repr__
