"""What the pages say about moves between builds."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rnnbench.checking.outcome import FAULTY
from rnnbench.history.changes import NOTABLE, Change, speed_changes
from rnnbench.storage.archive import Column, Series, work_of
from rnnbench.storage.places import RELEASES, SUITE
from rnnbench.storage.validation import Json

_SILENT = ("wrong", "flaky")


def spans(columns: Sequence[Column], case_id: str) -> list[tuple[str, list[str]]]:
    runs = itertools.groupby(columns, lambda column: column.verdict(case_id))
    return [(v, [column.label for column in group]) for v, group in runs if v != "unsupported"]


class Episode(NamedTuple):
    """A stretch of releases with a fault. `fixed` is None if no later one passes."""

    good: str | None
    bad: str
    last: str
    fixed: str | None


def _stock(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.place.history == RELEASES and not c.on_gpu]


def episodes(columns: Sequence[Column], case_id: str) -> list[Episode]:
    able = [column for column in _stock(columns) if column.verdict(case_id) != "unsupported"]
    found = []
    for faulty, run in itertools.groupby(
        range(len(able)), lambda n: able[n].verdict(case_id) in FAULTY
    ):
        if faulty:
            labels, own = [None, *(column.label for column in able), None], list(run)
            first, last = own[0], own[-1]
            found.append(
                Episode(labels[first], able[first].label, able[last].label, labels[last + 2])
            )
    return found


def worsenings(columns: Sequence[Column], ids: Sequence[str]) -> list[tuple[str, list[Json]]]:
    """By release, newest first: cases that began to fail, or whose failure fell silent."""
    stock, found = _stock(columns), defaultdict(list)
    for case_id in ids:
        able = [column for column in stock if column.verdict(case_id) != "unsupported"]
        for before, after in itertools.pairwise(able):
            was, now = before.verdict(case_id), after.verdict(case_id)
            if (was == "pass" and now in FAULTY) or (was not in _SILENT and now in _SILENT):
                found[after.label].append(
                    {"id": case_id, "was": was, "now": now, "on": before.label}
                )
    return [(column.label, found[column.label]) for column in stock[::-1] if column.label in found]


def packaging_change(before: Column, after: Column) -> str:
    pairs = zip(("wheel", "Python"), before.packaging, after.packaging, strict=True)
    return "; ".join(f"{name} {old} → {new}" for name, old, new in pairs if old != new)


def judged_changes(series: Series) -> list[tuple[Change, Json | None]]:
    """Newest first, each with the comparison that was made to confirm it."""
    changes = sorted(speed_changes(series), key=lambda c: c.after.place.order, reverse=True)
    judged = []
    for change in changes:
        found = series.comparisons.get((change.before.label, change.after.label, change.id), {})
        fits = work_of(found) == work_of(change.after.results[change.id])
        judged.append((change, found if fits else None))
    return judged


def chooser_speeds(every: Sequence[Series]) -> Json | None:
    """Lockstep ratios from the one machine that has timed the most builds."""
    own = [
        series
        for series in every
        if series.history != SUITE and series.reference and len(series.columns) > 1
    ]
    if not own:
        return None
    series = max(own, key=lambda series: len(series.columns))
    suffix = " on GPU" * (series.settings["device"] != "cpu")
    steps: dict[str, Json] = defaultdict(dict)
    for change, compared in judged_changes(series):
        steps[change.after.label][change.id] = compared and compared["verdict"]
    return {
        "where": f"{series.machine['cpu']}, {series.title}",
        "notable": NOTABLE,
        "builds": [
            {
                "label": column.label + suffix,
                "packaging": column.packaging,
                "steps": steps[column.label],  # `compare`'s word on each change that arrived here
                "ratios": {
                    case_id: [
                        r["reference_ratio"],
                        work_of(r),
                        r["verdict"],
                    ]
                    for case_id, r in column.results.items()
                    if r.get("reference_ratio") and case_id.split("/")[1] not in ("torch", "onnx")
                },
            }
            for column in series.ordered()
        ],
    }
