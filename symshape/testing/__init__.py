"""Hypothesis strategies, checkers and the optional bridge to torch."""
