"""Arguments for any operator: valid by construction, and one time in four nearly valid.

Most operators need nothing here: `defaults` draws their arguments from types and names. A backward
operator's come from a forward call, and an `out=` tensor from the result. The rest have a recipe.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from symshape.base import SymshapeError
from symshape.generation.arguments import (  # noqa: F401  (registers the recipes)
    gpu_kernels,
    indexing,
    linear_algebra,
    networks,
    numerics,
    sequences,
    shapes,
    training,
)
from symshape.generation.arguments.defaults import draw_argument, draw_item, dtype_for, usual_dtypes
from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe_for, stem_of
from symshape.generation.arguments.mutations import mutated
from symshape.generation.calls import Call
from symshape.generation.choices import Chooser
from symshape.generation.geometry import COMMON_DTYPES, LAYOUT_KINDS, draw_tensor
from symshape.ops import Argument, OpOverload, Schema, Tag, Tensor, find_op, overload_names, tensors_in
from symshape.ops.out_forms import out_forms
from symshape.ops.registry import functional_op
from symshape.ops.results import map_values
from symshape.tensor import DType

_functional_op = cache(functional_op)
_WRITABLE_LAYOUTS = tuple(kind for kind in LAYOUT_KINDS if kind not in ("expanded", "overlapping"))
# Which result of the forward call a backward operator's argument is, by its name.
_FORWARD_RESULTS = {
    **dict.fromkeys(
        ("grad", "grad_output", "grad_out", "grad_in", "output", "out", "result", "cdist", "pdist"), 0
    ),
    **dict.fromkeys(("indices", "mean", "save_mean", "logsumexp", "total_weight", "buffer", "mask"), 1),
    **dict.fromkeys(("rstd", "save_invstd", "save_var"), 2),
}


class DrawnCall(NamedTuple):
    """A call, and the ways in which it was made doubtful on purpose."""

    call: Call
    is_mutated: bool
    mixes_dtypes: bool
    has_unusual_dtype: bool


def draw_call(choose: Chooser, op: OpOverload, **options: Any) -> Call:
    return draw_with_intent(choose, op, **options).call


def draw_with_intent(
    choose: Chooser,
    op: OpOverload,
    *,
    dtypes: Sequence[DType] = COMMON_DTYPES,
    omitted: Collection[str] = (),
    nearly_valid: bool = True,
) -> DrawnCall:
    """The `omitted` arguments, which must have defaults, are left out."""
    usual = [dtype for dtype in usual_dtypes(stem_of(op.base_name)) if dtype in dtypes]
    draft = CallDraft(op.schema, choose, choose.pick(dtypes if not usual or choose.one_in(2) else usual))
    values = {name: value for name, value in _draw_values(draft).items() if name not in omitted}
    # Whether memory can be pinned depends on the machine.
    changeable = [name for name, value in values.items() if value is not None and name != "pin_memory"]
    if is_mutated := nearly_valid and bool(changeable) and choose.one_in(4):
        name = choose.pick(changeable)
        values[name] = mutated(choose, values[name], len(_first_shape(op.schema, values)))
    mixes = Tag.PROMOTES in op.tags
    others = dtypes if choose.one_in(3 if mixes else 12) else (draft.dtype,)
    arguments = {
        each.name: _laid_out(draft, each, values[each.name], others if index else (draft.dtype,))
        for index, each in enumerate(op.schema.arguments)
        if each.name in values
    }
    call = _as_call(op, arguments | _draw_outs(draft, op, arguments))
    return DrawnCall(call, is_mutated, len(others) > 1, draft.dtype not in usual)


def _as_call(op: OpOverload, arguments: Values) -> Call:
    given = [each for each in op.schema.arguments if each.name in arguments]
    args = tuple(arguments[each.name] for each in given if not each.keyword_only)
    return Call(op, args, {each.name: arguments[each.name] for each in given if each.keyword_only})


def _draw_values(draft: CallDraft) -> Values:
    """Every argument but the `out=` ones, with tensors as `Operand`s."""
    arguments = [each for each in draft.schema.arguments if not each.is_out]
    first = next((each.name for each in arguments if each.element_type == "Tensor"), None)
    given = (recipe_for(draft.stem) or _from_forward_call)(draft)
    if first and first not in given:
        given[first] = given["self"] if "self" in given else _any_first(draft, first)
    values = {each.name: _typed(draft, each, given[each.name]) for each in arguments if each.name in given}
    shape = _first_shape(draft.schema, values)
    for each in arguments:
        if each.name not in values:
            values[each.name] = draw_argument(draft, each, shape)
    if first and list(given) == [first] and not draft.schema.is_in_place and draft.choose.one_in(4):
        values = _with_first_broadcast(draft, values, first)
    return values


def _any_first(draft: CallDraft, name: str) -> Any:
    argument = draft.argument(name)
    assert argument is not None
    return (
        [draft.shape() for _ in range(draft.choose.integer(1, 3))] if "[" in argument.type else draft.shape()
    )


def _with_first_broadcast(draft: CallDraft, values: Values, first: str) -> Values:
    """Let the first operand, too, be smaller than the result."""
    if sum(isinstance(value, Operand) for value in values.values()) < 2 or "backward" in draft.stem:
        return values
    operand = values[first]
    return (
        values | {first: Operand(draft.broadcastable(operand.sizes))} if type(operand) is Operand else values
    )


def _typed(draft: CallDraft, argument: Argument, value: Any) -> Any:
    """A recipe's value as the schema wants it: shapes become operands, and optional ones may be dropped."""
    if argument.element_type != "Tensor":
        is_misfit = isinstance(value, Operand) or isinstance(value, list) != ("[" in argument.type)
        return draw_item(draft, argument, ()) if is_misfit and value is not None else value
    if isinstance(value, list) and argument.type == "Tensor?" and draft.choose.one_in(3):
        return None
    if "[" in argument.type and isinstance(value, list):
        return [Operand(item) if isinstance(item, list) else item for item in value]
    return Operand(value) if isinstance(value, list) else value


