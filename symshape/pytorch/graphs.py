"""Translate a `torch.export` graph into a program."""

import math
import operator
import os
import warnings
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.fx.node import map_aggregate

from symshape.base import UnsupportedError
from symshape.dims import Condition, ShapeEnv, SymBool, SymInt, form_of
from symshape.ops import Tensor, find_op, overload_names
from symshape.program import (
    Assign,
    Call,
    Check,
    Compute,
    Function,
    Names,
    OpaqueCall,
    Operand,
    Parameter,
    Program,
    Statement,
    Symbol,
    Var,
    type_of,
)
from symshape.pytorch.exporting import exported, named_sizes, user_inputs, warn_of_chosen_bounds
from symshape.pytorch.private import OpOverload, sym_sqrt, tree_leaves
from symshape.pytorch.symbols import Link
from symshape.pytorch.tensors import geometry, import_value

aten = torch.ops.aten
_WITHOUT_EFFECT = (aten._assert_tensor_metadata, aten.sym_constrain_range_for_size, aten._assert_async)
_OPERATIONS = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.pow: "**",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.neg: "neg",
    operator.getitem: "item",
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.and_: "and",
    operator.or_: "or",
    torch.sym_not: "not",
    torch.sym_min: "min",
    torch.sym_max: "max",
    sym_sqrt: "sqrt",
    math.sqrt: "sqrt",
}


