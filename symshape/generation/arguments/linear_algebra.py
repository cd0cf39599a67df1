"""Recipes for factorisations, linear systems and norms."""

import math

from symshape.generation.arguments.draft import CallDraft, Operand, Values, recipe
from symshape.tensor import DType


@recipe(
    "(linalg_)?(det|slogdet|logdet|inverse|inv(_ex)?|cholesky(_ex|_inverse)?|matrix_power|eig(h|vals|valsh)?)",
    "(linalg_)?matrix_exp|linalg_(cond|ldl_factor(_ex)?)",
)
def square(d: CallDraft) -> Values:
    """Operands hold ones, which makes all but the smallest singular."""
    order = d.size(high=1 if d.stem.endswith(("inv", "inverse", "cholesky")) or "ldl" in d.stem else 4)
    norms = ("fro", "nuc") if "str" in d.schema.overload else (None, 2, -2, 1, -math.inf)
    return {
        "self": [*d.shape(0, 2), order, order],
        "p": d.choose.pick(norms),
        "check_errors": False,
        "n": d.choose.integer(-2, 5),
    }


@recipe(
    "linalg_(qr|svd|svdvals|lu_factor(_ex)?|householder_product|pinv|matrix_rank)|lu_unpack|linalg_lu|geqrf|qr|svd",
    "lu_with_info|pinverse",
)
def rectangular(d: CallDraft) -> Values:
    batch, (rows, columns) = d.shape(0, 2), d.sizes(2, high=1 if d.stem.endswith("factor") else 4)
    if "householder" in d.stem:
        rows += columns
    pivots = Operand([*batch, min(rows, columns)], DType.int32)
    mode = d.choose.pick(("reduced", "complete", "r"))
    values = {"tau": [*batch, d.size(high=columns)], "LU_pivots": pivots, "mode": mode}
    if d.argument("hermitian"):
        tolerance = Operand(d.broadcastable(batch), DType.float64) if d.choose.one_in(2) else None
        shape = [*batch, rows, rows if d.choose.one_in(2) else columns]
        return {"self": shape, "atol": tolerance, "rtol": None, "tol": Operand([]), "rcond": Operand([])}
    return {"self": [*batch, rows, columns], "pivot": True, "driver": None, "check_errors": False, **values}


@recipe("linalg_(solve(_ex|_triangular)?|lu_solve|ldl_solve)|(cholesky|triangular|lu)_solve")
def system(d: CallDraft) -> Values:
    batch, order, count = d.shape(0, 2), d.size(high=1 if d.stem == "linalg_solve" else 4), d.size(high=4)
    left = not d.argument("left") or not d.choose.one_in(3)
    # PyTorch reads past the pivots of LDL factors that broadcast.
    matrix = [*(batch if "ldl" in d.stem else d.broadcastable(batch)), order, order]
    sides = [*d.broadcastable(batch), *((order, count) if left else (count, order))]
    if not d.stem.startswith("linalg"):
        return d.operands(sides, matrix, Operand(matrix[:-1], DType.int32))
    if d.argument("A") and d.choose.one_in(4):
        sides = matrix[:-1]
    values = {"pivots": Operand(matrix[:-1], DType.int32), "left": left, "check_errors": False}
    return {"self": matrix, "B": sides, **values}


@recipe("ormqr")
def reflections(d: CallDraft) -> Values:
    batch, (order, columns, count), left = d.shape(0, 2), d.sizes(3, high=4), d.choose.one_in(2)
    other = [*batch, order, count] if left else [*batch, count, order]
    return {**d.operands([*batch, order, columns], [*batch, min(order, columns)], other), "left": left}


@recipe("linalg_tensor(inv|solve)")
def tensor_system(d: CallDraft) -> Values:
    """Only a system of one unknown, or of none, is not singular when it holds ones."""
    order = d.size(high=1)
    first, last = ([order, *[1] * d.choose.integer(0, 2)] for _ in range(2))
    return {"self": first + last, "ind": len(first), "other": first, "dims": d.choose.pick((None, [-1]))}


@recipe("linalg_check_errors")
def status(d: CallDraft) -> Values:
    return {"info": Operand([0], DType.int32), "api_name": "linalg.inv", "is_matrix": False}


@recipe("linalg_(matrix_)?norm")
def matrix_norm(d: CallDraft) -> Values:
    shape = d.shape(2, 4)
    orders = ("fro", "nuc") if "str" in d.schema.overload else (1, -1, 2, -2, math.inf)
    return {"self": shape, "dim": d.dims(len(shape), 2)[:2], "ord": d.choose.pick(orders)}
