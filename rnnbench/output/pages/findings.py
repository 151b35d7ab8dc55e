"""What the pages say about moves between builds."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rnnbench.catalogue.cases import FaultCase
from rnnbench.records.case_id import CaseId
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History
from rnnbench.records.verdict import Verdict
from rnnbench.results.columns import Column
from rnnbench.support.text import file_name

_Columns = Sequence[Column[Outcome]]


def topic(case_id: CaseId) -> str:
    """The page that an id belongs to."""
    kind = "fault" if case_id.is_fault else "sweep" if case_id.is_sweep else "workload"
    return file_name(f"{kind}-{case_id.subject}")


def link(case_id: CaseId) -> str:
    part = "" if case_id.is_fault or case_id.is_sweep else f"#{file_name(case_id.group)}"
    return f"{topic(case_id)}.html{part}"


def spans(columns: _Columns, case_id: CaseId) -> list[tuple[Verdict, list[str]]]:
    runs = itertools.groupby(columns, lambda column: column.verdict(case_id))
    return [(v, [column.label for column in group]) for v, group in runs if v.supported]


class Worsening(NamedTuple):
    id: CaseId
    was: Verdict
    now: Verdict
    on: str  # the release that `was` is of


class Episode(NamedTuple):
    """A stretch of releases with a fault. `fixed` is None if no later one passes."""

    good: str | None
    bad: str
    last: str
    fixed: str | None


def _stock(columns: _Columns) -> list[Column[Outcome]]:
    return [c for c in columns if c.place.history is History.RELEASES and not c.on_gpu]


def is_final_release(column: Column[Outcome]) -> bool:
    return bool(_stock([column]) and re.fullmatch(r"\d+(\.\d+)*", column.label))


def episodes(columns: _Columns, case_id: CaseId) -> list[Episode]:
    able = [column for column in _stock(columns) if column.verdict(case_id).supported]
    found = []
    for faulty, run in itertools.groupby(
        range(len(able)), lambda n: able[n].verdict(case_id).faulty
    ):
        if faulty:
            labels, own = [None, *(column.label for column in able), None], list(run)
            first, last = own[0], own[-1]
            found.append(
                Episode(labels[first], able[first].label, able[last].label, labels[last + 2])
            )
    return found


def worsenings(columns: _Columns, ids: Sequence[CaseId]) -> list[tuple[str, list[Worsening]]]:
    """By release, newest first: cases that began to fail, or whose failure fell silent."""
    stock, found = _stock(columns), defaultdict(list)
    for case_id in ids:
        able = [column for column in stock if column.verdict(case_id).supported]
        for before, after in itertools.pairwise(able):
            was, now = before.verdict(case_id), after.verdict(case_id)
            if now.meaning.level > was.meaning.level:
                found[after.label].append(Worsening(case_id, was, now, before.label))
    return [(column.label, found[column.label]) for column in stock[::-1] if column.label in found]


def release_that_matters(columns: _Columns, ids: Sequence[CaseId]) -> str | None:
    """The last at which one of these cases broke; else was repaired; else still failed."""
    order = [column.label for column in columns]
    every = [episode for case_id in ids for episode in episodes(columns, case_id)]
    broke, repaired = [e.bad for e in every if e.good], [e.fixed for e in every if e.fixed]
    return max(broke or repaired or [e.last for e in every], key=order.index, default=None)


def causes(column: Column[Outcome], benchmark: CaseId, faults: Iterable[FaultCase]) -> list[CaseId]:
    """A case of each fault that stands on this build and makes the benchmark fail as it does."""
    failed = column.verdict(benchmark)
    found = {
        case.fault.name: case.id
        for case in faults
        if benchmark in case.fault.explains
        and failed.faulty
        and column.verdict(case.id).meaning.level == failed.meaning.level
    }
    return list(found.values())
