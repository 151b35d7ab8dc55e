"""The data behind the pages, as JSON and CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from rnnbench.records.base import SCHEMA, encode
from rnnbench.records.measurement import Measurement
from rnnbench.records.metrics import METRICS, TIME
from rnnbench.records.outcome import Outcome
from rnnbench.results.archive import Archive
from rnnbench.results.places import place_of
from rnnbench.support.files import write_json, write_text
from rnnbench.support.text import printable

_ABOUT = ("date", "machine", "history", "build", "version", "size", "device", "threads", "id")
_FIGURES = (TIME.column, "reference", *(metric.column for metric in METRICS if metric is not TIME))
_MORE_FIGURES = (
    *("seconds_q1", "seconds_q3", "reference_ratio_low", "reference_ratio_high"),
    *("host_growth_per_step", "gpu_growth_per_step", "memory_unit"),
)
_CONDITIONS = "processor", "dims", "seed", "inputs"  # without these, two rows can seem to disagree


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _figures(result: Outcome) -> list[object]:
    if not isinstance(result, Measurement):
        return [None] * len(_FIGURES + _MORE_FIGURES)
    found = {"reference": result.reference, **{m.column: m.read(result) for m in METRICS}}
    return [
        *(found[column] for column in _FIGURES),
        *(result.quartiles or (None, None)),
        *(result.reference_interval or (None, None)),
        *(result.memory.host_growth_per_step, result.memory.gpu_growth_per_step, "bytes"),
    ]


def _listed(values: Mapping[str, object] | None) -> str:
    return " ".join(f"{name}={value}" for name, value in (values or {}).items())


def write(archive: Archive, output: Path) -> None:
    everything = {"schema": SCHEMA, "reports": archive.reports, "comparisons": archive.comparisons}
    write_json(output / "data.json", encode(everything), None)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_ABOUT, "verdict", *_FIGURES, *_MORE_FIGURES, *_CONDITIONS])
    for report in archive.reports:
        place, own, version = (
            place_of(report),
            report.settings,
            report.build and report.build.version,
        )
        about = report.machine.machine, place.history, place.label, version
        conditions = report.machine.processor, _listed(own.dims), own.seed
        for result in report.results:
            row: list[object] = [
                result.date or report.date,
                *about,
                own.size,
                own.device,
                own.threads,
                result.id,
            ]
            row += [
                result.verdict,
                *_figures(result),
                *conditions,
                _listed(result.signature.inputs),
            ]
            writer.writerow(map(_cell, row))
    write_text(output / "data.csv", text.getvalue())
