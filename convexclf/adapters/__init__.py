"""Thin fronts for scikit-learn."""
