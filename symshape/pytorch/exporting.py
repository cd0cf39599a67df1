"""Export a module, and name the symbols of an exported program."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from symshape.base import InputError
from symshape.program import Symbol
from symshape.pytorch.private import combine_args, tree_leaves, tree_map, tree_map_with_path


def exported(model: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> Any:
    if isinstance(model, torch.export.ExportedProgram):
        if args or kwargs:
            raise InputError("bad-argument", "an exported program has its own example inputs; pass none")
        return model
    if not isinstance(model, torch.nn.Module):
        raise InputError(
            "bad-argument", f"expected an nn.Module or an exported program, got {type(model).__name__}"
        )
    if not isinstance(args, tuple):
        raise InputError("bad-argument", f"args must be a tuple such as (x,), got {type(args).__name__}")
    unnamed = tree_map(lambda dim: torch.export.Dim.DYNAMIC if isinstance(dim, str) else dim, dynamic_shapes)
    with model.register_forward_hook(_tensors_and_numbers):
        try:
            return torch.export.export(model, args, kwargs, dynamic_shapes=unnamed)
        except Exception as error:
            error.add_note(
                "torch.export failed. symshape.pytorch.record runs such code as it is, with no export."
            )
            raise


def warn_of_chosen_bounds(symbols: Iterable[Symbol], dynamic_shapes: Any) -> None:
    """Export narrows a size's range, without a word, to the side of a branch that the example took."""
    dims = tree_leaves(dynamic_shapes)
    for symbol in symbols:
        chosen = [
            f"{symbol.name} {relation} {bound}"
            for side, relation, bound in (("min", ">=", symbol.min), ("max", "<=", symbol.max))
            if bound not in (1, None, *(getattr(dim, side, None) for dim in dims))
        ]
        if chosen:
            problem = f"torch.export chose {' and '.join(chosen)}, so the program holds only there"
            warnings.warn(f"{problem}; check_sizes tries the other sizes", stacklevel=4)


def _tensors_and_numbers(module: Any, inputs: Any, output: Any) -> tuple[Any, ...]:
    """Export refuses an output that it cannot open, such as a cache of keys and values."""
    kept = torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool | int | float | None
    return tuple(leaf for leaf in tree_leaves(output) if isinstance(leaf, kept))


def named_sizes(program: Any, model: Any, dynamic_shapes: Any) -> Iterator[tuple[Any, str]]:
    """Each symbol of PyTorch's that `dynamic_shapes` gives a name, with that name."""
    if not isinstance(dynamic_shapes, dict | tuple | list):
        return
    args, kwargs = program.example_inputs
    inputs = combine_args(model.module() if model is program else model, args, kwargs)
    dims_of: dict[int, Any] = {}
    tree_map_with_path(
        lambda path, value, dims: dims_of.setdefault(id(value), dims),
        inputs if isinstance(dynamic_shapes, dict) else type(dynamic_shapes)(inputs.values()),
        dynamic_shapes,
        tree_name="inputs",
    )
    for example, value in zip(tree_leaves((args, kwargs)), user_inputs(program)):
        dims = dims_of.get(id(example))
        for index, dim in dims.items() if isinstance(dims, dict) else enumerate(dims or ()):
            name, size = dim if isinstance(dim, str) else getattr(dim, "__name__", ""), value.shape[index]
            if name.isidentifier() and isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                yield size.node.expr, name


def user_inputs(program: Any) -> list[Any]:
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [node.meta.get("val") for node, spec in zip(nodes, specs) if spec.kind.name == "USER_INPUT"]
