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
from rnnbench.settings import Settings
from rnnbench.storage.archive import Column, Series
from rnnbench.storage.logbook import Logbook
from rnnbench.targets.series import Point
from rnnbench.targets.tools import log

NOTABLE = 0.10  # several times what one process pair can be off by


def time_ratio(before: Mapping[str, Any], after: Mapping[str, Any]) -> float | None:
    """Through the lockstep reference where both had the same one. None for different work."""
    if (
        not (before.get("seconds") and after.get("seconds"))
        or before["version"] != after["version"]
    ):
        return None
    steady = before.get("reference_ratio") and after.get("reference_ratio")
    name = "reference_ratio" if steady and before["reference"] == after["reference"] else "seconds"
    return float(after[name] / before[name])


@dataclass(frozen=True)
class Change:
    id: str
    before: Column
    after: Column
    ratio: float


def speed_changes(series: Series) -> Iterator[Change]:
    columns = series.ordered()
    for case_id in sorted({case_id for column in columns for case_id in column.results}):
        timed = [column for column in columns if column.results.get(case_id, {}).get("seconds")]
        for before, after in itertools.pairwise(timed):
            ratio = time_ratio(before.results[case_id], after.results[case_id])
            if ratio and max(ratio, 1 / ratio) > 1 + NOTABLE:
                yield Change(case_id, before, after, ratio)


def confirm(
    case: Benchmark, base: Point, new: Point, settings: Settings, results: Path, budget: float
) -> Mapping[str, Any]:
    """Return the comparison, which is made only if none with a verdict is stored."""
    book = Logbook(results, new.place, settings, base.place)
    if book.results().get(case.id, {}).get("verdict", "inconclusive") == "inconclusive":
        log.info("Comparing %s with %s on %s", new.label, base.label, case.id)
        with contextlib.ExitStack() as stack:
            first, second = (
                stack.enter_context(Build(point.target(stack), settings)) for point in (base, new)
            )
            book.add(compare(first, second, case, Rule(NOTABLE, budget), False), [first, second])
    return book.results()[case.id]
