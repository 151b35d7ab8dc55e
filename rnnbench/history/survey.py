"""Measures what one build's logbook still lacks."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking.check import check
from rnnbench.measuring.measure import measure
from rnnbench.settings import Settings
from rnnbench.storage.logbook import Logbook
from rnnbench.targets.series import Point
from rnnbench.targets.tools import log

REFERENCE = "2.6.2"  # the last of its line, so it will never be replaced


@dataclass(frozen=True)
class Plan:
    chosen: Sequence[cases.Case]
    timed: bool = True
    reference: Build | None = None

    def _has(self, case: cases.Case, stored: Mapping[str, Any], settings: Settings) -> bool:
        if stored["verdict"] == "unsupported" and case.framework != "paddle":
            return not settings.peers
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return True
        if self.reference and stored.get("reference") != self.reference.label:
            return False
        return stored.get("version") == cases.definition_version(case.workload, settings)

    def remaining(self, book: Logbook) -> list[cases.Case]:
        stored = book.results()
        return [
            case
            for case in self.chosen
            if not (case.id in stored and self._has(case, stored[case.id], book.settings))
        ]


def survey(point: Point, book: Logbook, plan: Plan) -> None:
    """A build whose book is complete is not even installed."""
    remaining = plan.remaining(book)
    if not remaining:
        return
    with contextlib.ExitStack() as stack:
        build = stack.enter_context(Build(point.target(stack), book.settings))
        build.describe()
        for case in remaining:
            if plan.timed and isinstance(case, cases.Benchmark):
                log.info("  %s", case.id)
                book.add(measure(build, case, reference=plan.reference), [build])
            else:
                book.add(check(build, case), [build])
