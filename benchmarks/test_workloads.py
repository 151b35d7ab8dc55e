"""`pytest benchmarks`: the same declarations, checked and then timed by pytest-benchmark."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

import pytest

from rnnbench.catalogue import cases
from rnnbench.checking.check import check, conclude
from rnnbench.checking.steps import CheckedModel
from rnnbench.measuring.lockstep import TimedCase
from rnnbench.measuring.measure import beside_reference
from rnnbench.measuring.memory import measure_memory
from rnnbench.measuring.timing import beside, warm_up
from rnnbench.records.base import encode, extended
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.support.errors import RnnbenchError
from rnnbench.targets.build import Build
from rnnbench.targets.host import timing_cores
from rnnbench.targets.options import settings_from_environment

SETTINGS = settings_from_environment()


class _WorkerClock:
    """Stands still while a step is fed, sent and checked, so that only the step itself is timed."""

    def __init__(self) -> None:
        self._travel = 0.0

    def now(self) -> float:
        return time.perf_counter() - self._travel

    def step(self, model: CheckedModel) -> None:
        start = time.perf_counter()
        seconds = model.step()
        self._travel += time.perf_counter() - start - seconds


CLOCK = _WorkerClock()


def _build(spec: str | None) -> Iterator[Build]:
    with Build(spec, SETTINGS) as build:
        try:
            build.describe()
        except RnnbenchError as error:
            pytest.exit(str(error), error.status)
        yield build


@pytest.fixture(scope="session")
def build() -> Iterator[Build]:
    yield from _build(os.environ.get("RNNBENCH_TARGET"))


@pytest.fixture(scope="session")
def reference() -> Iterator[Build | None]:
    spec = os.environ.get("RNNBENCH_REFERENCE")
    yield from _build(spec) if spec else [None]


def _group(outcome: Outcome) -> str:
    return f"{outcome.id.group} (WRONG results)" if outcome.verdict.faulty else outcome.id.group


def _report(outcome: Outcome) -> None:
    if not outcome.verdict.supported:
        pytest.skip(outcome.detail)
    if outcome.known:
        pytest.xfail(f"known fault, {outcome.verdict}: {outcome.detail.splitlines()[0]}")
    if outcome.verdict.faulty:
        pytest.fail(f"{outcome.verdict}: {outcome.detail}\nrerun: {outcome.rerun}", pytrace=False)


@pytest.mark.benchmark(timer=CLOCK.now)
@pytest.mark.parametrize("case", cases.benchmarks(SETTINGS), ids=lambda case: str(case.id))
def test_step(benchmark: Any, build: Build, reference: Build | None, case: cases.Benchmark) -> None:
    outcome = check(build, case)
    if not outcome.verdict.ran or outcome.fails(strict=False):
        _report(outcome)
    benchmark.group = _group(outcome)
    info = benchmark.extra_info
    info.update(id=str(case.id), build=encode(build.record), settings=encode(SETTINGS.conditions))
    info["memory"] = encode(measure_memory(build, case))
    with contextlib.ExitStack() as stack:
        worker = stack.enter_context(build.worker(case.implementation.framework))
        model = CheckedModel(worker, case, SETTINGS)
        warm_up(model, 2.0)
        with beside(timing_cores(SETTINGS)):
            benchmark(CLOCK.step, model)
        outcome = conclude(model.confirm(), build, case, None)
    if reference:
        own = TimedCase(build, case, outcome, model.evidence)
        ratio = beside_reference(extended(outcome, Measurement), own, reference)
        info.update(reference=reference.name, reference_ratio=ratio.reference_ratio)
        info.update(reference_interval=ratio.reference_interval)
    benchmark.group = _group(outcome)
    info.update(verdict=outcome.verdict.value, known=outcome.known, path=outcome.path)
    _report(outcome)
