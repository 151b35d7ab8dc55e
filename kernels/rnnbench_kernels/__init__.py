"""Drop-in recurrent and sparse layers for Paddle: see `rnnbench_kernels.nn`."""
