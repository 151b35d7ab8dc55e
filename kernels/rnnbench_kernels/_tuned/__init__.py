"""The CPU kernels, compiled by Numba. Imported only when they are about to run."""
