"""Imports that are kept for timing, so that few rounds wait for one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from rnnbench.targets.worker import Worker

_KEPT = 4  # each holds about 350 MiB


@dataclass
class KeptImport:
    parent: Worker | None = None
    rounds: dict[str, int] = field(default_factory=dict)  # the one that it served, by benchmark


class ImportPool:
    """An import serves any number of benchmarks, but only one round of each.

    Its copies share a memory layout, which can be worth 1% of a time.
    """

    def __init__(self) -> None:
        self._idle: list[KeptImport] = []  # the longest unused first

    @contextlib.contextmanager
    def lend(self, benchmark: str, number: int) -> Iterator[KeptImport]:
        """If none suits the round, the borrower gets an empty one to fill."""
        suitable = (
            n for n, s in enumerate(self._idle) if s.rounds.get(benchmark, number) == number
        )
        if (index := next(suitable, None)) is not None:
            kept = self._idle.pop(index)
        else:
            kept = KeptImport()
            if len(self._idle) >= _KEPT and (oldest := self._idle.pop(0).parent):
                oldest.close()
        kept.rounds[benchmark] = number
        try:
            yield kept
        finally:
            self._idle.append(kept)
