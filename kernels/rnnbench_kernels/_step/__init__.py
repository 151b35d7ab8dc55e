"""Traces a step of the user's own, and plans its loop, forward and backward."""
