"""The fault catalogue: one module for each case."""
