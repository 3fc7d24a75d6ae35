"""Evaluates a saved model on another cohort, without Numba or scikit-learn."""
