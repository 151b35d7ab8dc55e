"""Speed changes between neighbouring builds, and confirming them with `compare`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnnbench.build import Build
from rnnbench.cases import Benchmark
from rnnbench.compare import Rule, compare
from rnnbench.history.survey import work_stamps
from rnnbench.settings import Settings
from rnnbench.storage.archive import Column, Series, work_of
from rnnbench.storage.logbook import Logbook
from rnnbench.targets.series import Point
from rnnbench.targets.tools import log

NOTABLE = 0.10  # one process pair can be off by more than this, hence `confirm`


@dataclass(frozen=True)
class Change:
    id: str
    before: Column
    after: Column
    ratio: float


def speed_changes(series: Series) -> Iterator[Change]:
    """By the lockstep ratios. Raw times are used only in a series that has no reference."""
    columns, name = series.ordered(), "reference_ratio" if series.reference else "seconds"
    for case_id in sorted({case_id for column in columns for case_id in column.results}):
        timed = [column for column in columns if column.results.get(case_id, {}).get(name)]
        for before, after in itertools.pairwise(timed):
            old, new = before.results[case_id], after.results[case_id]
            ratio = new[name] / old[name]
            if work_of(old) == work_of(new) and max(ratio, 1 / ratio) > 1 + NOTABLE:
                yield Change(case_id, before, after, ratio)


def confirm(
    case: Benchmark, base: Point, new: Point, settings: Settings, results: Path, budget: float
) -> Mapping[str, Any]:
    """Return the comparison, which is made only if none with a verdict is stored."""
    book = Logbook(results, new.place, settings, base.place)
    stored, stamps = book.results().get(case.id, {}), work_stamps(case, settings)
    if work_of(stored) != work_of(stamps) or stored["verdict"] == "inconclusive":
        log.info("Comparing %s with %s on %s", new.label, base.label, case.id)
        with contextlib.ExitStack() as stack:
            first, second = (
                stack.enter_context(Build(point.target(stack), settings)) for point in (base, new)
            )
            result = compare(first, second, case, Rule(NOTABLE, budget), memory=False)
            book.add(result, [first, second], **stamps)
    return book.results()[case.id]
