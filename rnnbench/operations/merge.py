"""`merge`: adds other folders' results to ours. Nothing is removed from either."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.asv import project, writer
from rnnbench.records.base import encode
from rnnbench.records.place import History
from rnnbench.records.report import CompareReport, Verdicts
from rnnbench.records.verdict import Status
from rnnbench.results import archive, merging
from rnnbench.results.archive import Stored
from rnnbench.results.places import place_of
from rnnbench.results.store import file_lock
from rnnbench.support.errors import UsageError
from rnnbench.support.files import require_writable, write_json


class Merged(NamedTuple):
    changed: dict[Path, int]  # by folder, the reports that were added or extended
    problems: list[str]  # what was left out

    @property
    def status(self) -> Status:
        return Status.UNMEASURED if self.problems else Status.WELL


def _joined(ours: Stored, theirs: Stored) -> Stored:
    older, newer = sorted((theirs, ours), key=lambda report: report.date)
    if place_of(older).source != place_of(newer).source:
        return newer  # the build itself has been replaced
    if isinstance(older, Verdicts) and isinstance(newer, Verdicts):
        results = merging.standing([*merging.dated(older), *merging.dated(newer)])
        return replace(newer, results=tuple(results.values()))
    if isinstance(older, CompareReport) and isinstance(newer, CompareReport):
        comparisons = merging.standing_comparisons([*older.results, *newer.results])
        return replace(newer, results=tuple(comparisons.values()))
    return ours


def _merge_report(theirs: Stored, path: Path) -> bool:
    with file_lock(path):
        ours = archive.read_stored(path) if path.exists() else None
        joined = _joined(ours, theirs) if ours and ours != theirs else theirs
        if joined != ours:
            write_json(path, encode(joined), indent=None)
    return joined != ours


def merge(folders: Sequence[Path], results: Path) -> Merged:
    for folder in folders:
        if not (folder / "runs").is_dir():
            raise UsageError(f"{folder} holds no results: name the folder that has `runs` in it")
    require_writable(results, "--results")
    merged, reports = Merged(dict.fromkeys(folders, 0), []), []
    for folder in folders:
        theirs = archive.read(folder)
        merged.problems.extend(theirs.problems)
        reports += theirs.reports
        for path, report in theirs.files.items():
            try:
                merged.changed[folder] += _merge_report(report, results / path.relative_to(folder))
            except UsageError as error:
                merged.problems.append(str(error))
        with project.lock(results):
            for path in (folder / History.SUITE).rglob("*.json"):
                try:
                    if path.name != "machine.json":
                        writer.join(path, results / path.relative_to(folder))
                except UsageError as error:
                    merged.problems.append(str(error))
    merged.problems.extend(project.refresh(results, reports))
    return merged
