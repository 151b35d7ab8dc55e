"""The folder of results, as this machine adds to it. asv's files and the pages are made from it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from msgspec.structs import replace

from rnnbench.records.base import Date, encode
from rnnbench.records.build import BuildRecord
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.report import CompareReport, HistoryReport, RunReport
from rnnbench.records.settings import Settings
from rnnbench.results import merging
from rnnbench.results.archive import read_stored
from rnnbench.results.places import conditions_name, place_of, tag
from rnnbench.results.reports import heading
from rnnbench.support.errors import UsageError
from rnnbench.support.files import write_json
from rnnbench.support.text import digest, file_name
from rnnbench.targets import cache, host

_Report = TypeVar("_Report", HistoryReport, CompareReport)
Placed = tuple[Place, Measurement]


def file_lock(path: Path) -> FileLock:
    """Held while a stored report is read, extended and written back."""
    return FileLock(cache.root() / "locks" / digest(path.absolute()))


class Store:
    """A build's report, and a pair's, is written again after every case, and only grows."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self.settings = folder, settings
        self._machine = host.machine(settings.device)

    def _path(self, kind: str, *places: Place) -> Path:
        names = [tag(place) for place in places]
        if places[-1].history is History.SUITE:
            names.append(file_name(places[-1].version))
        names.append(conditions_name(self._machine, self.settings.conditions))
        return self.folder / kind / file_name(self._machine.machine) / f"{'-'.join(names)}.json"

    def _read(self, path: Path, kind: type[_Report], *places: Place) -> _Report | None:
        """None too if a build has been replaced by another of the same name."""
        if not path.exists():
            return None
        stored = read_stored(path)
        if not isinstance(stored, kind):
            raise UsageError(f"{path} was not written by `history`: move it away")
        own = filter(None, [getattr(stored, "base", None), place_of(stored)])
        return stored if [p.source for p in own] == [p.source for p in places] else None

    def report(self, place: Place) -> HistoryReport | None:
        return self._read(self._path("runs", place), HistoryReport, place)

    def results(self, place: Place) -> dict[str, Outcome]:
        """By key."""
        stored = self.report(place)
        return {result.key: result for result in stored.results} if stored else {}

    def ratios(self, group: str, version: str, reference: str | None) -> list[Placed]:
        """All that this machine has stored for one piece of work, against one yardstick."""
        name = conditions_name(self._machine, self.settings.conditions)
        found: list[Placed] = []
        for path in (self.folder / "runs" / file_name(self._machine.machine)).glob(
            f"*-{name}.json"
        ):
            with contextlib.suppress(UsageError):  # `publish` names it
                report = read_stored(path)
                found += (
                    (place_of(report), own)
                    for own in report.results
                    if isinstance(own, Measurement) and own.pace
                    if (own.id.group, own.version, own.reference) == (group, version, reference)
                )
        return found

    def _pace_for(self, result: Measurement) -> float | None:
        """That of the newest time of the same work, which has the pace of those before it."""
        alike = [own for _, own in self.ratios(result.id.group, result.version, result.reference)]
        return max(alike, key=lambda own: own.date or "").pace if alike else None

    def add(self, place: Place, result: Outcome, build: BuildRecord) -> Outcome:
        """Return the result with its date, whether or not it displaced an earlier one."""
        if isinstance(result, Measurement):
            result = result.at_pace(self._pace_for(result))
        result = replace(result, date=result.date or Date.now(), timeout=self.settings.timeout)
        with file_lock(path := self._path("runs", place)):
            earlier = stored.results if (stored := self.report(place)) else ()
            results = tuple(merging.standing([*earlier, result]).values())
            report = HistoryReport(**heading(self.settings, [build]), place=place, results=results)
            write_json(path, encode(report), indent=None)
        return result

    def add_comparison(
        self, base: Place, place: Place, result: Comparison, builds: Sequence[BuildRecord]
    ) -> None:
        with file_lock(path := self._path("comparisons", base, place)):
            stored = self._read(path, CompareReport, base, place)
            every = [*(stored.results if stored else ()), replace(result, date=Date.now())]
            results = tuple(merging.standing_comparisons(every).values())
            own = heading(self.settings, builds)
            write_json(
                path, encode(CompareReport(**own, place=place, base=base, results=results)), None
            )

    def add_run(self, report: RunReport, token: str) -> Path:
        folder = self.folder / "runs" / file_name(self._machine.machine)
        version = file_name((report.build and report.build.version) or "peers")
        new = folder / f"{report.date[:19].replace(':', '')}-{version}-{token}.json"
        path = next(folder.glob(f"*-{token}.json"), new)  # a resumed run may have got this far
        write_json(path, encode(report), indent=None)
        return path
