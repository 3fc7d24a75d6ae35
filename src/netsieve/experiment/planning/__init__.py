"""Validates the settings, and builds the arms, folds and permutation scheme."""
