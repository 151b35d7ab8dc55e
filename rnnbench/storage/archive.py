"""Reads all the stored reports, and arranges them by build and by machine."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rnnbench.checking import known
from rnnbench.checking.outcome import FAULTY
from rnnbench.errors import UsageError
from rnnbench.storage.places import SUITE, Place, conditions, place_of, release_place
from rnnbench.storage.tracks import LEVELS
from rnnbench.storage.validation import Json, read_stored


def work_of(result: Json) -> str:
    """Times can be compared only where this is equal."""
    return f"{result.get('version')} {result.get('kernels')}"


@dataclass
class Column:
    """One build's verdicts, and its measurements where it has any."""

    place: Place
    on_gpu: bool = False
    build: Json = field(default_factory=dict)
    results: dict[str, Json] = field(default_factory=dict)
    complete: bool = False  # every case was tried, so one without a result is unsupported
    trials: dict[tuple[str, str], str] = field(default_factory=dict)  # verdicts by id and inputs

    def note(self, result: Json) -> None:
        """Keep the worse verdict: a pass elsewhere does not undo a fault."""
        inputs = json.dumps(result["signature"].get("inputs"), sort_keys=True)
        self.trials[result["id"], inputs] = result["verdict"]
        if LEVELS.get(result["verdict"], 0) >= LEVELS.get(self.verdict(result["id"]), 0):
            self.results[result["id"]] = result

    @property
    def label(self) -> str:
        return self.place.label + " on GPU" * self.on_gpu

    @property
    def short_label(self) -> str:
        """For an axis. A wheel's name differs from the next one's only in its version."""
        return (self.place.version if self.label.endswith(".whl") else self.label)[-17:]

    @property
    def packaging(self) -> tuple[str, str]:
        """What can differ between two releases besides Paddle's source."""
        python = ".".join(str(self.build.get("python", "?")).split(".")[:2])
        return str(self.build.get("flavour", "?")), python

    def verdict(self, case_id: str) -> str:
        return str(self.results.get(case_id, {}).get("verdict", "unsupported"))


def _drop_unproven_passes(columns: Collection[Column]) -> None:
    """Where a fault shows on some inputs only, a build that was not given those has not passed."""
    revealing = defaultdict(set)
    for column in columns:
        passed = {case_id for (case_id, _), verdict in column.trials.items() if verdict == "pass"}
        for (case_id, inputs), verdict in column.trials.items():
            if verdict in FAULTY and case_id in passed:
                revealing[case_id].add((case_id, inputs))
    for column, (case_id, trials) in itertools.product(columns, revealing.items()):
        if column.verdict(case_id) == "pass" and trials.isdisjoint(column.trials):
            del column.results[case_id]


def _ordered(columns: dict[Any, Column]) -> list[Column]:
    return sorted(columns.values(), key=lambda column: (column.place.order, column.on_gpu))


@dataclass
class Series:
    """Builds measured on one machine under the same conditions. Only these share a line."""

    history: str
    machine: Json
    settings: Json
    reference: str | None
    paddle: str = ""  # the build that our own commits ran on
    columns: dict[str, Column] = field(default_factory=dict)
    newest: str = ""  # the label that was measured last
    comparisons: dict[tuple[str, str, str], Json] = field(default_factory=dict)  # base, new, id

    @classmethod
    def of(cls, report: Json, reference: str | None) -> Series:
        place = place_of(report)
        paddle = place.version if place.history == SUITE else ""
        return cls(place.history, report["machine"], report["settings"], reference, paddle)

    @property
    def key(self) -> tuple[str | None, ...]:
        where = self.machine["machine"], conditions(self.machine, self.settings)
        return self.history, *where, self.reference, self.paddle

    @property
    def title(self) -> str:
        s = self.settings
        dims = "".join(f", {name} {value}" for name, value in s["dims"].items())
        paddle = f"Paddle {self.paddle}, " * bool(self.paddle)
        return f"{paddle}size {s['size']}{dims}, {s['device']}, threads {s['threads']}"

    def ordered(self) -> list[Column]:
        return _ordered(self.columns)


@dataclass
class Archive:
    files: dict[Path, Json] = field(default_factory=dict)  # oldest first
    problems: list[str] = field(default_factory=list)

    @property
    def reports(self) -> list[Json]:
        return [report for report in self.files.values() if report["command"] != "compare"]

    @property
    def comparisons(self) -> list[Json]:
        return [report for report in self.files.values() if report["command"] == "compare"]

    def places(self) -> set[Place]:
        return set(map(place_of, self.reports))

    def covered(self, settings: Json) -> dict[Place, set[str]]:
        """The ids that any machine has results for."""
        found: dict[Place, set[str]] = defaultdict(set)
        for report in self.reports:
            if report["settings"] == settings:
                found[place_of(report)].update(result["id"] for result in report["results"])
        return found

    def columns(self) -> list[Column]:
        """The worst verdict of any machine and size, those that ship with rnnbench included."""
        columns = {
            (name, False): Column(release_place(name), complete=True)
            for name in known.recorded_releases()
        }
        for record in known.records():
            for release in record["releases"]:
                columns[release, False].note({**record, "detail": ""})
        newest = {}
        for report in self.reports:
            place, on_gpu = place_of(report), report["settings"]["device"] != "cpu"
            if place.history != SUITE:
                column = columns.setdefault((place.label, on_gpu), Column(place, on_gpu))
                column.build, key = report["build"], Series.of(report, None).key
                newest.update({(key, place, r["id"]): (column, r) for r in report["results"]})
        for column, result in newest.values():
            column.note(result)
        _drop_unproven_passes(columns.values())
        return _ordered(columns)

    def series(self) -> list[Series]:
        """The most recently measured first."""
        found: dict[object, Series] = {}
        for report in self.reports:
            place = place_of(report)
            for result in (r for r in report["results"] if "seconds" in r):
                fresh = Series.of(report, result.get("reference"))
                series = found[fresh.key] = found.pop(fresh.key, fresh)
                series.newest = place.label
                column = series.columns.setdefault(place.label, Column(place))
                column.build, column.results[result["id"]] = report["build"], result
        for report, series in itertools.product(self.comparisons, found.values()):
            if Series.of(report, series.reference).key == series.key:
                pair = report["base"]["label"], place_of(report).label
                series.comparisons.update({(*pair, r["id"]): r for r in report["results"]})
        return list(found.values())[::-1]


def read(results: Path) -> Archive:
    """A file that cannot be used is named, and left as it is."""
    files, problems = {}, []
    for folder in ("runs", "comparisons"):
        for path in sorted((results / folder).rglob("*.json")):
            try:
                files[path] = read_stored(path)
            except UsageError as error:
                problems.append(str(error))
    return Archive(dict(sorted(files.items(), key=lambda item: item[1]["date"])), problems)
