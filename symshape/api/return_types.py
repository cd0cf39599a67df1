"""The named tuples that operators such as `max` give, each made on first use under the operator's name."""

from collections import namedtuple
from functools import cache

from symshape.api.table import SPELLINGS


@cache
def __getattr__(operator):
    for spelling in SPELLINGS.values():
        if spelling.operator == operator and spelling.fields:
            return namedtuple(operator, spelling.fields, module=__name__)
    raise AttributeError(f"no operator called {operator!r} gives a named tuple")
