"""One benchmark on one build: its verdict, time and memory. Every front end reads this."""

from __future__ import annotations

import math
import statistics

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.catalogue.definitions import definition_of
from rnnbench.checking.check import conclude
from rnnbench.checking.known import Baseline
from rnnbench.checking.steps import CheckedModel, Evidence
from rnnbench.measuring.compare import log_ratios, time_pair
from rnnbench.measuring.lockstep import TimedCase
from rnnbench.measuring.memory import measure_memory
from rnnbench.measuring.statistics import fixed_interval, quartiles, stored
from rnnbench.measuring.timing import in_turn, method_for, warm_up
from rnnbench.records.base import extended
from rnnbench.records.measurement import Measurement
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

_PAIRS = 4  # for a ratio. A fixed count keeps its interval honest


def _time(build: Build, case: Benchmark, seconds: float, evidence: Evidence) -> Measurement:
    with build.worker(case.implementation.framework) as worker:
        model = CheckedModel(worker, case, build.settings, evidence)
        settled = warm_up(model, 2 * seconds)
        times = stored(in_turn([model], seconds)[0].times)
        return extended(
            model.confirm(),
            Measurement,
            seconds=statistics.median(times),
            quartiles=quartiles(times),
            samples=len(times),
            step_seconds=times,
            settled=settled,
            build_seconds=model.build_seconds,
            first_step_seconds=model.first_step_seconds,
        )


def beside_reference(result: Measurement, own: TimedCase, reference: Build) -> Measurement:
    """The yardstick is the same work, in its unit implementation, on a build that never changes."""
    yardstick = TimedCase(reference, own.case.unit or own.case, None, Evidence())
    try:
        pairs = [time_pair([yardstick, own], number) for number in range(_PAIRS)]
    except Failure as failure:
        if failure.culprit:
            raise
        return replace(
            result, reference_note=f"the reference build failed, so use another: {failure}"
        )
    logs = log_ratios(pairs)
    return replace(
        result,
        reference_ratio=math.exp(statistics.fmean(logs)),
        reference_interval=fixed_interval(logs),
        reference_method=method_for(own.build.settings),
        reference_step_seconds=stored([pair.seconds[0] for pair in pairs]),
    )


def measure(
    build: Build,
    case: Benchmark,
    seconds: float = 1.0,
    reference: Build | None = None,
    baseline: Baseline | None = None,
) -> Measurement:
    timed = without_memory(build, case, seconds, reference, baseline)
    return with_memory(timed, build, case, seconds, baseline)


def without_memory(
    build: Build,
    case: Benchmark,
    seconds: float,
    reference: Build | None,
    baseline: Baseline | None,
) -> Measurement:
    try:
        result = _time(build, case, seconds, evidence := Evidence())
        if reference:
            result = beside_reference(result, TimedCase(build, case, result, evidence), reference)
    except Failure as failure:
        result = extended(failure.outcome, Measurement)
    version, kernels = definition_of(case, build.settings, build.spec.kernels)
    beside = reference.name if reference else None
    result = replace(result, version=version, kernels=kernels, reference=beside)
    return conclude(result, build, case, baseline)


def with_memory(
    timed: Measurement, build: Build, case: Benchmark, seconds: float, baseline: Baseline | None
) -> Measurement:
    """This reads no clock, so it needs no idle machine."""
    if timed.seconds is None:
        return timed
    try:
        return replace(timed, memory=measure_memory(build, case, seconds / 2))
    except Failure as failure:
        failed = extended(failure.outcome, Measurement, reference=timed.reference)
        failed = replace(failed, version=timed.version, kernels=timed.kernels)
        return conclude(failed, build, case, baseline)
