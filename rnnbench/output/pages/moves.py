"""How a move from one build to another changes the speed, for every pair that was timed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rnnbench.records.case_id import CaseId
from rnnbench.records.measurement import Measurement
from rnnbench.records.place import History
from rnnbench.records.verdict import Judgement
from rnnbench.results.changes import is_notable
from rnnbench.results.columns import Column, Series

_CHANGED = Judgement.SLOWER, Judgement.FASTER


class Shift(NamedTuple):
    id: CaseId
    ratio: float  # the later build's time over the earlier one's
    confirmed: bool  # by `compare`. Otherwise only the two intervals are apart
    wrong: bool


class Move(NamedTuple):
    earlier: str
    later: str
    timed: int  # how many benchmarks both have
    shifts: list[Shift]


def most_complete(every: Sequence[Series]) -> Series | None:
    """The lockstep series that has the most builds of Paddle."""
    own = [s for s in every if s.history is not History.SUITE and s.reference]
    return max((s for s in own if len(s.columns) > 1), key=lambda s: len(s.columns), default=None)


def _apart(one: Measurement, other: Measurement) -> bool:
    a, b = one.reference_interval, other.reference_interval
    return bool(a and b and (a[1] < b[0] or b[1] < a[0]))


def _shifts(
    series: Series, span: Sequence[Column[Measurement]], ids: Sequence[CaseId]
) -> Iterator[Shift]:
    for case_id in ids:
        old, new = span[0].results[case_id], span[-1].results[case_id]
        assert old.reference_ratio and new.reference_ratio
        ratio = new.reference_ratio / old.reference_ratio
        steps = (series.comparison(a, b, case_id) for a, b in itertools.pairwise(span))
        compared = [comparison for comparison in steps if comparison and comparison.ratio]
        if len(span) == 2 and compared:
            ratio = compared[0].ratio or ratio  # measured directly, so it is the better figure
        # A step up that a later one took back confirms nothing.
        proven = math.prod(c.ratio or 1 for c in compared if c.verdict in _CHANGED)
        confirmed = is_notable(proven) and (proven > 1) == (ratio > 1)
        refuted = {comparison.verdict for comparison in compared} == {Judgement.SAME}
        if is_notable(ratio) and (confirmed or (_apart(old, new) and not refuted)):
            yield Shift(
                case_id, round(ratio, 3), confirmed, old.verdict.faulty or new.verdict.faulty
            )


def moves(series: Series, ids: Collection[CaseId]) -> Iterator[Move]:
    columns = series.ordered()
    for (start, earlier), (end, later) in itertools.combinations(enumerate(columns), 2):
        shared = [
            case_id
            for case_id, old in earlier.results.items()
            if case_id in ids
            and (new := later.results.get(case_id))
            and old.reference_ratio
            and new.reference_ratio
            and old.definition == new.definition
        ]
        shifts = list(_shifts(series, columns[start : end + 1], shared))
        yield Move(earlier.label, later.label, len(shared), shifts)
