"""The right answers, in float64 NumPy."""
