"""Measures what one build's logbook still lacks."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import rnnbench_kernels
from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking.check import check
from rnnbench.measuring.measure import measure
from rnnbench.settings import Settings
from rnnbench.storage.archive import work_of
from rnnbench.storage.logbook import Logbook
from rnnbench.storage.validation import Json
from rnnbench.targets import cache
from rnnbench.targets.series import Point
from rnnbench.targets.tools import log

REFERENCE = "2.6.2"  # the last of its line, so it will never be replaced


def work_stamps(case: cases.Benchmark, settings: Settings) -> Json:
    """What a time depends on besides Paddle: the definition, and for `fixed` our kernels."""
    stamps = {"version": cases.definition_version(case.workload, settings)}
    if case.implementation == "fixed":
        files = sorted(Path(rnnbench_kernels.__file__).parent.rglob("*.py"))
        stamps["kernels"] = cache.digest(*(file.read_bytes() for file in files))
    return stamps


@dataclass(frozen=True)
class Plan:
    chosen: Sequence[cases.Case]
    timed: bool = True
    reference: Build | None = None

    def _has(self, case: cases.Case, stored: Json, settings: Settings) -> bool:
        if stored["verdict"] == "unsupported" and case.framework != "paddle":
            return not settings.peers
        if stored["verdict"] == "timeout" and stored.get("timeout", 0) < settings.timeout:
            return False
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return True
        if self.reference and (
            stored.get("reference") != self.reference.label or stored.get("reference_note")
        ):
            return False
        return work_of(stored) == work_of(work_stamps(case, settings))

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
            stamps: Json = {"timeout": book.settings.timeout}
            if plan.timed and isinstance(case, cases.Benchmark):
                log.info("  %s", case.id)
                stamps.update(work_stamps(case, book.settings))
                book.add(measure(build, case, reference=plan.reference), [build], **stamps)
            else:
                book.add(check(build, case), [build], **stamps)
