"""Detects target leakage, group leakage and duplicate rows."""
