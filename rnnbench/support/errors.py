"""Errors that are shown to the user. Each message names the cause and the remedy."""


class RnnbenchError(Exception):
    status = 3


class UsageError(RnnbenchError):
    status = 2


class BadDeclaration(UsageError):
    """A workload or fault case is itself broken. That costs its own results and no others."""


class CannotRun(RnnbenchError):
    """A build could not be installed or started. That is never a verdict on Paddle."""


class OutOfMemory(CannotRun):
    """Our own lack, and so no verdict. That costs one case's results and no others."""

    def __init__(self, sign: str) -> None:
        super().__init__(
            f"memory ran out ({sign}): lower --size or --dim, free some memory, or raise the limit"
        )
