"""Numba code: row kernels, the whitened density and the inner loops of samplers and checks."""
