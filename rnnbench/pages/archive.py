"""Reads the stored reports, and arranges them for the pages."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from rnnbench.checking import known
from rnnbench.checking.outcome import FAULTY
from rnnbench.errors import UsageError
from rnnbench.storage.files import read_report
from rnnbench.targets.releases import release_name
from rnnbench.targets.resolve import names_release

Json = dict[str, Any]
_FOLDERS = ("verdicts", "runs")
_VERDICTS = ("pass", "unsupported", *FAULTY)


@dataclass
class Column:
    """One build's verdicts, and its measurements where it has any."""

    label: str
    build: Json = field(default_factory=dict)
    results: dict[str, Json] = field(default_factory=dict)

    @property
    def order(self) -> tuple[Version, str]:
        try:
            return Version(release_name(self.build.get("version", self.label))), self.label
        except InvalidVersion:
            return Version("9999"), self.label


@dataclass
class Series:
    """Builds measured on one machine under one set of settings. Only these share a line."""

    machine: Json
    settings: Json
    columns: dict[str, Column] = field(default_factory=dict)
    newest: str = ""

    @property
    def title(self) -> str:
        s = self.settings
        dims = "".join(f", {name} {value}" for name, value in s["dims"].items())
        return f"size {s['size']}{dims}, {s['device']}, threads {s['threads']}"

    def ordered(self) -> list[Column]:
        return sorted(self.columns.values(), key=lambda column: column.order)


def _label(report: Json) -> str:
    """A stock release goes by its name; a build of the user's must not be mistaken for it."""
    build, device = report["build"], report["settings"]["device"]
    label = release_name(build.get("version", "no Paddle"))
    if not names_release(build["target"]) and build["target"] != "default":
        label += f" ({'/'.join(Path(build['target']).parts[-3:])})"
    return label if device == "cpu" else f"{label} on GPU"


def _is_figure(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and 0 < value < math.inf)


def _is_whole(report: Json) -> bool:
    try:
        Series(report["machine"], report["settings"]).title  # noqa: B018
        texts = [
            _label(report),
            report["date"],
            report["machine"]["machine"],
            report["machine"]["cpu"],
        ]
        for result in report["results"]:
            timed = result.get("seconds") is not None
            figures = (
                [result["seconds"], *result["quartiles"], result["memory"]["host_peak"]]
                if timed
                else []
            )
            if result["verdict"] not in _VERDICTS or not all(map(_is_figure, figures)):
                return False
            texts += [result["detail"], result["id"].split("/")[2]]
    except (LookupError, TypeError, AttributeError):
        return False
    return all(isinstance(text, str) for text in texts)


@dataclass
class Archive:
    reports: list[Json] = field(default_factory=list)  # oldest first
    problems: list[str] = field(default_factory=list)

    def columns(self) -> list[Column]:
        """The verdicts that ship with rnnbench, overlaid with the stored ones."""
        columns = {release: Column(release) for release in known.recorded_releases()}
        for record in known.records():
            for release in record["releases"]:
                columns[release].results[record["id"]] = {
                    "verdict": record["verdict"],
                    "detail": "",
                }
        for report in self.reports:
            column = columns.setdefault(_label(report), Column(_label(report)))
            column.build = report["build"]
            column.results.update({result["id"]: result for result in report["results"]})
        return sorted(columns.values(), key=lambda column: column.order)

    def series(self) -> list[Series]:
        """The most recently measured first."""
        found: dict[str, Series] = {}
        for report in self.reports:
            measured = {r["id"]: r for r in report["results"] if "seconds" in r}
            if measured:
                key = repr(
                    (report["machine"]["machine"], report["machine"]["cpu"], report["settings"])
                )
                series = found[key] = found.pop(key, Series(report["machine"], report["settings"]))
                series.newest = _label(report)
                column = series.columns.setdefault(series.newest, Column(series.newest))
                column.build = report["build"]
                column.results.update(measured)
        return list(found.values())[::-1]


def read(results: Path) -> Archive:
    """A file that cannot be used is named, and left as it is."""
    archive = Archive()
    for path in sorted(p for folder in _FOLDERS for p in (results / folder).rglob("*.json")):
        try:
            report = read_report(path)
            if not _is_whole(report):
                raise UsageError(f"{path} is not a whole report of `run` or `check`")
            archive.reports.append(report)
        except UsageError as error:
            archive.problems.append(str(error))
    archive.reports.sort(key=lambda report: report["date"])
    return archive
