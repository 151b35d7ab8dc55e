"""`history`: a row of builds, measured into the folder of results."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from rnnbench.asv import project
from rnnbench.catalogue import cases
from rnnbench.measuring.compare import Rule
from rnnbench.measuring.measure import REFERENCE
from rnnbench.operations import selection
from rnnbench.operations.confirm import confirm
from rnnbench.operations.problems import Problems
from rnnbench.operations.survey import Plan, survey
from rnnbench.records.outcome import Outcome, status_of
from rnnbench.records.report import HistoryReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.results import archive
from rnnbench.results.reports import heading
from rnnbench.results.store import Store
from rnnbench.support.files import require_writable
from rnnbench.support.progress import announced, log
from rnnbench.targets import series
from rnnbench.targets.build import Build
from rnnbench.targets.environment import flags_of
from rnnbench.targets.resolve import validate
from rnnbench.targets.room import require_room


@dataclasses.dataclass(frozen=True)
class Span:
    """Which builds to measure."""

    ends: str | None = None
    source: series.Source = dataclasses.field(default_factory=series.Source)
    milestones: bool = False
    shard: str = "1/1"
    only_new: bool = False  # leave out what any machine has done

    def points(self, settings: Settings) -> list[series.Point]:
        every = series.between(*selection.ends(self.ends), settings, self.source)
        every = [dataclasses.replace(p, place=p.place.under(flags_of(settings))) for p in every]
        every.sort(key=lambda point: point.place.order)
        return selection.milestones(every) if self.milestones else every


def history(
    settings: Settings,
    results: Path,
    span: Span,
    globs: Sequence[str] = (),
    timed: bool = True,
    reference: str = REFERENCE,
    confirming: bool = False,
    budget: float = Rule.budget,
    strict: bool = False,
) -> HistoryReport:
    chosen = cases.about_paddle(settings, globs)
    share, budget = selection.shard(span.shard), Rule(budget=budget).budget
    yardstick = reference if timed and reference != "none" else None
    validate(yardstick, settings)
    require_room(chosen, settings, workers=2 if timed else 1)
    every = span.points(settings)
    require_writable(results, "--results")
    done, ids = (
        archive.read(results) if span.only_new else archive.Archive(),
        {c.id for c in chosen},
    )
    points = [p for p in every[share] if not ids <= done.covered(p.place, settings.conditions)]
    if not points:
        log.warning("There is no build to measure in that range or shard")

    outcomes: list[Outcome] = []
    reports: list[HistoryReport] = []
    labels, problems, store = {}, Problems(), Store(results, settings)
    with Build.yardstick(yardstick, settings) if yardstick else contextlib.nullcontext() as beside:
        plan = Plan(chosen, timed, beside)
        for point in announced(points, lambda point: point.place.label):
            with problems.on_target(point.label):
                own = survey(point, store, plan, problems)
                outcomes += own
                labels.update({outcome.target: point.place.label for outcome in own})
            with problems.on_target(point.label):
                reports += filter(None, [store.report(point.place)])

    if unwritten := project.refresh(results, reports):
        problems.unavailable["asv"] = "\n".join(unwritten)
    for name in sorted({point.place.history for point in points}):
        log.info("For asv's own commands: --config %s", project.configuration(results, name))
    pairs = [(a, b) for a, b in itertools.pairwise(every) if confirming and b in every[share]]
    confirmations = tuple(confirm(pairs, plan, settings, results, budget, problems))
    status = problems.status(status_of(outcomes, strict) if outcomes else Status.WELL)
    return HistoryReport(
        **heading(settings, [own.build for own in reports if own.build]),
        results=tuple(outcomes),
        labels=labels,
        confirmations=confirmations,
        status=Status.UNMEASURED if problems.unavailable else status,
        strict=strict,
        unavailable=problems.unavailable,
        unchecked=problems.unchecked,
    )
