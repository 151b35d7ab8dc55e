"""One benchmark on one build: its verdict, time and memory. Every front end reads this."""

from __future__ import annotations

import contextlib
import math
import statistics
from dataclasses import dataclass, field, replace

from rnnbench.build import Build
from rnnbench.cases import Benchmark, definition_version
from rnnbench.checking.check import CheckedModel, conclude, load
from rnnbench.checking.known import KnownFaults
from rnnbench.checking.outcome import Outcome
from rnnbench.errors import CannotRun
from rnnbench.measuring.memory import Memory, measure_memory
from rnnbench.measuring.statistics import log_ratio
from rnnbench.measuring.timing import sample, warm_up
from rnnbench.worker import Failure, Worker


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
    memory: Memory = field(default_factory=lambda: Memory(host_note="not measured: did not run"))


def start_reference(reference: Build, case: Benchmark, stack: contextlib.ExitStack) -> Worker:
    """The yardstick: the same work in eager mode on a build that never changes."""
    eager = replace(case, implementation="eager")
    try:
        worker = stack.enter_context(reference.worker())
        load(
            worker, eager if "eager" in case.workload.implementations else case, reference.settings
        )
        warm_up(worker, reference.settings, 1.0)
    except Failure as failure:
        raise CannotRun(
            f"the reference build {reference.label} cannot run {eager.id}: {failure}. Use another"
        ) from None
    return worker


def _time(build: Build, case: Benchmark, seconds: float, reference: Build | None) -> Measurement:
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(build.worker(case.framework))]
        model = CheckedModel(workers[0], case, build.settings)
        settled = warm_up(workers[0], build.settings, 2 * seconds)
        if reference:
            workers.append(start_reference(reference, case, stack))
        try:
            own, *others = sample(workers, build.settings, seconds * len(workers))
        except Failure as failure:
            if failure.culprit:
                raise CannotRun(f"the reference build failed: {failure}. Use another") from None
            raise
        low, median, high = statistics.quantiles(own, method="inclusive")
        return Measurement(
            **vars(model.confirm()),
            seconds=median,
            quartiles=[low, high],
            samples=len(own),
            settled=settled,
            build_seconds=model.build_seconds,
            first_step_seconds=model.first_step_seconds,
            reference=reference.label if reference else None,
            reference_ratio=math.exp(log_ratio(own, others[0])) if others else None,
        )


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
    result.version = definition_version(case.workload, build.settings)
    return conclude(result, build, case, known)
