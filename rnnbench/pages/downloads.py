"""The data behind the pages, as JSON and CSV."""

from __future__ import annotations

import csv
import io
from pathlib import Path

from rnnbench.storage.archive import Archive
from rnnbench.storage.files import SCHEMA, write_json, write_text
from rnnbench.storage.places import place_of
from rnnbench.text import printable

_SETTINGS = ("size", "device", "threads")
_RESULT = ("id", "verdict", "seconds", "reference", "reference_ratio")
_MEMORY = ("host_peak", "gpu_peak")


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    text = printable(value) if isinstance(value, str) else None
    return value if text is None else "'" * (text.lstrip()[:1] in tuple("=+-@")) + text


def write(archive: Archive, output: Path) -> None:
    everything = {"schema": SCHEMA, "reports": archive.reports, "comparisons": archive.comparisons}
    write_json(output / "data.json", everything, None, allow_nan=True)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        ["date", "machine", "history", "build", "version", *_SETTINGS, *_RESULT, *_MEMORY]
    )
    for report in archive.reports:
        place = place_of(report)
        start = [report["date"], report["machine"]["machine"], place.history, place.label]
        start += [report["build"].get("version"), *map(report["settings"].get, _SETTINGS)]
        for result in report["results"]:
            rest = [*map(result.get, _RESULT), *map(result.get("memory", {}).get, _MEMORY)]
            writer.writerow(map(_cell, start + rest))
    write_text(output / "data.csv", text.getvalue())
