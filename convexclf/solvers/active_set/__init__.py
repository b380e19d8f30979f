"""The active-set method that finishes a guess, in floats or in rationals."""
