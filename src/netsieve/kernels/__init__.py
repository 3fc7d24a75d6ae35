"""Numba kernels and the SIMD layer that they use. All inputs and outputs are arrays."""
