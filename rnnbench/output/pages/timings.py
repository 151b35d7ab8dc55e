"""The charts and tables of one series of times, for one workload."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rnnbench.output.pages import charts
from rnnbench.records.case_id import CaseId
from rnnbench.records.measurement import Measurement
from rnnbench.records.metrics import METRICS, Metric
from rnnbench.records.place import History
from rnnbench.records.verdict import Verdict
from rnnbench.results.changes import speed_changes
from rnnbench.results.columns import Column, Series, Step
from rnnbench.support.files import write_text
from rnnbench.support.text import file_name


class Figure(NamedTuple):
    file: str
    metric: Metric | None  # None for the bars of one build
    points: Sequence[charts.Point]


class Section(NamedTuple):
    """The implementations of one piece of work."""

    group: str
    figures: list[Figure]
    latest: Column[Measurement]
    rows: list[Measurement]


def sections(series: Series, ids: Sequence[CaseId], output: Path, tag: int) -> Iterator[Section]:
    """Writes the charts. `tag` keeps their names apart from those of another series."""
    columns = series.ordered()
    latest = columns[-1] if series.history is History.SUITE else series.columns[series.newest]
    changes = (change for change in speed_changes(series) if change.confirmed)
    confirmed = [Step(change.before.label, change.after.label, change.id) for change in changes]
    for group in sorted({i.group for i in ids}, key=lambda g: ("/train" not in g, g)):
        members = [i for i in ids if i.group == group]
        rows = [latest.results[i] for i in members if i in latest.results]
        rows.sort(key=lambda r: (r.verdict is not Verdict.PASS, r.seconds or 0))
        drawn: dict[Metric | None, charts.Chart | None] = {
            metric: charts.across_builds(columns, members, metric, confirmed) for metric in METRICS
        }
        if len(timed := [row for row in rows if row.seconds]) > 1:
            drawn[None] = charts.side_by_side(timed)
        figures = []
        for metric, chart in drawn.items():
            if chart:
                name = file_name(f"{tag}-{metric.name if metric else 'now'}-{group}")
                figures.append(Figure(f"charts/{name}.svg", metric, chart.points))
                write_text(output / figures[-1].file, chart.svg)
        if rows or figures:
            yield Section(group, figures, latest, rows)
