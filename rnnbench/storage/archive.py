"""Reads all the stored reports, and arranges them by build and by machine."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from rnnbench.checking import known
from rnnbench.checking.outcome import FAULTY
from rnnbench.errors import UsageError
from rnnbench.storage.files import read_report
from rnnbench.storage.places import SUITE, Place, conditions, place_of, release_place

Json = dict[str, Any]
_VERDICTS = ("pass", "unsupported", *FAULTY)


@dataclass
class Column:
    """One build's verdicts, and its measurements where it has any."""

    place: Place
    on_gpu: bool = False
    build: Json = field(default_factory=dict)
    results: dict[str, Json] = field(default_factory=dict)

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


def _ordered(columns: dict[Any, Column]) -> list[Column]:
    return sorted(columns.values(), key=lambda column: (column.place.order, column.on_gpu))


@dataclass
class Series:
    """Builds measured on one machine under one set of settings. Only these share a line."""

    history: str
    machine: Json
    settings: Json
    columns: dict[str, Column] = field(default_factory=dict)
    newest: str = ""  # the label that was measured last
    comparisons: dict[tuple[str, str, str], Json] = field(default_factory=dict)  # base, new, id

    @property
    def key(self) -> tuple[str, str, str]:
        return self.history, self.machine["machine"], conditions(self.machine, self.settings)

    @property
    def title(self) -> str:
        s = self.settings
        dims = "".join(f", {name} {value}" for name, value in s["dims"].items())
        return f"size {s['size']}{dims}, {s['device']}, threads {s['threads']}"

    def ordered(self) -> list[Column]:
        return _ordered(self.columns)


def _series_of(report: Json) -> Series:
    return Series(place_of(report).history, report["machine"], report["settings"])


def _require_texts(*values: object) -> None:
    if not all(isinstance(value, str) for value in values):
        raise TypeError


def _require_figures(*values: object) -> None:
    if not all(isinstance(value, int | float) and 0 < value < math.inf for value in values):
        raise TypeError


def _require_heading(report: Json) -> None:
    place, series = place_of(report), _series_of(report)
    datetime.fromisoformat(report["date"])
    _require_texts(place.label, place.version, place.title, *series.key, series.title)
    _require_texts(report["machine"]["cpu"], report["build"].get("version", ""))
    _require_figures(place.position + 1)


def _require_run(report: Json) -> None:
    for result in report["results"]:
        _VERDICTS.index(result["verdict"])
        _require_texts(result["detail"], result["id"].split("/")[2])
        if result.get("seconds") is not None:
            low, high = result["quartiles"]
            memory = result["memory"]
            _require_texts(result["version"], memory["gpu_note"])
            optional = [memory["host_peak"], memory["gpu_peak"], result["reference_ratio"]]
            if result["reference_ratio"] is not None:
                _require_texts(result["reference"])
                _require_figures(
                    *result["reference_quartiles"][:2], result["reference_quartiles"][1]
                )
            _require_figures(result["seconds"], low, high, *(v for v in optional if v is not None))


def _require_comparison(report: Json) -> None:
    _require_texts(report["base"]["label"])
    for result in report["results"]:
        _require_texts(result["verdict"])
        low, high = result["interval"] or (1, 1)
        _require_figures(result["ratio"] or 1, low, high)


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

    def places(self, settings: Json | None = None) -> set[Place]:
        return {place_of(r) for r in self.reports if settings in (None, r["settings"])}

    def columns(self) -> list[Column]:
        """The verdicts on Paddle that ship with rnnbench, overlaid with the stored ones."""
        columns = {(name, False): Column(release_place(name)) for name in known.recorded_releases()}
        for record in known.records():
            for release in record["releases"]:
                shipped = {"verdict": record["verdict"], "detail": ""}
                columns[release, False].results[record["id"]] = shipped
        for report in self.reports:
            place, on_gpu = place_of(report), report["settings"]["device"] != "cpu"
            if place.history != SUITE:
                column = columns.setdefault((place.label, on_gpu), Column(place, on_gpu))
                column.build = report["build"]
                for result in report["results"]:
                    # A pass at one size must not cover a fault at another.
                    before = column.results.get(result["id"], {})
                    if not (
                        before.get("verdict") in FAULTY
                        and result["verdict"] not in FAULTY
                        and before.get("settings", report["settings"]) != report["settings"]
                    ):
                        column.results[result["id"]] = {**result, "settings": report["settings"]}
        return _ordered(columns)

    def series(self) -> list[Series]:
        """The most recently measured first."""
        found: dict[object, Series] = {}
        for report in self.reports:
            if measured := {r["id"]: r for r in report["results"] if "seconds" in r}:
                fresh, place = _series_of(report), place_of(report)
                series = found[fresh.key] = found.pop(fresh.key, fresh)
                series.newest = place.label
                column = series.columns.setdefault(place.label, Column(place))
                column.build = report["build"]
                column.results.update(measured)
        for report in self.comparisons:
            if compared := found.get(_series_of(report).key):
                pair = report["base"]["label"], place_of(report).label
                compared.comparisons.update({(*pair, r["id"]): r for r in report["results"]})
        return list(found.values())[::-1]


def read(results: Path) -> Archive:
    """A file that cannot be used is named, and left as it is."""
    files, problems = {}, []
    for path in sorted(
        p for name in ("runs", "comparisons") for p in (results / name).rglob("*.json")
    ):
        try:
            report = read_report(path)
            _require_heading(report)
            (_require_comparison if report["command"] == "compare" else _require_run)(report)
            files[path] = report
        except UsageError as error:
            problems.append(str(error))
        except (LookupError, TypeError, ValueError, AttributeError):
            problems.append(f"{path} is not a whole report of `run`, `check` or `history`")
    return Archive(dict(sorted(files.items(), key=lambda item: item[1]["date"])), problems)
