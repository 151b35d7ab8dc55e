"""One round: a new process for each timed_case, and their steps timed together."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Sequence
from typing import NamedTuple

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.known import unexplained
from rnnbench.checking.steps import CheckedModel, Evidence, LoadedModel
from rnnbench.measuring.statistics import mean_steps
from rnnbench.measuring.timing import at_once, in_turn, method_for
from rnnbench.records.outcome import Outcome
from rnnbench.records.verdict import Method, Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.host import timing_cores
from rnnbench.targets.worker import Failure, Worker, blamed_on

_SHORTEST_SAMPLE, _LONGEST_SAMPLE = 0.75, 2.0  # seconds for each timed_case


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


def _loaded(timed_case: TimedCase, worker: Worker) -> LoadedModel:
    """It has run each shape once."""
    build, case, checked, evidence = timed_case
    if checked:
        return CheckedModel(worker, case, build.settings, evidence)
    model = LoadedModel(worker, case, build.settings)
    for _ in range(model.shapes):
        model.step()
    return model


def run_round(
    timed_cases: Sequence[TimedCase], number: int, core: int | None = None
) -> list[Timed]:
    """Rounds of different numbers have unrelated processes. A `Failure` names its `culprit`."""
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
                worker.ask("steady_heap")
                loaded[index] = _loaded(timed_cases[index], worker)
                headroom[index] = worker.ask("make_headroom")
        # Sampling for about as long as starting took gets the most out of a budget.
        # Past the longest, what is left of the noise is the process's own.
        each = 0.7 * (time.monotonic() - start) / len(timed_cases)
        seconds = len(timed_cases) * min(max(each, _SHORTEST_SAMPLE), _LONGEST_SAMPLE)
        models = [loaded[index] for index in range(len(timed_cases))]
        samples = at_once(models, seconds, core) if sharing else in_turn(models, seconds)
        for index, (_, _, checked, evidence) in enumerate(timed_cases):
            with blamed_on(index):
                if checked and unexplained(checked.signature, evidence.outcome.signature):
                    raise Failure(Verdict.WRONG, evidence.outcome.detail, "while it was timed")
        means = mean_steps([sample.by_batch for sample in samples])
        peaks = [sample.memory.peak() for sample in samples]
        return [
            Timed(mean, sample.times, peak and peak - headroom[index], sample.memory.growth)
            for index, (mean, sample, peak) in enumerate(zip(means, samples, peaks, strict=True))
        ]
