"""Computes the reported metrics from one prediction for each case."""
