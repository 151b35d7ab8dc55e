"""Work on one build that is not timed. With a core to spare, it runs in two lanes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import Sweep
from rnnbench.checking.check import check
from rnnbench.checking.known import Baseline
from rnnbench.operations.problems import Problems
from rnnbench.records.outcome import Outcome
from rnnbench.results.journal import Journal
from rnnbench.support.background import in_background
from rnnbench.support.progress import announced, log
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores

_Case = TypeVar("_Case", bound=cases.Case)


def _taken(take: Callable[[], _Case]) -> Iterator[_Case]:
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
            for case in _taken(aside.popleft):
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
        for case in _taken(aside.pop):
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
