"""Rewrites the record of known faults from the stock releases that results/ has on a CPU.

python -m studies.known_faults
"""

from __future__ import annotations

from pathlib import Path

from rnnbench.checking import known
from rnnbench.storage import archive
from rnnbench.storage.places import RELEASES, place_of

RESULTS = Path(__file__).parents[1] / "results"
MACHINE = "reference"  # only what a maintainer has recorded excuses a fault for everyone


def regenerate(path: Path = known.FILE) -> None:
    stored = archive.read(RESULTS)
    if stored.problems:
        raise SystemExit("\n".join(stored.problems))
    reports = [
        report
        for report in stored.reports
        if place_of(report).history == RELEASES
        and (report["machine"]["machine"], report["settings"]["device"]) == (MACHINE, "cpu")
    ]
    reports.sort(key=lambda report: (place_of(report).order, report["settings"]["size"]))
    known.regenerate(reports, path)


if __name__ == "__main__":
    regenerate()
