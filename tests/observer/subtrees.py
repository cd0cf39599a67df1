"""How much of a real trace a predicted one has, node for node."""

from collections import Counter
from difflib import SequenceMatcher

from profiler.trace import tensors_in


def subtree(trace, node):
    """The overload and the result shapes of a node and of all below it."""
    shapes = tuple(each.shape for each in tensors_in(node.results()) if each.is_defined)
    return node.overload, shapes, tuple(subtree(trace, child) for child in trace.children(node))


def size(tree):
    return 1 + sum(map(size, tree[2]))


def missed_nodes(real, predicted):
    """The number of nodes in the real calls; and, by overload, those of calls with any node wrong."""
    theirs, ours = ([subtree(each, call) for call in each.top_level_calls()] for each in (real, predicted))
    partner = dict(enumerate(ours))
    if [tree[0] for tree in theirs] != [tree[0] for tree in ours]:
        blocks = SequenceMatcher(None, theirs, ours, autojunk=False).get_matching_blocks()
        partner = {a + i: ours[b + i] for a, b, count in blocks for i in range(count)}
    missed = Counter()
    for index, tree in enumerate(theirs):
        if partner.get(index) != tree:
            missed[tree[0]] += size(tree)
    return sum(map(size, theirs)), missed
