"""Infers what a column holds from its name and its values."""
