"""What kind of work an operator does. Costs, device planning and jagged tensors go by these tags."""

from enum import Flag, auto


class Tag(Flag):
    NONE = 0

    # The kinds. A rule has one of them, unless it is a composite, whose parts speak for it.
    METADATA_ONLY = auto()
    """Reads and writes no element: a view, an empty tensor, or a question about metadata."""
    FACTORY = auto()
    """Fills a tensor with constants or random numbers."""
    COPY = auto()
    """Moves elements without computing on them."""
    POINTWISE = auto()
    """Each element of the result comes from the operands' elements at the same place."""
    REDUCTION = auto()
    """Combines elements along dims or within windows, as a sum, a sort, a norm or a pooling does."""
    CONTRACTS = auto()
    """Sums products, as a matrix product does. With no FLOP formula, it is reported as uncosted."""
    GATHER = auto()
    """Reads only as much of its first argument as it returns."""
    BAG = auto()
    """Reads one row of its first argument for each element of its second."""
    SCATTER = auto()
    """Combines its last tensor with as many elements of its first."""
    READS_VALUES = auto()
    """Reads elements, though it returns no tensor."""
    COLLECTIVE = auto()
    OTHER = auto()
    """None of the above. It reads each operand once and writes each result once."""
    CUSTOM = auto()
    """A user gave its rule to `register_op`, so its work is unknown."""
    OPAQUE = auto()
    """It has no real rule: a program only estimates its result."""

    # Further facts.
    ATTENTION = auto()
    """Its FLOPs are reported apart from those of other products."""
    PROMOTES = auto()
    """Its operands are peers, which may differ in dtype."""
    IGNORES_SELF = auto()
    """Takes only the metadata of its first argument, or overwrites it."""
    CONVERTS = auto()
    """Gives its first argument in another dtype or on another device, and reads no other."""

    ARITHMETIC = POINTWISE | PROMOTES
    """Any operand, even the first, may be a 0-d CPU tensor while the result is on another device."""
