"""`rank`: the implementations of each piece of work, timed beside each other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.measuring import rank as ranking
from rnnbench.measuring.compare import Rule
from rnnbench.operations.problems import Problems
from rnnbench.records.measurement import Ranking
from rnnbench.records.outcome import Outcome, status_of
from rnnbench.records.report import RankReport
from rnnbench.records.settings import Settings
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.support.progress import announced
from rnnbench.targets.build import Build
from rnnbench.targets.room import require_room

BUDGET = 40.0


def _groups(chosen: Sequence[cases.Benchmark]) -> list[list[cases.Benchmark]]:
    """Each with the implementation that is the unit of its ratios, chosen or not."""
    groups: dict[str, dict[str, cases.Benchmark]] = {}
    for case in [*chosen, *filter(None, (case.unit for case in chosen))]:
        groups.setdefault(case.id.group, {}).setdefault(case.name, case)
    return [list(group.values()) for group in groups.values()]


def _rank_group(
    build: Build,
    group: Sequence[cases.Benchmark],
    budget: float,
    journal: Journal,
    problems: Problems,
) -> tuple[Ranking, ...]:
    checked, keys, work = [], [], None
    for case in group:
        with problems.on_case(case.id):
            key = build.key(case)
            checked.append((case, journal.recall(key, Outcome, partial(check, build, case))))
            keys.append(key)
    with problems.on_case(f"the throughput of {group[0].id.group}"):
        work = group[0].work(build.settings)
    if not checked:
        return ()
    return journal.recall(
        keys, tuple[Ranking, ...], lambda: ranking.rank(build, checked, budget, work)
    )


def rank(
    settings: Settings,
    journal: Journal,
    target: str | None = None,
    globs: Sequence[str] = (),
    budget: float = BUDGET,
    strict: bool = False,
) -> RankReport:
    budget = Rule(budget=budget).budget
    groups = _groups(cases.select(cases.benchmarks(settings), globs))
    require_room([group[0] for group in groups], settings, workers=2)
    journal.open(settings, "rank", target, globs, budget)

    results: list[Ranking] = []
    problems = Problems()
    with Build(target, settings) as build:
        build.describe()
        for group in announced(groups, lambda group: group[0].id.group):
            with problems.on_target(f"{build.label} {group[0].id.group}"):
                results += _rank_group(build, group, budget, journal, problems)
    return RankReport(
        **heading(settings, [build.record]),
        results=tuple(results),
        status=problems.status(status_of(results, strict)),
        strict=strict,
        unavailable=problems.unavailable,
        unchecked=problems.unchecked,
    )
