"""Measures what one build's logbook still lacks."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rnnbench.catalogue import cases
from rnnbench.catalogue.definitions import definition_of
from rnnbench.checking.check import check, inputs_of
from rnnbench.measuring.measure import measure
from rnnbench.operations.problems import Problems
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results.logbook import Logbook
from rnnbench.support.progress import log
from rnnbench.targets.build import Build
from rnnbench.targets.series import Point

REFERENCE = "2.6.2"  # the last of its line, so it will never be replaced


@dataclass(frozen=True)
class Plan:
    chosen: Sequence[cases.Case]
    timed: bool = True
    reference: Build | None = None

    def satisfied_by(self, stored: Outcome, case: cases.Case, settings: Settings) -> bool:
        if not stored.verdict.supported and case.implementation.framework != "paddle":
            return not settings.peers
        if stored.verdict is Verdict.TIMEOUT and (stored.timeout or 0) < settings.timeout:
            return False
        if stored.verdict.supported and stored.signature.inputs != inputs_of(case, settings):
            return False
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return True
        if not isinstance(stored, Measurement):
            return False
        if self.reference and (stored.reference != self.reference.name or stored.reference_note):
            return False
        return stored.definition == definition_of(case, settings)

    def result_of(self, build: Build, case: cases.Case) -> Outcome:
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return check(build, case)
        log.info("  %s", case.id)
        return measure(build, case, reference=self.reference)


def survey(
    point: Point, book: Logbook, plan: Plan, problems: Problems | None = None
) -> list[Outcome]:
    """Return each case's result, new or stored. A build whose book is complete is not installed."""
    stored = book.results()
    results = {
        case.id: stored[case.id]
        for case in plan.chosen
        if case.id in stored and plan.satisfied_by(stored[case.id], case, book.settings)
    }
    if remaining := [case for case in plan.chosen if case.id not in results]:
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(point.target(stack), book.settings))
            build.describe()
            for case in remaining:
                with problems.on_case(case.id) if problems else contextlib.nullcontext():
                    results[case.id] = book.add(plan.result_of(build, case), build.record)
    return [results[case.id] for case in plan.chosen if case.id in results]
