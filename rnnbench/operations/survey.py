"""Measures what one build's report still lacks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.measuring.measure import measure
from rnnbench.operations.problems import Problems
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results.store import Store
from rnnbench.support.progress import log
from rnnbench.targets.build import Build
from rnnbench.targets.series import Point


@dataclass(frozen=True)
class Plan:
    chosen: Sequence[cases.Case]
    timed: bool = True
    reference: Build | None = None

    def satisfied_by(self, stored: Outcome, case: cases.Case, settings: Settings) -> bool:
        """Whether a result under the right key is all that was asked for."""
        if not stored.verdict.supported and case.implementation.framework != "paddle":
            return not settings.peers
        if stored.verdict is Verdict.TIMEOUT and (stored.timeout or 0) < settings.timeout:
            return False
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return True
        if not isinstance(stored, Measurement):
            return False
        beside = self.reference
        return not beside or (stored.reference == beside.name and not stored.reference_note)

    def result_of(self, build: Build, case: cases.Case) -> Outcome:
        if not (self.timed and isinstance(case, cases.Benchmark)):
            return check(build, case)
        log.info("  %s", case.id)
        return measure(build, case, self.reference)


def survey(
    point: Point, store: Store, plan: Plan, problems: Problems | None = None
) -> list[Outcome]:
    """Return each case's result, new or stored. A build that lacks none is not installed."""
    stored, results = store.results(point.place), []
    with contextlib.ExitStack() as stack:

        @functools.cache
        def build() -> Build:
            made = stack.enter_context(Build(point.target(stack), store.settings))
            made.describe()
            return made

        for case in plan.chosen:
            with problems.on_case(case.id) if problems else contextlib.nullcontext():
                found = stored.get(key := point.key(case, store.settings))
                if not (found and plan.satisfied_by(found, case, store.settings)):
                    new = replace(plan.result_of(build(), case), key=key)
                    found = store.add(point.place, new, build().record)
                results.append(found)
    return results
