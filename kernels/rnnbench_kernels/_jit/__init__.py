"""The CPU kernels' source. Only the compiler's process imports Numba: see `export`."""
