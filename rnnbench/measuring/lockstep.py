"""One round: a new process for each entrant, and their steps timed together."""

from __future__ import annotations

import contextlib
import math
import random
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.known import unexplained
from rnnbench.checking.steps import CheckedModel, Evidence, LoadedModel
from rnnbench.measuring.statistics import mean_steps
from rnnbench.measuring.timing import Sample, at_once, in_turn, method_for
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Method, Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.host import timing_cores
from rnnbench.targets.worker import Failure, Worker, blamed_on

_SHORTEST_SAMPLE, _LONGEST_SAMPLE = 0.75, 2.0  # seconds for each entrant


class TimedCase(NamedTuple):
    build: Build
    case: Benchmark
    checked: Outcome | None  # what its steps must still give while they are timed
    evidence: Evidence


class Timed(NamedTuple):
    mean: float  # of a step, in seconds
    times: list[float]
    peak: int | None  # resident bytes
    growth: float | None  # for each step
    import_seconds: float
    build_seconds: float
    first_steps: list[float]  # one of each shape


def _loaded(timed_case: TimedCase, worker: Worker) -> LoadedModel:
    """It has run each shape once."""
    build, case, checked, evidence = timed_case
    if checked:
        return CheckedModel(worker, case, build.settings, evidence)
    model = LoadedModel(worker, case, build.settings)
    model.meet_every_shape()
    return model


def run_round(
    timed_cases: Sequence[TimedCase],
    number: int,
    core: int | None = None,
    seconds: float | None = None,
) -> list[Timed]:
    """Rounds of different numbers have unrelated processes. A `Failure` names its `culprit`.

    `seconds` of steps are for each entrant.
    """
    settings = timed_cases[0].build.settings
    sharing, core = (
        method_for(settings) is Method.SHARED,
        timing_cores(settings)[0] if core is None else core,
    )
    # Who starts first gets other pages of memory, so that too is left to chance.
    order = random.SystemRandom().sample(range(len(timed_cases)), len(timed_cases))
    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        workers = {
            index: stack.enter_context(
                timed_cases[index].build.unrelated_worker(timed_cases[index].case, number)
            )
            for index in order
        }
        loaded, headroom = {}, {}
        for index, worker in workers.items():
            worker.pin([core] if sharing else timing_cores(settings))
            with blamed_on(index):
                worker.allow(settings.timeout)
                if settings.steady_heap:
                    worker.ask("steady_heap")
                loaded[index] = _loaded(timed_cases[index], worker)
                headroom[index] = worker.ask("make_headroom") if settings.steady_heap else 0
        # Sampling for about as long as starting took gets the most out of a budget.
        # Past the longest, what is left of the noise is the process's own.
        each = 0.7 * (time.monotonic() - start) / len(timed_cases)
        seconds = len(timed_cases) * (seconds or min(max(each, _SHORTEST_SAMPLE), _LONGEST_SAMPLE))
        models = [loaded[index] for index in range(len(timed_cases))]
        samples = at_once(models, seconds, core) if sharing else in_turn(models, seconds)
        for index, (_, _, checked, evidence) in enumerate(timed_cases):
            with blamed_on(index):
                if checked and unexplained(checked.signature, evidence.outcome.signature):
                    raise Failure(Verdict.WRONG, evidence.outcome.detail, "while it was timed")
        means = mean_steps([sample.by_batch for sample in samples])
        return list(map(_timed, means, samples, (headroom[n] for n in range(len(samples)))))


def _timed(mean: float, sample: Sample, headroom: int) -> Timed:
    model, peak = sample.model, sample.memory.peak()
    start = model.import_seconds, model.build_seconds, model.first_steps
    return Timed(mean, sample.times, peak and peak - headroom, sample.memory.growth, *start)


class Rounds:
    """Entrants by name, timed round after round. One that fails leaves, and the rest go on."""

    def __init__(self, entrants: dict[str, TimedCase]) -> None:
        self.entrants = dict(entrants)
        self.failures: dict[str, Failure] = {}
        self.times: list[dict[str, Timed]] = []

    def add(self, core: int | None = None, seconds: float | None = None) -> None:
        while self.entrants:
            try:
                found = run_round(list(self.entrants.values()), len(self.times), core, seconds)
            except Failure as failure:
                name = list(self.entrants)[failure.culprit]
                self.failures[name] = failure
                del self.entrants[name]
            else:
                return self.times.append(dict(zip(self.entrants, found, strict=True)))

    def logs(self, name: str, other: str) -> list[float]:
        return [math.log(times[name].mean / times[other].mean) for times in self.times]

    def ratio(self, name: str, other: str) -> float:
        return math.exp(statistics.fmean(self.logs(name, other)))

    def seconds(self, name: str, anchor: str) -> float:
        """One raw time, and the rest by ratio: raw times would not share their noise."""
        anchor = anchor if anchor in self.entrants else next(iter(self.entrants))
        return statistics.median(own[anchor].mean for own in self.times) * self.ratio(name, anchor)