def _first_shape(schema: Schema, values: Values) -> Sequence[int]:
    for each in schema.arguments:
        value = values.get(each.name)
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(first, Operand):
            return first.sizes
    size: Sequence[int] = values.get("size") or ()
    return size


def _laid_out(draft: CallDraft, argument: Argument, value: Any, dtypes: Sequence[DType]) -> Any:
    choose = draft.choose

    def convert(item: Any) -> Any:
        if not isinstance(item, Operand):
            return item
        dtype = item.dtype or dtype_for(draft, argument.name) or choose.pick(dtypes)
        if item.strides is not None:
            return Tensor(item.sizes, item.strides, dtype=dtype)
        is_careful = argument.is_written and not choose.one_in(4)
        return draw_tensor(choose, item.sizes, dtype, _WRITABLE_LAYOUTS if is_careful else LAYOUT_KINDS)

    return map_values(convert, value)


def _results(op: OpOverload | None, arguments: Values) -> list[Tensor]:
    """What the model makes of a call, or nothing if it has no answer."""
    try:
        return tensors_in(_as_call(op, arguments).run()) if op else []
    except SymshapeError:
        return []


def _draw_outs(draft: CallDraft, op: OpOverload, arguments: Values) -> Values:
    choose, outs = draft.choose, {}
    results = _results(_functional_op(op.schema), arguments) if op.schema.outs else []
    must_fit = (form := out_forms().get(op.name)) is not None and form.resized == "unknown"
    for index, argument in enumerate(op.schema.outs):
        if "[" in argument.type:
            return {argument.name: [draw_tensor(choose, [*map(int, a.shape)], a.dtype) for a in results]}
        like = results[index] if index < len(results) else Tensor([0], dtype=draft.dtype)
        dtype = choose.pick(COMMON_DTYPES) if choose.one_in(8) else like.dtype
        fits = (choose.one_in(2) or must_fit) and not like.has_symbolic_sizes_strides()
        out = draw_tensor(choose, [*map(int, like.shape)], dtype, _WRITABLE_LAYOUTS) if fits else None
        outs[argument.name] = Tensor([0], dtype=dtype) if out is None else out
    return outs


def _overloads_with_rules(base_name: str) -> list[OpOverload]:
    return [op for op in map(find_op, overload_names(base_name)) if op.rule and not op.schema.outs]


@cache
def _forward_form(base_name: str) -> OpOverload | None:
    if "_backward" not in base_name:
        return None
    name = base_name.partition("_backward")[0]
    candidates = f"{name}_forward", name.replace("::", "::native_"), name
    return next((op for each in candidates for op in _overloads_with_rules(each)), None)


def _from_forward_call(draft: CallDraft) -> Values:
    """A backward operator takes a forward call's arguments and results. Any other gets nothing from here."""
    forward = _forward_form(draft.schema.base_name)
    if forward is None:
        return {}
    forward_draft = CallDraft(forward.schema, draft.choose, draft.dtype)
    values = _draw_values(forward_draft)
    shape = list(_first_shape(forward.schema, values))
    arguments = {
        each.name: _laid_out(forward_draft, each, values[each.name], (draft.dtype,))
        for each in forward.schema.arguments
    }
    made = _results(forward, arguments)
    is_concrete = not any(each.has_symbolic_sizes_strides() for each in made)
    results = [Operand([*map(int, each.shape)], each.dtype) for each in made if is_concrete]
    given: Values = {"self": shape, "input_size": shape, "input_sizes": shape, "input_dtype": draft.dtype}
    given |= {name: results[index] for name, index in _FORWARD_RESULTS.items() if index < len(results)}
    if "rms_norm" in draft.stem and results:
        given["rstd"] = results[1]
    if "training" in values:
        given["train"] = values["training"]
    if isinstance(bias := values.get("bias"), Operand):
        given["bias_sizes"] = list(bias.sizes)
    if "weight" in values and values["weight"] is None and "batch_norm" in draft.stem:
        given["weight"] = Operand(shape[1:2])
    optional = [each.name for each in draft.schema.arguments if each.type.endswith("?")]
    return given | {name: value for name, value in values.items() if value is not None or name in optional}
