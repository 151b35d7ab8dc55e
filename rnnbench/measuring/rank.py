"""The implementations of one piece of work, in lockstep with each other and with their floor."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.check import conclude
from rnnbench.checking.steps import Evidence
from rnnbench.measuring.lockstep import Rounds, TimedCase
from rnnbench.measuring.statistics import fixed_interval, stored
from rnnbench.measuring.timing import method_for
from rnnbench.records.base import extended
from rnnbench.records.measurement import Ranking
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.room import require_memory
from rnnbench_workloads import Work

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 10
_MOST_STORED = 500  # of a round's steps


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
    rounds = Rounds({c.name: TimedCase(build, c, outcomes.get(c.name), Evidence()) for c in cases})
    start = time.monotonic()
    for done in range(_MOST_ROUNDS):
        if done < _FEWEST_ROUNDS or (time.monotonic() - start) * (1 + 1 / done) <= budget:
            rounds.add()
    for case in (case for case in group if case.name in rounds.failures):
        outcomes[case.name] = conclude(rounds.failures[case.name].outcome, build, case, None)

    def ranking(name: str) -> Ranking:
        result = extended(outcomes[name], Ranking, group=group[0].id.group)
        if name not in rounds.entrants:
            return result
        seconds = rounds.seconds(name, unit)
        result = replace(
            result,
            seconds=seconds,
            rounds=len(rounds.times),
            step_seconds=tuple(stored(own[name].times[:_MOST_STORED]) for own in rounds.times),
            method=method_for(build.settings),
        )
        if unit in rounds.entrants:
            interval = fixed_interval(rounds.logs(name, unit))
            result = replace(result, ratio=rounds.ratio(name, unit), interval=interval)
        if floor and floor.name in rounds.entrants:
            over, least = rounds.ratio(name, floor.name), rounds.seconds(floor.name, unit)
            result = replace(result, floor_ratio=over, floor_seconds=least)
        if work:
            rate, gflops = work.items / seconds or None, work.flops / seconds / 1e9 or None
            result = replace(result, items_per_second=rate, unit=work.unit, gflops=gflops)
        return result

    def order(result: Ranking) -> tuple[bool, float]:
        return result.verdict is not Verdict.PASS, result.seconds or math.inf

    return tuple(sorted(map(ranking, outcomes), key=order))
