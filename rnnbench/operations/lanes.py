"""Shares work among the cores. Each lane has a core, and builds of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import Sweep
from rnnbench.checking.check import check
from rnnbench.checking.known import Baseline
from rnnbench.measuring.timing import method_for
from rnnbench.operations.problems import Problems
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Method
from rnnbench.results.journal import Journal
from rnnbench.support.background import in_background
from rnnbench.support.progress import announced, log
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores
from rnnbench.targets.memory_limits import available_memory

_MOST_LANES = 4
_LANE_BYTES = 4 * 2**30  # for the imports that it keeps
_Case = TypeVar("_Case", bound=cases.Case)
_Item = TypeVar("_Item")


def lane_cores(chosen: Sequence[cases.Case], settings: Settings, workers: int) -> list[int]:
    """One for each lane that times so many at once. Those timed in turn need the whole machine."""
    largest = max(
        (c.footprint(settings) for c in chosen if isinstance(c, cases.Benchmark)), default=0
    )
    room = available_memory() // (workers * largest + _LANE_BYTES)
    lanes = min(room, len(chosen), _MOST_LANES) if method_for(settings) is Method.SHARED else 1
    return usable_cores()[::-1][: max(lanes, 1)]


def taken(take: Callable[[], _Item]) -> Iterator[_Item]:
    """From a queue that the other lane takes from too."""
    while True:
        try:
            yield take()
        except IndexError:
            return


def in_lanes(
    build: Build,
    chosen: Sequence[_Case],
    shared: Sequence[_Case],
    work: Callable[[Build, _Case], None],
    problems: Problems,
    doing: str,
) -> None:
    """Do `work` for each of `chosen`. A second lane helps with those that are `shared`."""

    def do(on: Build, case: _Case) -> None:
        with problems.on_case(case.id):
            work(on, case)

    def help_aside() -> None:
        with problems.on_target(build.label), Build(build.source, build.settings) as second:
            for case in taken(aside.popleft):
                do(second, case)

    if len(usable_cores()) < 2 or build.settings.device.gpu:
        shared = []
    aside, lane = deque(shared), None
    with problems.on_target(build.label):
        build.prepare(chosen)
        lane = in_background(help_aside) if aside else None
        own = [case for case in chosen if case not in shared]
        for case in announced(own, lambda case: f"{doing} {case.id}"):
            do(build, case)
        for case in taken(aside.pop):
            log.info("%s %s, and %d more", doing, case.id, len(aside))
            do(build, case)
    if lane:
        lane.result()


def check_all(
    build: Build,
    chosen: Sequence[cases.Case],
    baseline: Baseline | None,
    journal: Journal,
    problems: Problems,
    on_each: Callable[[Outcome], None] = lambda _: None,
) -> list[Outcome]:
    """In the order of `chosen`. If the build stops working, those done until then."""
    found: dict[str, Outcome] = {}

    def check_one(on: Build, case: cases.Case) -> None:
        found[case.id] = journal.recall(on.key(case), Outcome, partial(check, on, case, baseline))
        on_each(found[case.id])

    sweeps: list[cases.Case] = [case for case in chosen if isinstance(case, Sweep)]
    shared = sweeps if len(sweeps) < len(chosen) else []
    in_lanes(build, chosen, shared, check_one, problems, build.name)
    return [found[case.id] for case in chosen if case.id in found]
