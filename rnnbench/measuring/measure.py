"""One benchmark on one build: its verdict, time and memory. Every front end reads this."""

from __future__ import annotations

import contextlib
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rnnbench.build import Build
from rnnbench.cases import Benchmark, definition_version
from rnnbench.checking.check import CheckedModel, conclude, load
from rnnbench.checking.known import KnownFaults
from rnnbench.checking.outcome import Outcome
from rnnbench.measuring.memory import Memory, measure_memory
from rnnbench.measuring.statistics import log_ratio
from rnnbench.measuring.timing import sample, warm_up
from rnnbench.worker import Failure, Worker, blamed_on


@dataclass
class Measurement(Outcome):
    version: str = ""  # of the workload's definition
    seconds: float | None = None  # median
    quartiles: list[float] | None = None
    samples: int = 0
    settled: bool | None = None
    build_seconds: float | None = None
    first_step_seconds: float | None = None
    reference: str | None = None
    reference_ratio: float | None = None
    reference_quartiles: list[float] | None = None
    reference_note: str = ""  # why there is no ratio
    memory: Memory = field(default_factory=lambda: Memory(host_note="not measured: did not run"))


def start_reference(reference: Build, case: Benchmark, stack: contextlib.ExitStack) -> Worker:
    """The yardstick: the same work in eager mode on a build that never changes."""
    if "eager" in case.workload.implementations:
        case = replace(case, implementation="eager")
    with blamed_on(1):
        worker = stack.enter_context(reference.worker())
        load(worker, case, reference.settings)
        warm_up(worker, reference.settings, 1.0)
    return worker


def _quartiles(values: Sequence[float]) -> list[float]:
    return statistics.quantiles(values, method="inclusive")[::2]


def _time(build: Build, case: Benchmark, seconds: float, reference: Build | None) -> Measurement:
    settings, note = build.settings, ""
    with contextlib.ExitStack() as stack:
        worker = stack.enter_context(build.worker(case.framework))
        model = CheckedModel(worker, case, settings)
        settled = warm_up(worker, settings, 2 * seconds)
        try:
            workers = [worker, start_reference(reference, case, stack)] if reference else [worker]
            own, *others = sample(workers, settings, seconds * len(workers))
        except Failure as failure:
            if not failure.culprit:
                raise
            note = f"the reference build failed, so use another: {failure}"
            own, *others = sample([worker], settings, seconds)
        result = Measurement(
            **vars(model.confirm()),
            seconds=statistics.median(own),
            quartiles=_quartiles(own),
            samples=len(own),
            settled=settled,
            build_seconds=model.build_seconds,
            first_step_seconds=model.first_step_seconds,
            reference_note=note,
        )
    if others:
        result.reference_ratio = math.exp(log_ratio(own, others[0]))
        result.reference_quartiles = _quartiles([a / b for a, b in zip(own, *others, strict=True)])
    return result


def measure(
    build: Build,
    case: Benchmark,
    seconds: float = 1.0,
    reference: Build | None = None,
    known: KnownFaults | None = None,
) -> Measurement:
    try:
        result = _time(build, case, seconds, reference)
        result.memory = measure_memory(build, case, seconds / 2)
    except Failure as failure:
        result = Measurement(**vars(Outcome.failed(failure)))
    result.reference = reference.label if reference else None
    result.version = definition_version(case.workload, build.settings)
    return conclude(result, build, case, known)
