"""Puts the speed changes that `asv run` recorded between our own commits to `compare`.

python -m studies.confirm_commits
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rnnbench.catalogue import cases
from rnnbench.catalogue.keys import key_of
from rnnbench.measuring.compare import Rule
from rnnbench.operations.confirm import settle
from rnnbench.records.place import History
from rnnbench.records.settings import Settings
from rnnbench.results import archive
from rnnbench.results.changes import Change, speed_changes
from rnnbench.results.columns import Series
from rnnbench.targets import host
from rnnbench.targets.build import Build
from rnnbench.targets.environment import flags_of
from rnnbench.targets.kernels import kernels_at
from rnnbench.targets.options import settings_from_environment

RESULTS = Path("results")


def _builds(change: Change, settings: Settings, stack: contextlib.ExitStack) -> Iterator[Build]:
    """The Paddle that each commit was measured on, with that commit's kernels."""
    for column in (change.before, change.after):
        kernels = kernels_at(Path(), column.label.split()[0], stack)
        yield Build(column.build.target, settings, kernels)


def _changes_here(settings: Settings) -> Iterator[Change]:
    machine = host.machine(settings.device)
    for series in archive.read(RESULTS).series():
        place = series.columns[series.newest].place.under(flags_of(settings))
        here = Series.of(place, machine, settings.conditions, series.reference)
        if series.history is History.SUITE and series.key == here.key:
            yield from speed_changes(series)


def main() -> None:
    settings = settings_from_environment()
    ours = {case.id: case for case in cases.benchmarks(settings) if case.implementation.kernels}
    for change in _changes_here(settings):
        if change.id in ours:
            builds = partial(_builds, change, settings)
            key = key_of((change.before.place, change.after.place), ours[change.id], settings)
            found = settle(change, ours[change.id], builds, RESULTS, Rule.budget, key)
            ratio = f" ({found.comparison.ratio:.2f})" if found.comparison.ratio else ""
            print(f"{found.base} to {found.new}, {change.id}: {found.comparison.verdict}{ratio}")


if __name__ == "__main__":
    main()
