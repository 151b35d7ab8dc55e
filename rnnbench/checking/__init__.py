"""Deciding whether a result is right, and whether a fault is news."""
