"""The tuned CPU path: it prepares memory and threads for the kernels in `_jit`."""
