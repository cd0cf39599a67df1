"""From `.sym` text to a `Program`. The text is read with `ast` and never run."""

from symshape.program.parsing.top_level import parse_program, read_meta_table, read_program

__all__ = ["parse_program", "read_meta_table", "read_program"]
