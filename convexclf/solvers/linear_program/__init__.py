"""A hinge under a pure L1 penalty, on wide and sparse rows, as a linear program."""
