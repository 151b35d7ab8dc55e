"""Checks every release, into results/verdicts, and rewrites the record of known faults from that.

python -m studies.verdicts                  the releases that have no file yet
python -m studies.verdicts 3.3.1 --size standard
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking import known
from rnnbench.checking.check import check
from rnnbench.errors import CannotRun
from rnnbench.settings import Settings
from rnnbench.storage.files import read_report, write_json
from rnnbench.storage.reports import build_record, report
from rnnbench.targets import releases

FOLDER = Path(__file__).parents[1] / "results" / "verdicts"


def record(release: str, settings: Settings, path: Path) -> None:
    # The fault cases have one size, so they are stored once.
    chosen = cases.everything(settings) if settings.size == "tiny" else cases.benchmarks(settings)
    with Build(release, settings) as build:
        build.describe()
        outcomes = [check(build, c, known.KnownFaults()) for c in chosen if c.framework == "paddle"]
    ran = [outcome for outcome in outcomes if outcome.verdict != "unsupported"]
    for outcome in ran:
        outcome.known = outcome.faulty
    write_json(path, report("check", settings, [build_record(build)], ran), indent=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*")
    parser.add_argument("--size", default="tiny")
    arguments = parser.parse_args()
    os.environ.setdefault("RNNBENCH_MACHINE", "reference")
    every = releases.one_each(releases.offered(online=not arguments.releases))
    for release in arguments.releases or [release.name for release in every]:
        path = FOLDER / f"{release}-{arguments.size}.json"
        if not path.exists():
            try:
                record(release, Settings(size=arguments.size), path)
                print(release, "recorded")
            except CannotRun as error:
                print(release, "cannot run:", error)
    known.regenerate(map(read_report, sorted(FOLDER.glob("*.json"))))


if __name__ == "__main__":
    main()
