"""Dual coordinate ascent, for the SVM on many features."""
