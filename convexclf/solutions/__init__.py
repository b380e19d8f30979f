"""Certified optima as users get them, and what is read off them: predictions, tables, and the ranges of b and α."""
