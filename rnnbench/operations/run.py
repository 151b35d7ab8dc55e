"""`run`: verdicts, times and memory for one build, stored in the folder of results."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rnnbench.asv import project
from rnnbench.catalogue import cases
from rnnbench.checking import answers
from rnnbench.checking.known import Baseline
from rnnbench.measuring.measure import BRIEF, ONCE, REFERENCE, USUAL, time_together, with_memory
from rnnbench.operations.lanes import check_all, in_lanes, lane_cores, taken
from rnnbench.operations.problems import Problems
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome, status_of
from rnnbench.records.report import RunReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.results.journal import Journal
from rnnbench.results.places import place_of_build
from rnnbench.results.reports import heading
from rnnbench.results.store import Store
from rnnbench.support.errors import CannotRun, RnnbenchError
from rnnbench.support.files import require_writable
from rnnbench.support.progress import Step, log
from rnnbench.targets.build import Build
from rnnbench.targets.room import how_many_fit, require_room


def _groups(timed: Sequence[cases.Benchmark], settings: Settings) -> list[list[cases.Benchmark]]:
    """Those that do the same work, in as many parts as the memory demands."""
    same_work: dict[str, list[cases.Benchmark]] = {}
    for case in sorted(timed, key=lambda own: not own.train):  # the longest first: lanes end level
        same_work.setdefault(case.id.group, []).append(case)
    rooms = ((group, max(how_many_fit(group[0], settings) - 1, 1)) for group in same_work.values())
    return [group[n : n + room] for group, room in rooms for n in range(0, len(group), room)]


def _yardstick(
    name: str, asked: bool, settings: Settings, stack: contextlib.ExitStack
) -> Build | None:
    build = stack.enter_context(Build.yardstick(name, settings))
    try:
        build.describe()
    except CannotRun as error:
        if asked:
            raise
        log.warning("There will be no ratios to set beside the record, as %s", error)
        return None
    return build


def run(
    settings: Settings,
    journal: Journal,
    results: Path,
    target: str | None = None,
    globs: Sequence[str] = (),
    quick: bool = False,
    reference: str | None = None,
    strict: bool = False,
    earlier: Baseline | None = None,
) -> RunReport:
    offered = cases.benchmarks(settings) if quick and not globs else cases.everything(settings)
    chosen = cases.select(offered, globs) if globs else cases.usual(offered)
    asked = bool(reference)
    if not (asked or settings.size == "tiny" or settings.device.gpu):
        reference = REFERENCE
    require_room(chosen, settings, workers=2 if reference else 1)
    require_writable(results, "--results")
    journal.open(settings, "run", target, globs, quick, reference, earlier)

    effort, seconds = (BRIEF, 0.05) if quick else (USUAL if globs or asked else ONCE, 0.5)
    found: dict[str, Outcome] = {}
    problems, store, storing = Problems(), Store(results, settings), threading.Lock()
    timed = [case for case in chosen if isinstance(case, cases.Benchmark)]
    others = [case for case in chosen if not isinstance(case, cases.Benchmark)]

    def report_so_far(status: Status) -> RunReport:
        return RunReport(
            **heading(settings, [build.record]),
            place=place_of_build(build.record),
            results=tuple(found[case.id] for case in (*timed, *others) if case.id in found),
            status=status,
            strict=strict,
            unavailable=problems.unavailable,
            unchecked=problems.unchecked,
        )

    def keep(outcome: Outcome) -> None:
        """At once, since a workflow that times out is killed. The last write reports any error."""
        with storing, contextlib.suppress(OSError, RnnbenchError):
            found[outcome.id] = outcome
            store.add_run(report_so_far(Status.UNMEASURED), journal.token)

    def time_groups(on: Build, beside: Build | None, core: int) -> None:
        for group in taken(waiting.popleft):
            log.info(Step(group[0].id.group, len(groups) - len(waiting) - 1, len(groups)))
            keys, sound = [beside and beside.identity()], []
            for case in group:
                with problems.on_case(case.id):
                    answers.of_benchmark(case, settings)  # a broken one must not cost the others
                    keys.append(on.key(case))
                    sound.append(case)
            with problems.on_case(group[0].id):
                timing = partial(time_together, on, sound, beside, effort, earlier, core)
                times = journal.recall(keys, tuple[Measurement, ...], timing) if sound else ()
                for result in times:
                    keep(result)
                for case, result in zip(sound, times, strict=True):
                    with problems.on_case(case.id):
                        key = on.key(case), keys[0], "memory"
                        weighing = partial(with_memory, result, on, case, seconds, earlier)
                        keep(journal.recall(key, Measurement, weighing))

    def lane(core: int) -> None:
        with contextlib.ExitStack() as own, problems.on_target(build.label):
            beside = (
                own.enter_context(Build.yardstick(reference, settings))
                if yardstick and reference
                else None
            )
            time_groups(own.enter_context(Build(build.source, settings)), beside, core)

    with contextlib.ExitStack() as stack:
        build = stack.enter_context(Build(target, settings))
        build.prepare(chosen)
        yardstick = _yardstick(reference, asked, settings, stack) if timed and reference else None
        with problems.on_target(build.label):
            groups = _groups(timed, settings)
            waiting, largest = deque(groups), max(map(len, groups), default=0)
            cores = lane_cores([group[0] for group in groups], settings, (largest + 1) // 2)
            in_lanes(cores, partial(time_groups, build, yardstick), lane)
            check_all(build, others, earlier, journal, problems, keep)

    report = report_so_far(problems.status(status_of(list(found.values()), strict)))
    if found:
        log.info("Results: %s", store.add_run(report, journal.token))
        for problem in project.refresh(results, [report]):
            log.warning("Not all asv results were written, as %s", problem)
    return report
