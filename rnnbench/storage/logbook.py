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
from rnnbench.storage.files import write_json
from rnnbench.storage.places import SUITE, Place, conditions
from rnnbench.storage.timeline import tag
from rnnbench.storage.validation import Json, read_stored
from rnnbench.targets import cache
from rnnbench.text import file_name


class Logbook:
    """One build's measurements, or with `base` its comparisons with another, on this machine."""

    def __init__(
        self, results: Path, place: Place, settings: Settings, base: Place | None = None
    ) -> None:
        self.place, self.settings = place, settings
        self._places = {"place": asdict(place), **({"base": asdict(base)} if base else {})}
        machine = reports.machine()
        names = [tag(p) for p in (base, place) if p]
        names += [file_name(place.version)] * (place.history == SUITE)
        folder = results / ("comparisons" if base else "runs") / file_name(machine["machine"])
        self.path = folder / f"{'-'.join(names)}-{conditions(machine, settings.record())}.json"

    def read(self) -> Json:
        return read_stored(self.path)

    def results(self) -> dict[str, Json]:
        """None count if the build has been replaced by another of the same name."""
        if not self.path.exists():
            return {}
        stored = self.read()
        sources = ((stored.get(key, {}), place) for key, place in self._places.items())
        same = all(then.get("source", "") == now["source"] for then, now in sources)
        return {result["id"]: result for result in stored["results"] if same}

    def add(self, result: Any, builds: Sequence[Build], **stamps: object) -> None:
        records = [reports.build_record(build) for build in builds]
        command = "compare" if "base" in self._places else "history"
        document = reports.report(command, self.settings, records, [], **self._places)
        entry = {**asdict(result), "date": document["date"], **stamps}
        with FileLock(cache.root() / "locks" / cache.digest(self.path.absolute())):
            results = {**self.results(), result.id: entry}
            document["results"] = [results[case_id] for case_id in sorted(results)]
            write_json(self.path, document, indent=None)
