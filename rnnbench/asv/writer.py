"""Brings asv's files in step with the stored reports, from which all their values come."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from rnnbench.asv.files import INDEX, Index, ResultFile, Row, result_paths
from rnnbench.asv.timeline import commit_hash
from rnnbench.asv.tracks import TRACKS, asv_version
from rnnbench.records.base import encode
from rnnbench.records.build import Machine
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History
from rnnbench.records.report import Verdicts
from rnnbench.records.settings import Conditions
from rnnbench.results import merging
from rnnbench.results.archive import Archive
from rnnbench.results.places import conditions_name, place_of
from rnnbench.support.errors import UsageError
from rnnbench.support.text import file_name


def variables(conditions: Conditions) -> dict[str, str]:
    """Results under other settings are another asv environment, and so another line."""
    chosen = {"size": conditions.size, "device": conditions.device, "threads": conditions.threads}
    chosen.update({"seed": conditions.seed} if conditions.seed else {}, **conditions.dims)
    return {f"RNNBENCH_{name.upper()}": str(value) for name, value in chosen.items()}


def _described(machine: Machine) -> dict[str, str]:
    fields = encode(replace(machine, machine=file_name(machine.machine)))
    return {name: value for name, value in fields.items() if value is not None}


def _location(report: Verdicts) -> Path:
    """Within the folder of results."""
    place, environment = place_of(report), conditions_name(report.machine, report.settings)
    name = f"{commit_hash(place)[:8]}-{environment}.json"
    return Path(place.history.value, file_name(report.machine.machine), name)


def _newest_versions(results: Iterable[Outcome]) -> dict[str, str]:
    """By workload."""
    timed = (result for result in results if isinstance(result, Measurement) and result.version)
    return {r.id.family: r.definition.version for r in sorted(timed, key=lambda r: r.date or "")}


def _rows(results: Sequence[Outcome]) -> dict[str, Row]:
    versions = _newest_versions(results)
    values: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    for result in results:
        family, newest = result.id.family, versions.get(result.id.family)
        outdated = isinstance(result, Measurement) and result.definition.version != newest
        for name, track in TRACKS.items():
            if version := track.version or (newest and asv_version(family, newest)):
                value = None if outdated and not track.version else track.read(result)
                values[f"suite.{family}.{name}", version][repr(result.id.within_family)] = value
    return {name: Row(version, own) for (name, version), own in values.items()}


def _open(path: Path, report: Verdicts) -> ResultFile:
    if path.exists():
        return ResultFile.read(path)
    return ResultFile.new(
        path,
        commit_hash(place_of(report)),
        conditions_name(report.machine, report.settings),
        variables(report.settings),
        _described(report.machine),
        datetime.fromisoformat(report.date).timestamp(),
    )


def write_results(results: Path, archive: Archive, changed: Iterable[Verdicts]) -> list[str]:
    """Write the files that `changed` bear on. Return why any could not be: those are left alone."""
    by_file: dict[Path, list[Verdicts]] = defaultdict(list)
    for report in archive.reports:
        by_file[_location(report)].append(report)
    problems = []
    for location in {_location(r) for r in changed if place_of(r).history is not History.SUITE}:
        if reports := by_file[location]:
            standing = merging.standing(r for report in reports for r in merging.dated(report))
            try:
                file = _open(results / location, reports[-1])
                rows = _rows(list(standing.values()))
                if sum(file.update(name, row) for name, row in rows.items()):
                    file.save()
            except UsageError as error:
                problems.append(str(error))
    return problems


def complete_index(index: Index, archive: Archive, history: History) -> None:
    """List all that the files beside it hold, each at the version that was measured last."""
    own = (report for report in archive.reports if place_of(report).history is history)
    newest = _newest_versions(result for report in own for result in merging.dated(report))
    for path in result_paths(index.path.parent):
        try:
            rows = ResultFile.read(path).rows()
        except UsageError:
            continue  # `publish` names it
        for name, row in rows.items():
            family, _, track_name = name.removeprefix("suite.").partition(".")
            if track := TRACKS.get(track_name):
                last = asv_version(family, newest[family]) if family in newest else None
                fixed = history is not History.SUITE and track.version
                shown = fixed or last or index.version_of(name) or row.version
                index.describe(name, f"{family}: {track.title}", track.unit, Row(shown, row.values))


def join(theirs: Path, ours: Path) -> None:
    """Add to a file of what plain `asv run` stored the values that only another copy has."""
    if theirs.name == INDEX:
        index = Index.read(ours)
        index.add_missing(Index.read(theirs))
        return index.save()
    other = ResultFile.read(theirs)
    if not ours.exists():
        return ResultFile(ours, other.data).save()
    file, changed = ResultFile.read(ours), False
    for name, row in other.rows().items():
        own = file.rows().get(name, Row(row.version, {}))
        lacking = {case: v for case, v in row.values.items() if own.values.get(case) is None}
        changed |= own.version == row.version and file.update(name, Row(row.version, lacking))
    if changed:
        file.save()
