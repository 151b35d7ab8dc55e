"""The implementations of a piece of work on one build: verdicts, times and memory.

Every front end reads this. All are timed in lockstep, with each other and with the yardstick.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.catalogue.definitions import definition_of
from rnnbench.checking.check import check, conclude
from rnnbench.checking.known import Baseline
from rnnbench.checking.steps import Evidence
from rnnbench.measuring.lockstep import Rounds, TimedCase
from rnnbench.measuring.memory import measure_memory
from rnnbench.measuring.statistics import fixed_interval, quartiles, rounds_needed, stored
from rnnbench.measuring.timing import method_for
from rnnbench.records.base import extended
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

REFERENCE = "2.6.2"  # the yardstick. It is the last of its line, so it will never be replaced
_YARDSTICK = "/yardstick"  # no implementation has such a name
_RADIUS = 0.025  # of the interval that more rounds aim at
_MOST_STORED = 100  # of a round's steps


class Effort(NamedTuple):
    fewest: int  # rounds
    most: int
    seconds: float | None = None  # of steps, for each entrant in each round


BRIEF, ONCE = Effort(1, 1, 0.1), Effort(1, 1, 0.5)
USUAL, PRECISE = Effort(3, 3, 0.3), Effort(5, 15)


def _run_rounds(rounds: Rounds, effort: Effort, core: int | None) -> None:
    for _ in range(effort.fewest):
        rounds.add(core, effort.seconds)
    if effort.most > effort.fewest and _YARDSTICK in rounds.entrants:
        needed = max(
            rounds_needed(rounds.logs(own, _YARDSTICK), _RADIUS) for own in rounds.entrants
        )
        for _ in range(effort.fewest, min(needed, effort.most)):
            rounds.add(core, effort.seconds)


def _timed(outcome: Outcome, case: Benchmark, rounds: Rounds) -> Measurement:
    anchor = _YARDSTICK if _YARDSTICK in rounds.entrants else case.workload.unit
    own, seconds = [times[case.name] for times in rounds.times], rounds.seconds(case.name, anchor)
    steps = stored([step for timed in own for step in timed.times[:_MOST_STORED]])
    halves = ((t.times[: len(t.times) // 2], t.times[len(t.times) // 2 :]) for t in own)
    return extended(
        outcome,
        Measurement,
        seconds=seconds,
        quartiles=quartiles([step * seconds / timed.mean for timed in own for step in timed.times]),
        samples=len(steps),
        step_seconds=steps,
        settled=not all(early and min(late) < 0.9 * min(early) for early, late in halves),
        build_seconds=statistics.median(timed.build_seconds for timed in own),
        first_step_seconds=statistics.median(timed.first_steps[0] for timed in own),
    )


def _with_ratio(result: Measurement, name: str, rounds: Rounds, first: int) -> Measurement:
    if failure := rounds.failures.get(_YARDSTICK):
        return replace(result, reference_note=f"the yardstick failed, so use another: {failure}")
    return replace(
        result,
        reference_ratio=rounds.ratio(name, _YARDSTICK),
        reference_interval=fixed_interval(rounds.logs(name, _YARDSTICK), first),
        reference_ratios=tuple(map(math.exp, rounds.logs(name, _YARDSTICK))),
        reference_method=method_for(rounds.entrants[name].build.settings),
        reference_step_seconds=stored([times[_YARDSTICK].mean for times in rounds.times]),
    )


def time_together(
    build: Build,
    group: Sequence[Benchmark],
    reference: Build | None,
    effort: Effort,
    baseline: Baseline | None = None,
    core: int | None = None,
    beside: Benchmark | None = None,
) -> tuple[Measurement, ...]:
    """The yardstick is `beside` on `reference`: by default, the work's unit implementation."""
    outcomes, entrants = {}, {}
    for case in group:
        outcomes[case.name] = outcome = check(build, case, baseline, evidence := Evidence())
        if outcome.verdict.ran:
            entrants[case.name] = TimedCase(build, case, outcome, evidence)
    if entrants and reference:
        # A check between short steps slows them, so a twin must have one too.
        evidence = Evidence()
        checked = check(reference, beside, None, evidence) if beside else None
        beside = beside or group[0].unit or group[0]
        entrants[_YARDSTICK] = TimedCase(reference, beside, checked, evidence)
    _run_rounds(rounds := Rounds(entrants), effort, core)

    def measured(case: Benchmark) -> Measurement:
        outcome = outcomes[case.name]
        if case.name in rounds.failures:
            outcome = conclude(rounds.failures[case.name].outcome, build, case, baseline)
        result = extended(outcome, Measurement)
        if case.name in rounds.entrants:
            result = _timed(outcome, case, rounds)
            result = _with_ratio(result, case.name, rounds, effort.fewest) if reference else result
        version, kernels = definition_of(case, build.settings, build.spec.kernels)
        name = reference.name if reference else None
        return replace(result, version=version, kernels=kernels, reference=name)

    return tuple(map(measured, group))


def with_memory(
    timed: Measurement, build: Build, case: Benchmark, seconds: float, baseline: Baseline | None
) -> Measurement:
    """This reads no clock, so it needs no idle machine."""
    if timed.seconds is None:
        return timed
    try:
        return replace(timed, memory=measure_memory(build, case, seconds))
    except Failure as failure:
        failed = extended(failure.outcome, Measurement, reference=timed.reference)
        failed = replace(failed, version=timed.version, kernels=timed.kernels)
        return conclude(failed, build, case, baseline)


def measure(
    build: Build, case: Benchmark, reference: Build | None, beside: Benchmark | None = None
) -> Measurement:
    """One benchmark, as precisely as a history needs it."""
    effort = PRECISE if reference else USUAL
    (timed,) = time_together(build, [case], reference, effort, beside=beside)
    return with_memory(timed, build, case, 0.5, None)
