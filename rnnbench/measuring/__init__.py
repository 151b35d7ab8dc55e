"""Time and memory of checked models."""
