"""What could not be done in a command, noted so that it costs no other result."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from rnnbench.records.verdict import Status
from rnnbench.support.errors import BadDeclaration, OutOfMemory, RnnbenchError


class Problems:
    def __init__(self) -> None:
        self.unavailable: dict[str, str] = {}
        self.unchecked: dict[str, str] = {}
        self._statuses: list[Status] = []

    @contextlib.contextmanager
    def on_target(self, label: str) -> Iterator[None]:
        try:
            yield
        except RnnbenchError as error:
            self.unavailable[label] = str(error)
            self._statuses.append(Status(error.status))

    @contextlib.contextmanager
    def on_case(self, name: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:  # in the reference, which is worked out here
            self.unchecked[name] = str(OutOfMemory("in rnnbench itself"))
            self._statuses.append(Status(OutOfMemory.status))
        except (BadDeclaration, OutOfMemory) as error:
            self.unchecked[name] = str(error)
            self._statuses.append(Status(error.status))

    def status(self, of_results: Status) -> Status:
        """A fault that was found outranks what could not be done."""
        if of_results is Status.FOUND:
            return of_results
        return min(self._statuses, default=of_results)
