"""What `run` says first: one row for the training of each workload."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from rnnbench.checking import record
from rnnbench.output.rows import Row, of_outcome
from rnnbench.records.build import BuildRecord
from rnnbench.records.measurement import Measurement
from rnnbench.records.report import RunReport
from rnnbench.records.settings import DEFAULTS, Conditions
from rnnbench.records.verdict import Verdict
from rnnbench.targets.releases import release_name

_STOCK = "eager", "fluid"  # the first of these that the build has


def on_record(build: BuildRecord | None, settings: Conditions, own: Measurement) -> float | None:
    """The nearest release's ratio, if that is for the same work beside the same yardstick."""
    if not (build and build.version and settings == DEFAULTS.conditions):
        return None
    release = record.nearest(release_name(build.version))
    return record.ratio(release or "", own.id, own.reference or "")


def rows(report: RunReport) -> Iterator[Row]:
    measured = (own for own in report.results if isinstance(own, Measurement))
    timed = {str(own.id): own for own in measured if own.verdict.supported}
    for workload in dict.fromkeys(own.id.family for own in timed.values()):
        stock = (timed.get(f"{workload}/{name}/train") for name in _STOCK)
        if own := next(filter(None, stock), None):
            row, fixed = of_outcome(own, report.strict), timed.get(f"{workload}/fixed/train")
            figures = {
                name: row.figures.get(name, "") for name in ("time", "host peak", "GPU peak")
            }
            if own.reference_ratio:
                recorded = on_record(report.build, report.settings, own)
                figures[f"over {own.reference}"] = f"{own.reference_ratio:.2f}×"
                figures["on record"] = f"{recorded:.2f}×" if recorded else ""
            if fixed and fixed.verdict is Verdict.PASS and fixed.seconds and own.seconds:
                figures["fixed layers"] = f"{own.seconds / fixed.seconds:.1f}× as fast"
            yield dataclasses.replace(row, figures={**figures, "fault": ", ".join(own.faults)})
