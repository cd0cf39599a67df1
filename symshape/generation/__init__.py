"""Generators of tensors and operator calls, and a search that shrinks a failure, all without Hypothesis."""
