"""Where time or memory rose from one build to the next, the largest first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from rnnbench.measuring.differences import matched
from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import OperatorTimes
from rnnbench.records.measurement import Measurement
from rnnbench.records.metrics import METRICS, Metric, Unit
from rnnbench.results.changes import Change, speed_changes
from rnnbench.results.columns import Column, Series

# A history reads memory once, over a few steps, in which a sound process settles by nearly this.
LEAK, MEMORY_RISE = 4 * 2**20, 1.25


def leak(result: Measurement) -> float | None:
    """In bytes a step."""
    memory = result.memory
    growth = max(memory.host_growth_per_step or 0, memory.gpu_growth_per_step or 0)
    return growth if growth > LEAK else None


def packaging_change(before: Column[Measurement], after: Column[Measurement]) -> str:
    pairs = zip(("wheel", "Python"), before.packaging, after.packaging, strict=True)
    return "; ".join(f"{name} {old} → {new}" for name, old, new in pairs if old != new)


def best_ratio(change: Change) -> float:
    return (change.comparison and change.comparison.ratio) or change.ratio


def largest_first(series: Series) -> list[Change]:
    return sorted(speed_changes(series), key=lambda own: -max(r := best_ratio(own), 1 / r))


def operators(change: Change) -> list[OperatorTimes]:
    """Those that differ most come first."""
    profile = change.comparison and change.confirmed and change.comparison.profile
    return matched(profile.operators) if profile else []


class Rise(NamedTuple):
    id: CaseId
    before: Column[Measurement]
    after: Column[Measurement]
    metric: Metric
    old: float
    new: float


def _by_case(series: Series) -> Iterator[tuple[CaseId, list[Column[Measurement]]]]:
    columns = series.ordered()
    for case_id in sorted({i for column in columns for i in column.results}):
        yield case_id, [c for c in columns if (own := c.results.get(case_id)) and own.seconds]


def memory_rises(series: Series) -> list[Rise]:
    """The peak of what leaks says only how many steps were run."""
    found = []
    for case_id, columns in _by_case(series):
        for (before, after), metric in itertools.product(itertools.pairwise(columns), METRICS):
            a, b = before.results[case_id], after.results[case_id]
            if metric.unit is Unit.BYTES and a.definition == b.definition and not leak(b):
                old, new = metric.read(a), metric.read(b)
                if old and new and new > MEMORY_RISE * old:
                    found.append(Rise(case_id, before, after, metric, old, new))
    return sorted(found, key=lambda rise: rise.old / rise.new)


class Leak(NamedTuple):
    id: CaseId
    first: str
    last: str
    per_step: float


def leaks(series: Series) -> list[Leak]:
    found = []
    for case_id, columns in _by_case(series):
        rates = [(column.label, leak(column.results[case_id]) or 0) for column in columns]
        for leaking, run in itertools.groupby(rates, lambda own: own[1] > 0):
            labels, sizes = zip(*run, strict=True)
            found += [Leak(case_id, labels[0], labels[-1], max(sizes))] * leaking
    return sorted(found, key=lambda own: -own.per_step)
