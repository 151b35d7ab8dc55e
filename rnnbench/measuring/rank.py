"""The implementations of one piece of work, in lockstep with each other and with their floor."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.check import conclude
from rnnbench.checking.steps import Evidence
from rnnbench.measuring.lockstep import Timed, TimedCase, run_round
from rnnbench.measuring.statistics import fixed_interval, stored
from rnnbench.measuring.timing import method_for
from rnnbench.records.base import extended
from rnnbench.records.measurement import Ranking
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.room import require_memory
from rnnbench.targets.worker import Failure
from rnnbench_workloads import Work

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 10
_MOST_STORED = 500  # of a round's steps

Round = dict[str, Timed]  # by implementation


def _rounds(
    build: Build, cases: list[Benchmark], outcomes: dict[str, Outcome], budget: float
) -> list[Round]:
    """A case that fails on the way leaves `cases`, and gets a new entry in `outcomes`."""
    rounds: list[Round] = []
    start, evidence = time.monotonic(), {case.name: Evidence() for case in cases}
    while cases and len(rounds) < _MOST_ROUNDS:
        projected = (time.monotonic() - start) * (1 + 1 / max(len(rounds), 1))
        if len(rounds) >= _FEWEST_ROUNDS and projected > budget:
            break
        try:
            times = run_round(
                [TimedCase(build, c, outcomes.get(c.name), evidence[c.name]) for c in cases],
                len(rounds),
            )
        except Failure as failure:
            lost = cases.pop(failure.culprit)
            if lost.name in outcomes:
                outcomes[lost.name] = conclude(failure.outcome, build, lost, None)
            continue
        rounds.append({case.name: t for case, t in zip(cases, times, strict=True)})
    return rounds


def rank(
    build: Build, checked: Sequence[tuple[Benchmark, Outcome]], budget: float, work: Work | None
) -> tuple[Ranking, ...]:
    """Right results first, fastest first."""
    group, outcomes = [case for case, _ in checked], {case.name: o for case, o in checked}
    cases = [case for case in group if outcomes[case.name].verdict.ran]
    unit, floor = group[0].workload.unit, group[0].floor
    require_memory(group[0], build.settings, len(cases))
    if cases and floor and not build.settings.device.gpu:
        cases.append(floor)
    rounds = _rounds(build, cases, outcomes, budget)
    timed = [case.name for case in cases]

    def logs(name: str, other: str) -> list[float]:
        return [math.log(times[name].mean / times[other].mean) for times in rounds]

    def ratio(name: str, other: str) -> float:
        return math.exp(statistics.fmean(logs(name, other)))

    def seconds_of(name: str) -> float:
        """One raw time, and the rest by ratio: raw medians would not share their noise."""
        anchor = unit if unit in timed else timed[0]
        return statistics.median(times[anchor].mean for times in rounds) * ratio(name, anchor)

    def ranking(name: str) -> Ranking:
        result = extended(outcomes[name], Ranking, group=group[0].id.group)
        if name not in timed:
            return result
        seconds, raw = (
            seconds_of(name),
            tuple(stored(times[name].times[:_MOST_STORED]) for times in rounds),
        )
        result = replace(
            result,
            seconds=seconds,
            rounds=len(rounds),
            step_seconds=raw,
            method=method_for(build.settings),
        )
        if unit in timed:
            interval = fixed_interval(logs(name, unit))
            result = replace(result, ratio=ratio(name, unit), interval=interval)
        if floor and floor.name in timed:
            over = ratio(name, floor.name)
            result = replace(result, floor_ratio=over, floor_seconds=seconds_of(floor.name))
        if work:
            rate, gflops = work.items / seconds or None, work.flops / seconds / 1e9 or None
            result = replace(result, items_per_second=rate, unit=work.unit, gflops=gflops)
        return result

    def order(result: Ranking) -> tuple[bool, float]:
        return result.verdict is not Verdict.PASS, result.seconds or math.inf

    return tuple(sorted(map(ranking, outcomes), key=order))
