"""Benchmarks and simulations. docs/benchmarks.md gives their commands and figures."""
