"""`pytest benchmarks`: the same declarations, checked and timed in lockstep."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

import pytest

from benchmarks.yardsticks import SAVE_AGAIN, Yardstick, Yardsticks
from rnnbench.catalogue import cases
from rnnbench.records.base import decode, encode
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.support.errors import OutOfMemory, RnnbenchError, UsageError
from rnnbench.targets.build import Build
from rnnbench.targets.options import settings_from_environment

SETTINGS = settings_from_environment()


class _Replay:
    """A clock that moves by the steps that were timed in lockstep, in other processes."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now + 1e-9 * time.monotonic()  # its resolution is probed by waiting for it

    def advance(self, times: Iterator[float]) -> None:
        self._now += next(times)


CLOCK = _Replay()


@pytest.fixture(scope="session")
def build() -> Iterator[Build]:
    with Build(os.environ.get("RNNBENCH_TARGET"), SETTINGS) as build:
        try:
            build.describe()
        except RnnbenchError as error:
            pytest.exit(str(error), error.status)
        yield build


@pytest.fixture(scope="session")
def yardsticks(build: Build) -> Iterator[Yardsticks]:
    with contextlib.ExitStack() as stack:
        yield Yardsticks(build, stack)


def _measured(
    yardsticks: Yardsticks, case: cases.Benchmark, saved: dict[str, Any]
) -> tuple[Measurement, Yardstick]:
    """At the pace of the `saved` run, if there is one."""
    if saved and "yardstick" not in saved:
        pytest.exit(f"the saved run has raw times, which drift. {SAVE_AGAIN}", UsageError.status)
    try:
        result, used = yardsticks.measure(
            case, decode(saved["yardstick"], Yardstick) if saved else None
        )
    except (UsageError, OutOfMemory) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    except RnnbenchError as error:
        pytest.exit(str(error), error.status)
    return result.at_pace(saved.get("pace")), used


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
def test_step(
    benchmark: Any, build: Build, yardsticks: Yardsticks, saved: Any, case: cases.Benchmark
) -> None:
    """Each round is a pair of processes: their ratio, at the pace of the run compared with."""
    result, yardstick = _measured(yardsticks, case, saved.get(case.id, {}))
    if not result.seconds or result.fails(strict=False):
        _report(result)
    if not result.pace:  # a raw time would decide the gate
        pytest.fail(f"{result.reference_note}. Name it in RNNBENCH_REFERENCE", pytrace=False)
    benchmark.group = _group(result)
    benchmark.extra_info.update(
        id=str(case.id),
        build=encode(build.record),
        settings=encode(SETTINGS.conditions),
        memory=encode(result.memory),
        pace=result.pace,
        yardstick=encode(yardstick),
        reference=result.reference,
        reference_ratio=result.reference_ratio,
        reference_interval=result.reference_interval,
        verdict=result.verdict.value,
        known=result.known,
        path=result.path,
    )
    times = [ratio * result.pace for ratio in result.reference_ratios]
    # A profiler, or pytest-benchmark's own last call, may ask for more.
    benchmark.pedantic(CLOCK.advance, (itertools.cycle(times),), rounds=len(times))
    _report(result)
