"""Thin fronts for scikit-learn and statsmodels."""
