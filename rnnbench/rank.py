"""The implementations of one piece of work, in lockstep with each other and with their floor."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rnnbench.build import Build
from rnnbench.cases import Benchmark, require_memory
from rnnbench.checking.check import check, conclude, inputs_of
from rnnbench.checking.outcome import Outcome
from rnnbench.measuring.lockstep import Contender, run_round
from rnnbench.measuring.statistics import fixed_interval, log_ratio
from rnnbench.worker import Failure

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 10

Round = dict[str, list[float]]  # step times by implementation


@dataclass
class Ranking(Outcome):
    group: str = ""
    seconds: float | None = None
    ratio: float | None = None
    interval: list[float] | None = None
    items_per_second: float | None = None
    unit: str | None = None
    gflops: float | None = None
    floor_seconds: float | None = None
    floor_ratio: float | None = None
    rounds: int = 0


def _rounds(
    build: Build, cases: list[Benchmark], results: dict[str, Ranking], budget: float
) -> list[Round]:
    rounds: list[Round] = []
    start = time.monotonic()
    while cases and len(rounds) < _MOST_ROUNDS:
        projected = (time.monotonic() - start) * (1 + 1 / max(len(rounds), 1))
        if len(rounds) >= _FEWEST_ROUNDS and projected > budget:
            break
        try:
            times = run_round([Contender(build, c, results.get(c.implementation)) for c in cases])
        except Failure as failure:
            lost = cases.pop(failure.culprit)
            if lost.implementation in results:
                outcome = conclude(Outcome.failed(failure), build, lost, None)
                results[lost.implementation] = Ranking(**vars(outcome), group=lost.group)
            continue
        rounds.append({case.implementation: t for case, t in zip(cases, times, strict=True)})
    return rounds


def rank(build: Build, group: Sequence[Benchmark], budget: float) -> list[Ranking]:
    """Right results first, fastest first."""
    results = {
        case.implementation: Ranking(**vars(check(build, case)), group=case.group) for case in group
    }
    cases = [case for case in group if results[case.implementation].ran]
    first = group[0]
    require_memory(first, build.settings, len(cases))
    if cases and first.workload.floor and not build.settings.gpu:
        cases.append(replace(first, implementation="floor"))
    rounds = _rounds(build, cases, results, budget)
    timed = [case.implementation for case in cases]

    def logs(name: str, other: str) -> list[float]:
        return [log_ratio(times[name], times[other]) for times in rounds]

    def ratio(name: str, other: str) -> float:
        return math.exp(statistics.fmean(logs(name, other)))

    counter = first.workload.work
    work = counter(inputs_of(first, build.settings), first.train) if counter and timed else None
    for name in set(timed) & set(results):
        result = results[name]
        # One raw time, and the rest by ratio: raw medians would not share their noise.
        anchor = "eager" if "eager" in timed else timed[0]
        anchor_seconds = statistics.median(t for times in rounds for t in times[anchor])
        result.seconds, result.rounds = anchor_seconds * ratio(name, anchor), len(rounds)
        if "eager" in timed:
            result.ratio = ratio(name, "eager")
            result.interval = list(fixed_interval(logs(name, "eager")) or ()) or None
        if "floor" in timed:
            result.floor_ratio = ratio(name, "floor")
            result.floor_seconds = anchor_seconds * ratio("floor", anchor)
        if work:
            result.items_per_second, result.unit = work.items / result.seconds, work.unit
            result.gflops = work.flops / result.seconds / 1e9 or None
    return sorted(results.values(), key=lambda r: (r.verdict != "pass", r.seconds or math.inf))
