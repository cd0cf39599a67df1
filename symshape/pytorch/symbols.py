"""Symbols and expressions, between a symshape `ShapeEnv` and PyTorch's."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import cached_property, reduce
from typing import Any

import torch
from torch.fx.experimental import symbolic_shapes

from symshape.base import InputError, UnsupportedError
from symshape.dims import (
    Expr,
    Poly,
    ShapeEnv,
    SymInt,
    ambient_env,
    translate_sympy,
)
from symshape.pytorch.private import ConstantSource, FakeTensorMode, NestedIntNode

_LINK = "_symshape_link"
_THEIR_FUNCTIONS = {"//": operator.floordiv, "%": operator.mod, "min": torch.sym_min, "max": torch.sym_max}


class Link:
    """Two environments that mirror each other. Each holds the link, so a symbol crosses only once."""

    def __init__(self, ours: ShapeEnv, theirs: Any) -> None:
        self.ours, self.theirs = ours, theirs
        self._imported: dict[Any, SymInt] = {}
        self._exported: dict[str, Any] = {}
        vars(ours).setdefault(_LINK, self)
        vars(theirs).setdefault(_LINK, self)

    @staticmethod
    def of_ours(env: ShapeEnv) -> Link:
        theirs = {"specialize_zero_one": False, "duck_shape": False}
        return vars(env).get(_LINK) or Link(env, symbolic_shapes.ShapeEnv(**theirs))

    @staticmethod
    def of_theirs(shape_env: Any, env: ShapeEnv | None = None) -> Link:
        link: Link | None = vars(shape_env if env is None else env).get(_LINK)
        return link if link and link.theirs is shape_env else Link(env or ShapeEnv(), shape_env)

    @cached_property
    def fake_mode(self) -> Any:
        return FakeTensorMode(shape_env=self.theirs, allow_non_fake_inputs=True)

    def _import_symbol(self, symbol: Any) -> SymInt:
        if symbol not in self._imported:
            name = symbol.name
            bounds, hint = self.theirs.var_to_range[symbol], self.theirs.backed_var_to_val.get(symbol)
            while name in self.ours.symbols:
                name += "_"
            if hint is not None and not hint.is_Integer:
                twin = self.ours.nested_int(name)
            else:
                low, high = (int(each) if each.is_Integer else None for each in (bounds.lower, bounds.upper))
                twin = self.ours.symbol(name, min=low, max=high, hint=None if hint is None else int(hint))
            self.pair(symbol, twin)
        return self._imported[symbol]

    def pair(self, symbol: Any, twin: SymInt) -> None:
        self._imported[symbol] = twin
        self._exported[str(twin)] = self.theirs.create_symintnode(symbol, hint=twin.hint)

    def import_expr(self, expr: Any) -> Any:
        try:
            return translate_sympy(expr, self._import_symbol)
        except InputError as error:
            raise UnsupportedError(
                "no-rule", f"{expr} is not an integer expression that the model has"
            ) from error

    def export_expr(self, expr: Expr) -> Any:
        if not isinstance(expr, Poly):
            return expr
        products = (reduce(operator.mul, map(self._export_atom, atoms), k) for atoms, k in expr.terms.items())
        return reduce(operator.add, products)

    def _export_atom(self, atom: Any) -> Any:
        if atom.kind != "symbol":
            return reduce(_THEIR_FUNCTIONS[atom.kind], map(self.export_expr, atom.args))
        if atom.name not in self._exported:
            symbol = self.ours.symbols[atom.name]
            twin = self._exported[atom.name] = self._create(symbol)
            self._imported[twin.node.nested_int() if symbol.is_nested else twin.node.expr] = symbol
        return self._exported[atom.name]

    def _create(self, symbol: SymInt) -> Any:
        if symbol.is_nested:
            return torch.SymInt(NestedIntNode(id(self) + len(self._exported), 1))
        if symbol.hint is None:
            with self.theirs.ignore_fresh_unbacked_symbols():
                twin = self.theirs.create_unbacked_symint()
        else:
            source = ConstantSource(str(symbol))
            expr = self.theirs.create_unspecified_symbol(
                symbol.hint, source, symbolic_shapes.DimDynamic.DYNAMIC
            )
            twin = self.theirs.create_symintnode(expr, hint=symbol.hint, source=source)
        low, high = self.ours.bounds(symbol)
        symbolic_shapes.constrain_range(twin, min=low, max=high)
        return twin

    def import_nested(self, identity: int) -> SymInt:
        if identity not in self._imported:
            twin = self._imported[identity] = self.ours.nested_int()
            self._exported[str(twin)] = torch.SymInt(NestedIntNode(identity, 1))
        return self._imported[identity]


def import_number(value: Any, env: ShapeEnv | None = None) -> Any:
    """Our form of an `int`, or of torch's `SymInt` or `SymBool`."""
    if not isinstance(value, torch.SymInt | torch.SymBool):
        return value
    node = value.node
    if getattr(node, "shape_env", None) is not None:
        return Link.of_theirs(node.shape_env, env).import_expr(node.expr)
    if isinstance(value, torch.SymBool) or not node.is_nested_int():
        return bool(value) if isinstance(value, torch.SymBool) else int(value)
    # Outside a fake mode, a ragged size belongs to no environment of PyTorch's.
    return Link.of_ours(env or ambient_env()).import_nested(node.nested_int()) * node.nested_int_coeff()


def mirroring_env(numbers: Iterable[Any]) -> ShapeEnv | None:
    """Ours for the first number that has an environment of PyTorch's. A ragged size beside it goes there."""
    theirs = (getattr(getattr(each, "node", None), "shape_env", None) for each in numbers)
    return next((Link.of_theirs(each).ours for each in theirs if each is not None), None)


def export_number(value: Any) -> Any:
    return Link.of_ours(value.env).export_expr(value.form) if isinstance(value, SymInt) else value
