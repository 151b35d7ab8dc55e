"""How a move from one build to another changes the speed, for every pair that was timed."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rnnbench.records.case_id import CaseId
from rnnbench.records.measurement import Measurement
from rnnbench.records.place import History
from rnnbench.results.changes import Change, is_notable, speed_changes
from rnnbench.results.columns import Series


class Shift(NamedTuple):
    id: CaseId
    ratio: float  # the later build's time over the earlier one's
    confirmed: bool  # by `compare`. Otherwise only the two intervals are apart
    wrong: tuple[bool, bool]  # on the earlier build, and on the later


class Move(NamedTuple):
    earlier: str
    later: str
    timed: int  # how many benchmarks both have
    shifts: list[Shift]


def most_complete(every: Sequence[Series]) -> Series | None:
    """The lockstep series of Paddle's builds that has the most times."""
    own = [s for s in every if s.history is not History.SUITE and s.reference]
    return max((s for s in own if len(s.columns) > 1), key=lambda s: len(s.dates), default=None)


def _apart(one: Measurement, other: Measurement) -> bool:
    a, b = one.reference_interval, other.reference_interval
    return bool(a and b and (a[1] < b[0] or b[1] < a[0]))


def _shift(old: Measurement, new: Measurement, steps: Sequence[Change]) -> Shift | None:
    """`steps` are its changes between neighbours, on the way from the one build to the other."""
    assert old.reference_ratio and new.reference_ratio
    ratio = recorded = new.reference_ratio / old.reference_ratio
    proven = 1.0  # a step up that a later one took back confirms nothing
    for step in steps:
        if step.comparison and (direct := step.comparison.ratio):
            ratio *= direct / step.ratio  # measured side by side, so it is the better figure
            proven *= direct if step.confirmed else 1

    def bears_it_out(other: float) -> bool:
        return is_notable(other) and (other > 1) == (ratio > 1)

    confirmed = bears_it_out(proven)
    if is_notable(ratio) and (confirmed or (bears_it_out(recorded) and _apart(old, new))):
        return Shift(new.id, round(ratio, 3), confirmed, (old.verdict.faulty, new.verdict.faulty))
    return None


def moves(series: Series, ids: Collection[CaseId]) -> Iterator[Move]:
    columns, changes = series.ordered(), list(speed_changes(series))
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
        within = {column.label for column in columns[start : end + 1]}
        steps = [c for c in changes if {c.before.label, c.after.label} <= within]
        shifts = (
            _shift(earlier.results[i], later.results[i], [c for c in steps if c.id == i])
            for i in shared
        )
        yield Move(earlier.label, later.label, len(shared), list(filter(None, shifts)))
