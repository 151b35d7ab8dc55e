"""Puts the speed changes of a history to `compare`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.measuring import differences
from rnnbench.measuring.compare import Rule, compare
from rnnbench.operations.problems import Problems
from rnnbench.operations.survey import Plan
from rnnbench.records.report import Confirmation
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Judgement
from rnnbench.results import archive
from rnnbench.results.changes import NOTABLE, Change, speed_changes
from rnnbench.results.columns import Series
from rnnbench.results.store import Store
from rnnbench.support.progress import log
from rnnbench.support.text import digest
from rnnbench.targets import host
from rnnbench.targets.build import Build
from rnnbench.targets.series import Point

Builds = Callable[[contextlib.ExitStack], Iterator[Build]]  # makes the base's and the new one


def settle(
    change: Change, case: Benchmark, builds: Builds, results: Path, budget: float, key: str
) -> Confirmation:
    """The builds are made, and compared, only if no comparison with a verdict is under `key`."""
    base, new, found = change.before.place, change.after.place, change.comparison
    if not found or found.key != key or found.verdict is Judgement.INCONCLUSIVE:
        log.info("Comparing %s with %s on %s", new.label, base.label, case.id)
        with contextlib.ExitStack() as stack:
            first, second = map(stack.enter_context, builds(stack))
            found = compare(first, second, case, Rule(NOTABLE, budget), memory=False)
            if found.verdict is change.direction:
                found = replace(found, profile=differences.operators(first, second, case))
            found, records = replace(found, key=key), [first.record, second.record]
            Store(results, first.settings).add_comparison(base, new, found, records)
    return Confirmation(
        base=base.label, new=new.label, recorded_ratio=change.ratio, comparison=found
    )


def _builds(
    points: Sequence[Point], settings: Settings, stack: contextlib.ExitStack
) -> Iterator[Build]:
    return (Build(point.target(stack), settings) for point in points)


def confirm(
    neighbours: Sequence[tuple[Point, Point]],
    plan: Plan,
    settings: Settings,
    results: Path,
    budget: float,
    problems: Problems,
) -> Iterator[Confirmation]:
    reference = plan.reference.name if plan.reference else None
    lines = {line.key: list(speed_changes(line)) for line in archive.read(results).series()}
    chosen = {case.id: case for case in plan.chosen if isinstance(case, Benchmark)}
    for base, new in neighbours:
        line = Series.of(new.place, host.machine(settings.device), settings.conditions, reference)
        builds = partial(_builds, (base, new), settings)
        for change in lines.get(line.key, ()):
            between = change.before.place.key, change.after.place.key
            if between == (base.place.key, new.place.key) and change.id in chosen:
                with problems.on_target(new.label):
                    case = chosen[change.id]
                    key = digest(base.key(case, settings), new.key(case, settings))
                    found = settle(change, case, builds, results, budget, key)
                    yield replace(found, base=base.label, new=new.label)