def capture(model: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> Program:
    program = exported(model, args, kwargs, dynamic_shapes)
    captured = _Translator(program, dict(named_sizes(program, model, dynamic_shapes))).translate()
    if program is not model:
        warn_of_chosen_bounds(captured.symbols, dynamic_shapes)
    return captured


def _symbolic_numbers(value: Any) -> list[Any]:
    numbers = [*value.shape] if isinstance(value, torch.Tensor) else [value]
    return [each for each in numbers if isinstance(each, torch.SymInt | torch.SymBool)]


def _is_about_layout(guard: Any) -> bool:
    """PyTorch's own code asks whether a size is 1 in order to pick strides, which the model does afresh."""
    place = guard.sloc.framework_loc
    is_pytorchs = getattr(place, "filename", "").startswith(os.path.dirname(torch.__file__) + os.sep)
    return is_pytorchs and isinstance(guard.expr, sympy.Ne) and 1 in guard.expr.args


class _Translator:
    def __init__(self, program: Any, names: dict[Any, str]) -> None:
        self._program = program
        sizes = [size for value in user_inputs(program) for size in _symbolic_numbers(value)]
        self._input_symbols = list(dict.fromkeys(s for size in sizes for s in size.node.expr.free_symbols))
        self._env = ShapeEnv()
        self._link = Link(self._env, sizes[0].node.shape_env) if sizes else None
        declared = (self._declare(symbol, names.get(symbol, symbol.name)) for symbol in self._input_symbols)
        self._symbols = list({symbol.name: symbol for symbol in declared}.values())
        self._names = Names(self._env.symbols)
        self._body: list[Statement] = list(self._guards())

    def _declare(self, symbol: Any, name: str) -> Symbol:
        assert self._link is not None
        theirs = self._link.theirs
        bounds = self._program.range_constraints.get(symbol, theirs.var_to_range[symbol])
        # PyTorch's floor of 2 is a device of its tracer, and an exported program does not enforce it.
        low = int(bounds.lower) if bounds.lower.is_Integer and bounds.lower > 2 else 1
        high, hint = (
            int(bounds.upper) if bounds.upper.is_Integer else None,
            theirs.backed_var_to_val.get(symbol),
        )
        declared = Symbol(name, low, high, None if hint is None else int(hint))
        if name not in self._env.symbols:
            self._env.symbol(name, min=low, max=high, hint=declared.hint)
        self._link.pair(symbol, self._env.symbols[name])
        return declared

    def _guards(self) -> Iterator[Check]:
        """The graph is the module only where the tracer's guards hold."""
        if self._link is None:
            return
        conditions: dict[Condition, None] = {}
        for guard in self._link.theirs.guards:
            expr = self._link.theirs.replace(guard.expr)
            try:
                if expr.free_symbols <= set(self._input_symbols) and not _is_about_layout(guard):
                    condition = self._link.import_expr(expr)
                    if isinstance(condition, SymBool) and not self._env.prove(condition):
                        conditions[condition.form] = None
            except UnsupportedError:
                warnings.warn(f"the captured program does not check the guard {expr}", stacklevel=1)
        yield from (Check(condition, "torch.export assumed it") for condition in conditions)

    def translate(self) -> Program:
        signature = self._program.graph_signature
        inputs: list[Parameter] = []
        weights: list[Parameter] = []
        operands = []
        for node, spec in zip(self._program.graph.find_nodes(op="placeholder"), signature.input_specs):
            value = node.meta.get("val")
            if isinstance(value, torch.Tensor):
                parameter = Parameter(self._names.fresh(node.name), self._type(value))
                (inputs if spec.kind.name == "USER_INPUT" else weights).append(parameter)
                operands.append(Var(parameter.name))
            else:
                operands.append(self._literal(value))
        results = self._graph(self._program.graph_module, operands)
        kept = [
            each for each, spec in zip(results, signature.output_specs) if spec.kind.name == "USER_OUTPUT"
        ]
        main = Function("main", inputs + weights, self._body, kept[0] if len(kept) == 1 else kept)
        return Program(self._symbols, [main])

    def _type(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._type(item) for item in value]
        if not isinstance(value, torch.Tensor):
            return self._literal(value)
        return type_of(
            Tensor(*geometry(value, self._env), dtype=import_value(value.dtype), device=str(value.device))
        )

    def _literal(self, value: Any) -> Operand:
        literal = import_value(value, self._env)
        return form_of(literal) if isinstance(literal, SymInt) else literal

    def _follows_from_inputs(self, value: Any) -> bool:
        numbers = [number for leaf in tree_leaves(value) for number in _symbolic_numbers(leaf)]
        return all(number.node.expr.free_symbols <= set(self._input_symbols) for number in numbers)

    def _graph(self, module: Any, arguments: list[Operand]) -> list[Operand]:
        values = dict(zip(module.graph.find_nodes(op="placeholder"), arguments))

        def operand(item: Any) -> Operand:
            return values[item] if isinstance(item, torch.fx.Node) else self._literal(item)

        for node in module.graph.nodes:
            if node.op == "get_attr":
                values[node] = getattr(module, node.target)
            elif node.op == "call_function":
                args, kwargs = map_aggregate((node.args, node.kwargs), operand)
                values[node] = self._call(
                    node, _plain(args), {key: _plain(each) for key, each in kwargs.items()}
                )
        return list(map(operand, tree_leaves(module.graph.output_node().args[0])))

    def _call(self, node: Any, args: Any, kwargs: dict[str, Operand]) -> Operand:
        target, value = node.target, node.meta.get("val")
        if isinstance(value, torch.SymInt) and self._follows_from_inputs(value):
            return self._literal(value)
        if target is operator.getitem and isinstance(args[0], list):
            return args[0][args[1]]
        if target is torch.sym_float or getattr(target, "overloadpacket", None) in _WITHOUT_EFFECT:
            return args[0]
        if target is aten._assert_scalar.default:
            self._body += [Check(args[0])] if isinstance(args[0], Var) else []
            return None
        if target is torch.ops.higher_order.wrap_with_set_grad_enabled:
            return self._graph(args[1], args[2:])
        if target is torch.ops.higher_order.wrap_with_autocast and not args[2]:
            return self._graph(args[4], args[5:])
        if target in _OPERATIONS:
            return self._assign(node, Compute(_OPERATIONS[target], args))
        if isinstance(target, OpOverload):
            return self._assign(node, self._operator_call(target, args, kwargs, value))
        raise UnsupportedError("no-rule", f"a program cannot express {node.name}, a call of {target}")

    def _operator_call(
        self, target: Any, args: Any, kwargs: dict[str, Operand], value: Any
    ) -> Call | OpaqueCall:
        schema = target._schema
        name = f"{schema.name}.{schema.overload_name or 'default'}"
        is_known = name.removesuffix(".default") in overload_names(schema.name)
        if is_known and find_op(name).rule is not None:
            return Call(name, args, kwargs)
        if not self._follows_from_inputs(value):
            message = "it has no rule, and its result depends on data; add one with register_op"
            raise UnsupportedError("no-rule", message, operator=name)
        return OpaqueCall(
            name.removesuffix(".default") if is_known else str(schema), args, kwargs, self._type(value)
        )

    def _assign(self, node: Any, call: Call | OpaqueCall | Compute) -> Operand:
        name = self._names.fresh(node.name)
        self._body.append(Assign(name, call))
        return Var(name)


def _plain(value: Any) -> Any:
    """fx has list types of its own."""
    is_sequence = isinstance(value, list) or type(value) is tuple
    return [_plain(item) for item in value] if is_sequence else value
