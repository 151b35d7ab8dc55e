"""Errors that are shown to the user, each with its exit status."""

FOUND_SOMETHING = 1


class RnnbenchError(Exception):
    """The message names the cause and the remedy."""

    status = 3


class UsageError(RnnbenchError):
    status = 2


class CannotRun(RnnbenchError):
    """A build could not be installed or started. That is never a verdict on Paddle."""
