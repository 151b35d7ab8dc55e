"""The harness. Its public surface is the command line and the JSON that it writes."""

__version__ = "0.2.0"
