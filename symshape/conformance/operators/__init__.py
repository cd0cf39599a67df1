"""Vectors, fresh cases and a stated rule for any operator that has a rule."""
