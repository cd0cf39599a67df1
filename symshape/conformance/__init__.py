"""The case format, the vectors of the spec, and the runner."""

from symshape.conformance.answers import answer
from symshape.conformance.values import decode_value, encode_value

__all__ = ["answer", "decode_value", "encode_value"]
