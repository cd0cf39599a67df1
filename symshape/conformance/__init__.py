"""The case format, the vectors of the spec, and the runner."""

from symshape.conformance.answers import answer, answer_file
from symshape.conformance.values import decode_value, encode_value

__all__ = ["answer", "answer_file", "decode_value", "encode_value"]
