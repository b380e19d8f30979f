"""Thin fronts for scikit-learn, statsmodels and PyTorch."""
