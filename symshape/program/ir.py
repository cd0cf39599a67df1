"""A program as frozen values. Each statement makes at most one call, and each name is bound once.

The parser brings text into that form: it names nested calls, and renames a name that is bound again.
Positions take no part in equality. To build a program in code:

    B = parse_expr("B")
    main = Function(
        "main",
        [Parameter("x", TensorType(DType.float32, [B, 768]))],
        [
            Check(parse_condition("B % 4 == 0")),
            Label("head", [Assign("y", Call("aten::view.default", [Var("x"), [parse_expr("B // 4"), -1]]))]),
            Assign(("top", "where"), Call("aten::max.dim", [Var("y"), 1], {"keepdim": True})),
        ],
        result=(Var("top"), Var("where")),
    )
    program = Program([Symbol("B", min=1, hint=8)], [main])

`Names` hands out names that are valid and unused.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, TypeAlias

import attrs

from symshape.base import InputError, Position, did_you_mean, shorten
from symshape.devices import UNKNOWN_DEVICE, CompilationConfig, VirtualDevice
from symshape.dims import Condition, Expr, symbols_in
from symshape.program.types import ANY, Type, as_virtual_device, frozen, named_values

Operand: TypeAlias = Any
"""What a call takes: a `Var`, `MetaRef`, `OpaqueValue` or `Slice`; an `Expr` over symbols and integer
variables; None, a bool, int, float, complex or str; a `DType`, `Layout`, `MemoryFormat` or `Device`; or
a tuple of operands, which stands for a list too."""


def _exact(value: Any) -> Any:
    """What equality compares, so that 1, 1.0 and True differ and nan equals itself."""
    if type(value) is tuple:
        return tuple(map(_exact, value))
    if type(value) is dict:
        return frozenset((key, _exact(item)) for key, item in value.items())
    return repr(value) if isinstance(value, bool | float | complex) else value


def _items(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(values)


def _operands(values: Iterable[Operand]) -> tuple[Operand, ...]:
    return tuple(map(frozen, values))


@attrs.frozen(cache_hash=True)
class Origin:
    """`with source("model.py:82", module="layers.0.mlp"):`: the Python code that a statement records."""

    file: str
    line: int | None = None
    module: str = ""

    @cached_property
    def position(self) -> Position:
        return Position(self.file, self.line)

    def __str__(self) -> str:
        return str(self.position)


@attrs.frozen
class Var:
    """A parameter, or the result of an earlier statement."""

    name: str


@attrs.frozen
class MetaRef:
    """`meta["Constant"][0]`. An entry that is a tensor type stands for one tensor that lives throughout."""

    key: str
    index: int


@attrs.frozen
class OpaqueValue:
    """`opaque_value("Generator")`: an argument of which only the kind is known. Operators get it as it is."""

    kind: str


@attrs.frozen
class Slice:
    """`start:stop:step`, in an index."""

    start: Operand = None
    stop: Operand = None
    step: Operand = None


@attrs.frozen
class Call:
    """An operator call. `aten::add.Tensor` and `aten::mm.default` name an overload; `aten::add` picks one."""

    operator: str
    args: tuple[Operand, ...] = attrs.field(default=(), converter=_operands, eq=_exact)
    kwargs: dict[str, Operand] = attrs.field(factory=dict, converter=named_values, eq=_exact)
    if_needed: bool = False
    """`if_needed(aten.contiguous(x))`: like PyTorch's callers, make no call that would change nothing."""


@attrs.frozen
class OpaqueCall:
    """`opaque("lib::op", x, estimate=f32[B])`: a call without a rule, whose result is only estimated.

    `operator` is an overload's name or a whole schema. Observers see an operator whose rule has
    `Tag.OPAQUE`.
    """

    operator: str
    args: tuple[Operand, ...] = attrs.field(default=(), converter=_operands, eq=_exact)
    kwargs: dict[str, Operand] = attrs.field(factory=dict, converter=named_values, eq=_exact)
    estimate: Any = attrs.field(default=None, converter=frozen, eq=_exact)
    """The result: a `TensorType`, an operand such as None or a `Var`, or a tuple of these."""
    flops: Expr | None = None
    bytes: Expr | None = None
    """What the call costs, where that is known."""


@attrs.frozen
class FunctionCall:
    function: str
    args: tuple[Operand, ...] = attrs.field(default=(), converter=_operands, eq=_exact)


@attrs.frozen
class Compute:
    """What Python does itself: `a / b`, `pair[0]`, `x.size(1)`. `operation` is a key of `OPERATIONS`."""

    operation: str
    args: tuple[Operand, ...] = attrs.field(converter=_operands, eq=_exact)


@attrs.frozen
class OnDevice:
    """A hint for the planner. It places the value, and if it is `fixed`, the value's consumers too."""

    value: Operand = attrs.field(converter=frozen, eq=_exact)
    device: VirtualDevice = attrs.field(converter=as_virtual_device)
    fixed: bool = False


@attrs.frozen
class DeviceCopy:
    value: Operand = attrs.field(converter=frozen, eq=_exact)
    source: VirtualDevice = attrs.field(converter=as_virtual_device)
    destination: VirtualDevice = attrs.field(converter=as_virtual_device)


