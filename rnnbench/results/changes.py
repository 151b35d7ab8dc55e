"""Speed changes between neighbouring builds."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.metrics import RATIO, TIME
from rnnbench.records.verdict import Judgement
from rnnbench.results.columns import Column, Series

NOTABLE = 0.05  # two recorded ratios can differ by this much by chance, hence `history --confirm`


@dataclass(frozen=True)
class Change:
    id: CaseId
    before: Column[Measurement]
    after: Column[Measurement]
    ratio: float
    comparison: Comparison | None  # the one that was made to confirm it

    @property
    def direction(self) -> Judgement:
        return Judgement.SLOWER if self.ratio > 1 else Judgement.FASTER

    @property
    def confirmed(self) -> bool:
        return bool(self.comparison and self.comparison.verdict is self.direction)


def is_notable(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > 1 + NOTABLE


def speed_changes(series: Series) -> Iterator[Change]:
    """By the lockstep ratios. Raw times are used only in a series that has no reference."""
    columns, metric = series.ordered(), RATIO if series.reference else TIME
    for case_id in sorted({case_id for column in columns for case_id in column.results}):
        own = (column for column in columns if case_id in column.results)
        timed = [(c, value) for c in own if (value := metric.read(c.results[case_id]))]
        for (before, old), (after, new) in itertools.pairwise(timed):
            same_work = before.results[case_id].definition == after.results[case_id].definition
            if same_work and is_notable(new / old):
                compared = series.comparison(before, after, case_id)
                yield Change(case_id, before, after, new / old, compared)
