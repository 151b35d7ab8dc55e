"""`run`: verdicts, times and memory for one build, stored in the folder of results."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rnnbench.asv import project
from rnnbench.catalogue import cases
from rnnbench.checking.known import Baseline
from rnnbench.measuring.measure import with_memory, without_memory
from rnnbench.operations.lanes import check_all, in_lanes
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
from rnnbench.support.errors import RnnbenchError
from rnnbench.support.files import require_writable
from rnnbench.support.progress import announced, log
from rnnbench.targets.build import Build
from rnnbench.targets.room import fit_side_by_side, require_room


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
    require_room(chosen, settings, workers=2 if reference else 1)
    require_writable(results, "--results")
    journal.open(settings, "run", target, globs, quick, reference, earlier)

    seconds = 0.1 if quick else 1
    measured: dict[str, Measurement] = {}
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

    def time_one(case: cases.Benchmark) -> None:
        key = build.key(case), yardstick and yardstick.identity()
        timing = partial(without_memory, build, case, seconds, yardstick, earlier)
        measured[case.id] = journal.recall(key, Measurement, timing)
        keep(measured[case.id])

    def weigh_one(on: Build, case: cases.Benchmark) -> None:
        key = on.key(case), yardstick and yardstick.identity(), "memory"
        weighing = partial(with_memory, measured[case.id], on, case, seconds, earlier)
        measured[case.id] = journal.recall(key, Measurement, weighing)
        keep(measured[case.id])

    with contextlib.ExitStack() as stack:
        build = stack.enter_context(Build(target, settings))
        yardstick = stack.enter_context(Build.yardstick(reference, settings)) if reference else None
        build.prepare(chosen)
        if yardstick:
            yardstick.describe()
        with problems.on_target(build.label):
            for case in announced(timed, lambda case: case.id):
                with problems.on_case(case.id):
                    time_one(case)
            ran = [case for case in timed if case.id in measured and measured[case.id].seconds]
            # A second lane imports Paddle again, which one or two passes would not repay.
            shared = ran if len(ran) > 2 and fit_side_by_side(ran, settings) else []
            in_lanes(build, ran, shared, weigh_one, problems, "memory of")
            check_all(build, others, earlier, journal, problems, keep)

    report = report_so_far(problems.status(status_of(list(found.values()), strict)))
    if found:
        log.info("Results: %s", store.add_run(report, journal.token))
        for problem in project.refresh(results, [report]):
            log.warning("Not all asv results were written, as %s", problem)
    return report
