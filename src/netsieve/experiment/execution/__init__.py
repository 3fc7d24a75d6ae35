"""Runs a plan's work items and its permutation test."""
