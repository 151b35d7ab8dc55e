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
    cores: Sequence[int], own: Callable[[int], None], other: Callable[[int], None]
) -> None:
    """Do `own` here with the first core, and `other` beside it with each of the rest."""
    lanes = [in_background(partial(other, core)) for core in cores[1:]]
    own(cores[0])
    for lane in lanes:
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
        with problems.on_case(case.id):
            checking = partial(check, on, case, baseline)
            found[case.id] = journal.recall(on.key(case), Outcome, checking)
            on_each(found[case.id])

    def check_here(core: int) -> None:
        with problems.on_target(build.label):
            for case in announced(own, lambda case: f"{build.name} {case.id}"):
                check_one(build, case)
            for case in taken(shared.pop):
                log.info("%s %s, and %d more", build.name, case.id, len(shared))
                check_one(build, case)

    def help_aside(core: int) -> None:
        with problems.on_target(build.label), Build(build.source, build.settings) as second:
            for case in taken(shared.popleft):
                check_one(second, case)

    own = [case for case in chosen if build.settings.device.gpu or not isinstance(case, Sweep)]
    own = own if own and len(usable_cores()) > 1 else list(chosen)
    shared = deque(case for case in chosen if case not in own)
    with problems.on_target(build.label):
        build.prepare(chosen)
        in_lanes(usable_cores()[: 2 if shared else 1], check_here, help_aside)
    return [found[case.id] for case in chosen if case.id in found]
