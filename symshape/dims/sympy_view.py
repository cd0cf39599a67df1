"""How sympy and notebooks see our values. sympy is slow to import, so that waits until it is needed."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from symshape.dims.conditions import Condition, relations_in
from symshape.dims.expr import Poly, tree_size

if TYPE_CHECKING:
    from symshape.dims.env import ShapeEnv

# A larger formula is shown as text: nobody reads it as mathematics, and sympy's printer recurses.
_MAX_TYPESET_NODES = 300


class SympyView:
    """For a class with a `form` and an `env`."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def form(self) -> Poly | Condition: ...

        @property
        def env(self) -> ShapeEnv | None: ...

    @property
    def expr(self) -> Any:
        """The value as a sympy expression."""
        from symshape.dims.sympy_form import to_sympy

        return to_sympy(self.form, self.env)

    def subs(self, *args: Any, **options: Any) -> Any:
        """The same as `.expr.subs(...)`."""
        return self.expr.subs(*args, **options)

    @property
    def args(self) -> tuple[Any]:
        """`sympy.lambdify` finds the code of our nodes through this."""
        return (self.expr,)

    def _sympy_(self) -> Any:
        return self.expr

    def _latex(self, printer: Any) -> str:
        return str(printer._print(self.expr))

    def _repr_latex_(self) -> str | None:
        form = self.form
        parts = [form] if isinstance(form, Poly) else [relation.expr for relation in relations_in(form)]
        return None if sum(map(tree_size, parts)) > _MAX_TYPESET_NODES else str(self.expr._repr_latex_())


def is_sympy(value: object) -> bool:
    return "sympy" in sys.modules and isinstance(value, getattr(sys.modules["sympy"], "Basic", ()))


def env_of_sympy(value: Any) -> ShapeEnv | None:
    """The environment that a sympy expression's symbols were exported from, if they were."""
    symbols = value.free_symbols if is_sympy(value) else ()
    return next((each.size.env for each in symbols if hasattr(each, "size")), None)
