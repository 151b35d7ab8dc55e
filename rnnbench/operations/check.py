"""`check`: verdicts on one build or several."""

from __future__ import annotations

from collections.abc import Sequence

from rnnbench.catalogue import cases
from rnnbench.checking.known import Baseline
from rnnbench.operations.lanes import check_all
from rnnbench.operations.problems import Problems
from rnnbench.records.outcome import Outcome, status_of
from rnnbench.records.report import CheckReport
from rnnbench.records.settings import Settings
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.targets.build import Build
from rnnbench.targets.resolve import validate
from rnnbench.targets.room import require_room


def check(
    settings: Settings,
    journal: Journal,
    targets: Sequence[str] = (),
    globs: Sequence[str] = (),
    strict: bool = False,
    earlier: Baseline | None = None,
) -> CheckReport:
    chosen = cases.about_paddle(settings, globs)
    require_room(chosen, settings)
    sources: list[str | None] = list(dict.fromkeys(targets)) or [None]
    for source in sources:
        validate(source, settings)
    journal.open(settings, "check", sources, globs, earlier)

    outcomes: list[Outcome] = []
    builds, problems = [], Problems()
    for source in sources:
        with Build(source, settings) as build:
            own = check_all(build, chosen, earlier, journal, problems)
        outcomes += own
        builds += [build.record] if own else []
    return CheckReport(
        **heading(settings, builds),
        results=tuple(outcomes),
        status=problems.status(status_of(outcomes, strict)),
        strict=strict,
        unavailable=problems.unavailable,
        unchecked=problems.unchecked,
    )
