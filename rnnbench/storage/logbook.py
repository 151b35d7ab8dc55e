"""A report that is written again after every case, so that a killed run loses only one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from rnnbench.build import Build
from rnnbench.settings import Settings
from rnnbench.storage import reports
from rnnbench.storage.files import read_report, write_json
from rnnbench.storage.places import Place, conditions
from rnnbench.storage.timeline import tag
from rnnbench.targets import cache
from rnnbench.text import file_name


class Logbook:
    """One build's measurements, or with `base` its comparisons with another, on this machine."""

    def __init__(
        self, results: Path, place: Place, settings: Settings, base: Place | None = None
    ) -> None:
        self.place, self.settings, self._base = place, settings, base
        machine = reports.machine()
        names = [tag(p) for p in (base, place) if p] + [conditions(machine, settings.record())]
        folder = results / ("comparisons" if base else "runs") / file_name(machine["machine"])
        self.path = folder / f"{'-'.join(names)}.json"

    def read(self) -> dict[str, Any]:
        return read_report(self.path) if self.path.exists() else {"results": []}

    def results(self) -> dict[str, dict[str, Any]]:
        return {result["id"]: result for result in self.read()["results"]}

    def add(self, result: Any, builds: Sequence[Build]) -> None:
        places = {
            "place": asdict(self.place),
            **({"base": asdict(self._base)} if self._base else {}),
        }
        records = [reports.build_record(build) for build in builds]
        command = "compare" if self._base else "history"
        document = reports.report(command, self.settings, records, [], **places)
        with FileLock(cache.root() / "locks" / cache.digest(self.path.absolute())):
            results = {**self.results(), result.id: asdict(result)}
            document["results"] = [results[case_id] for case_id in sorted(results)]
            write_json(self.path, document, indent=None)
