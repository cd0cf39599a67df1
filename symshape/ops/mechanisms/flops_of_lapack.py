"""FLOP formulas for factorisations and solvers: the leading terms of the textbook counts.

Eigenvalues and singular values are found by iteration, so theirs assume the usual number of rounds.
"""

from collections.abc import Callable

from symshape.base import UnsupportedError
from symshape.dims import Int, product, sym_max, sym_min
from symshape.ops.mechanisms.flops import Formula, Operands


def _per_matrix(thirds: Callable[[Int, Int, Operands], Int]) -> Formula:
    """`thirds` takes the first operand's longer and shorter side, and gives three times the count."""

    def count(call: Operands) -> Int:
        *batch, rows, columns = call.tensor(0).shape
        return product(batch) * (thirds(sym_max(rows, columns), sym_min(rows, columns), call) // 3)

    return count


def _cubic(thirds: int) -> Formula:
    return lambda call: product(call.tensor(0).shape[:-2]) * (thirds * call.tensor(0).shape[-1] ** 3 // 3)


def _eliminations(rows: Int, columns: Int, steps: Int) -> Int:
    """Three times the cost of rank-one updates of a block that loses a row and a column at each step."""
    return 6 * rows * columns * steps - 3 * (rows + columns) * steps**2 + 2 * steps**3


def _svd_thirds(long: Int, short: Int, is_full: bool, has_vectors: bool) -> Int:
    if not has_vectors:
        return 12 * long * short**2 - 4 * short**3
    if is_full:
        return 3 * (4 * long**2 * short + 8 * long * short**2 + 9 * short**3)
    return 3 * (14 * long * short**2 + 8 * short**3)


symmetric_factor = _cubic(1)
inverse_from_factor = _cubic(2)
inverse = _cubic(6)
eigenvalues = _cubic(30)
eigenvectors = _cubic(75)
lu = _per_matrix(lambda long, short, _: _eliminations(long, short, short))
reflectors = _per_matrix(lambda long, short, _: 2 * _eliminations(long, short, short))
singular_values = _per_matrix(lambda long, short, _: _svd_thirds(long, short, False, False))
pseudo_inverse = _per_matrix(
    lambda long, short, _: _svd_thirds(long, short, False, True) + 6 * long * short**2
)
svd = _per_matrix(lambda long, short, call: _svd_thirds(long, short, *call.arguments[1:3]))
legacy_svd = _per_matrix(
    lambda long, short, call: _svd_thirds(long, short, not call.arguments[1], call.arguments[2])
)


def symmetric_eigenvalues(call: Operands) -> Int:
    return _cubic(27 if call.arguments[2] else 4)(call)


def _accumulation(batch: list[Int], rows: Int, columns: Int, reflectors: Int) -> Int:
    return product(batch) * (2 * _eliminations(rows, columns, reflectors) // 3)


def product_of_reflectors(call: Operands) -> Int:
    *batch, rows, columns = call.tensor(0).shape
    return _accumulation(batch, rows, columns, call.tensor(1).shape[-1])


def qr(call: Operands) -> Int:
    *batch, rows, columns = call.tensor(0).shape
    rank, mode = sym_min(rows, columns), call.arguments[1]
    of_q = 0 if mode == "r" else _accumulation(batch, rows, rows if mode == "complete" else rank, rank)
    return reflectors(call) + of_q


def applied_reflectors(call: Operands) -> Int:
    order, count = call.tensor(0).shape[-2], call.tensor(1).shape[-1]
    *batch, rows, columns = call.tensor(2).shape
    return product(batch) * 2 * (columns if call.arguments[3] else rows) * count * (2 * order - count)


def substitution(matrix: int, triangles: int) -> Formula:
    """For each triangle, an element of the solution meets half a row."""
    return lambda call: triangles * call.result.numel * call.tensor(matrix).shape[-1]


def solve(call: Operands) -> Int:
    return lu(call) + substitution(0, 2)(call)


def matrix_power(call: Operands) -> Int:
    """By repeated squaring, of the inverse if the exponent is negative."""
    exponent = call.arguments[1]
    if not isinstance(exponent, int):
        raise UnsupportedError("no-rule", "its exponent is not a plain number")
    products = max(exponent.bit_length() + exponent.bit_count() - 2, 0)
    return _cubic(6 * (products + (exponent < 0)))(call)
