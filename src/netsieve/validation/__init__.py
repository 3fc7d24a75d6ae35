"""Numeric datasets, cross-validation splits, per-fold preprocessing, and subset scoring."""
