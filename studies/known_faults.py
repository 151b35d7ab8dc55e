"""Rewrites the record of known faults from the stock releases that results/ has on a CPU.

python -m studies.known_faults
"""

from __future__ import annotations

from pathlib import Path

from rnnbench.checking import known
from rnnbench.storage import archive
from rnnbench.storage.places import RELEASES, place_of

RESULTS = Path(__file__).parents[1] / "results"


def regenerate(path: Path = known.FILE) -> None:
    reports = [
        report
        for report in archive.read(RESULTS).reports
        if place_of(report).history == RELEASES and report["settings"]["device"] == "cpu"
    ]
    reports.sort(key=lambda report: (place_of(report).order, report["settings"]["size"]))
    known.regenerate(reports, path)


if __name__ == "__main__":
    regenerate()
