"""Measuring a row of builds into asv results."""
