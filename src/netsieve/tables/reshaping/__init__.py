"""Merges, pivots and transposes tables."""
