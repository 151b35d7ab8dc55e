"""Benchmarks of rnnbench itself. Each gives figures that the docs quote."""
