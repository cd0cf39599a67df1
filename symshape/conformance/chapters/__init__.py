"""The vectors of each chapter of the spec, in the spec's order."""

from symshape.conformance.chapters import (
    accessor,
    check,
    integer,
    layout,
    meta,
    mutator,
    observer,
    ops,
    override,
    policy,
)

RULES = tuple(
    rule
    for module in (meta, layout, policy, accessor, override, mutator, check, observer, integer, ops)
    for rule in module.CHAPTER.rules
)