@attrs.frozen
class Note:
    """A fact about a run that no call shows. It computes nothing, and its statement has no target.

    `del x, y`: their storages die here.
    `mark(x, "parameter", "fc.weight")`: what the storage is for, one of `ROLES`, and its full name.
    `resize_storage(x, nbytes)`: the storage has that size from here on.
    `assume("text")`: the rest of the program relies on something that cannot be checked.
    `attention_kernels("cudnn, math")`: what attention tries from here on, in order, or else "default".
    """

    kind: Literal["del", "mark", "resize_storage", "assume", "attention_kernels"]
    args: tuple[Operand, ...] = attrs.field(converter=_operands, eq=_exact)


ROLES = ("parameter", "buffer", "gradient", "optimizer_state")
SAVED_BY = "saved by "
"""With an operator's name, the label of what the call before it saved for the backward pass."""


@attrs.frozen
class Assign:
    """`target = value`. A tuple of names unpacks the value, and `None` drops it."""

    target: str | tuple[str, ...] | None = attrs.field(converter=frozen)
    value: Call | OpaqueCall | FunctionCall | Compute | OnDevice | DeviceCopy | Note | Operand = attrs.field(
        converter=frozen, eq=_exact
    )
    annotation: Type = ANY
    where: Position | None = attrs.field(default=None, eq=False)
    origin: Origin | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target or ()


@attrs.frozen
class Check:
    """`check(B % 4 == 0)`: proved, guarded or deferred, and known from here on."""

    condition: Condition | Var
    message: str = ""
    where: Position | None = attrs.field(default=None, eq=False)
    origin: Origin | None = None

    @property
    def reads(self) -> frozenset[str]:
        """The symbols and variables that it reads."""
        condition = self.condition
        return frozenset([condition.name]) if isinstance(condition, Var) else symbols_in(condition)


@attrs.frozen
class Label:
    """`with label("name", scope=1):`. The attributes, integers and strings, are for its node in a trace."""

    name: str
    body: tuple[Statement, ...] = attrs.field(converter=_items)
    attributes: dict[str, int | str] = attrs.field(factory=dict, converter=named_values, eq=_exact)
    where: Position | None = attrs.field(default=None, eq=False)
    inputs: tuple[Operand, ...] = attrs.field(default=(), converter=_operands, eq=_exact)
    outputs: tuple[Operand, ...] = attrs.field(default=(), converter=_operands, eq=_exact)
    """What its node shows. The outputs may name what the body makes."""
    is_observed: bool = True
    """False for `with unobserved("why"):`, whose calls leave no node and do not count as work."""


Statement: TypeAlias = Assign | Check | Label


@attrs.frozen
class Parameter:
    name: str
    type: Type = attrs.field(default=ANY, converter=frozen)
    where: Position | None = attrs.field(default=None, eq=False)


@attrs.frozen
class Function:
    name: str
    parameters: tuple[Parameter, ...] = attrs.field(converter=_items)
    body: tuple[Statement, ...] = attrs.field(converter=_items)
    result: Operand = attrs.field(default=None, converter=frozen, eq=_exact)
    result_type: Type = attrs.field(default=ANY, converter=frozen)
    result_device: VirtualDevice = attrs.field(default=UNKNOWN_DEVICE, converter=as_virtual_device)
    attributes: dict[str, Any] = attrs.field(factory=dict, converter=named_values, eq=_exact)
    """Open: they are kept and printed. `lifetimes="exact"` says that a storage lives until its `del`."""
    where: Position | None = attrs.field(default=None, eq=False)
    returns_at: Position | None = attrs.field(default=None, eq=False)


@attrs.frozen
class Symbol:
    """`B = symbol(min=1, hint=8)`, or `J = nested_int()`, which has no range or hint of its own."""

    name: str
    min: int | None = 0
    max: int | None = None
    hint: int | None = None
    is_nested: bool = False
    where: Position | None = attrs.field(default=None, eq=False)


@attrs.frozen
class Program:
    symbols: tuple[Symbol, ...] = attrs.field(converter=_items)
    functions: tuple[Function, ...] = attrs.field(converter=_items)
    meta: dict[str, tuple[Any, ...]] = attrs.field(factory=dict, converter=named_values, eq=_exact)
    """The metadata table: a list of constants for each key."""
    config: CompilationConfig | None = None
    """What it was planned for."""
    source: str = attrs.field(default="<program>", eq=False)

    def entry(self, name: str | None = None) -> Function:
        """The function of that name. By default `main`, or the only function."""
        if name is None and len(self.functions) == 1:
            return self.functions[0]
        wanted = name or "main"
        for function in self.functions:
            if function.name == wanted:
                return function
        suggestion = did_you_mean(wanted, (function.name for function in self.functions))
        message = f"there is no function {shorten(wanted)} to start from{suggestion}"
        raise InputError("unknown-function", message, Position(self.source))


def statements_in(body: Iterable[Statement]) -> Iterator[Assign | Check]:
    """The statements in order, with labels opened up."""
    for statement in body:
        if isinstance(statement, Label):
            yield from statements_in(statement.body)
        else:
            yield statement
