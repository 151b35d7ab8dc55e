"""All the reports in a folder of results."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.checking import record
from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.report import CompareReport, Verdicts
from rnnbench.records.settings import Conditions
from rnnbench.records.verdict import Verdict
from rnnbench.results import merging
from rnnbench.results.columns import Column, Series, Step, ordered
from rnnbench.results.places import place_of
from rnnbench.results.reports import read_report
from rnnbench.support.errors import UsageError

Stored = Verdicts | CompareReport
_Timed = TypeVar("_Timed", Measurement, Comparison)


def _trials(results: Iterable[Outcome]) -> dict[tuple[CaseId, object], Verdict]:
    """The verdicts by case and inputs."""
    return {(r.id, tuple(sorted((r.signature.inputs or {}).items()))): r.verdict for r in results}


def _keep_the_worst(evidence: Sequence[tuple[Column[Outcome], list[Outcome]]]) -> None:
    """A pass elsewhere does not undo a fault, and a pass on inputs that hide one is no pass."""
    revealing = defaultdict(set)
    for column, results in evidence:
        for result in results:
            if result.verdict.meaning.level >= column.verdict(result.id).meaning.level:
                column.results[result.id] = result
        trials = _trials(results)
        passed = {case_id for (case_id, _), verdict in trials.items() if verdict is Verdict.PASS}
        for (case_id, inputs), verdict in trials.items():
            if verdict.faulty and case_id in passed:
                revealing[case_id].add((case_id, inputs))
    for column, results in evidence:
        tried = _trials(results)
        for case_id, needed in revealing.items():
            if column.verdict(case_id) is Verdict.PASS and needed.isdisjoint(tried):
                del column.results[case_id]


def _series_of(report: Stored, reference: str | None) -> Series:
    return Series.of(place_of(report), report.machine, report.settings, reference)


def _is_of(series: Series, compared: CompareReport, base: Place) -> bool:
    """Not if either wheel has since been replaced by another of its name."""
    timed = {(label, column.place.source) for label, column in series.columns.items()}
    both = {(place.label, place.source) for place in (base, place_of(compared))}
    return both <= timed and _series_of(compared, series.reference).key == series.key


def _exact_against_itself(result: Measurement, place: Place) -> Measurement:
    """What was measured there is noise, which would enter every change from that build."""
    if result.reference_ratio and (result.reference, result.id.implementation) == (
        place.label,
        "eager",
    ):
        return replace(result, reference_ratio=1.0, reference_interval=(1.0, 1.0))
    return result


def _on_one_line(result: _Timed, series: Series) -> _Timed:
    """Across our own commits the kernels are what is followed, and no change of the work."""
    return replace(result, kernels=None) if series.history is History.SUITE else result


@dataclass
class Archive:
    files: dict[Path, Stored] = field(default_factory=dict)  # oldest first
    problems: list[str] = field(default_factory=list)

    @property
    def reports(self) -> list[Verdicts]:
        return [report for report in self.files.values() if isinstance(report, Verdicts)]

    @property
    def comparisons(self) -> list[CompareReport]:
        return [report for report in self.files.values() if isinstance(report, CompareReport)]

    def places(self, history: History) -> list[Place]:
        every = {place.key: place for place in map(place_of, self.reports)}
        return [place for place in every.values() if place.history is history]

    def covered(self, place: Place, conditions: Conditions) -> set[CaseId]:
        """The ids that any machine has results for."""
        own = (r for r in self.reports if (place_of(r).key, r.settings) == (place.key, conditions))
        return {result.id for report in own for result in report.results}

    def columns(self) -> list[Column[Outcome]]:
        """The worst verdict of any machine and size, those that ship with rnnbench included."""
        evidence: dict[tuple[str, bool], tuple[Column[Outcome], list[Outcome]]] = {
            (name, False): (Column(Place.of_release(name)), []) for name in record.releases()
        }
        for shipped in record.results():
            outcome = Outcome(id=shipped.id, verdict=shipped.verdict, signature=shipped.signature)
            for release in shipped.releases:
                evidence[release, False][1].append(outcome)
        repeats: dict[tuple[tuple[str, bool], object], list[Outcome]] = defaultdict(list)
        for report in self.reports:
            place, on_gpu = place_of(report), report.settings.device.gpu
            if place.history is not History.SUITE:
                column, _ = evidence.setdefault((place.label, on_gpu), (Column(place, on_gpu), []))
                column.build = report.build or column.build
                repeats[(place.label, on_gpu), _series_of(report, None).key] += merging.dated(
                    report
                )
        for (key, _), results in repeats.items():
            evidence[key][1].extend(merging.standing(results).values())
        _keep_the_worst(list(evidence.values()))
        return ordered(column for column, _ in evidence.values())

    def series(self) -> list[Series]:
        """The most recently measured first."""
        found: dict[object, Series] = {}
        for report in self.reports:
            place = place_of(report)
            for result in (r for r in merging.dated(report) if isinstance(r, Measurement)):
                fresh = _series_of(report, result.reference)
                series = found[fresh.key] = found.pop(fresh.key, fresh)
                series.newest = place.label
                column = series.columns.setdefault(place.label, Column(place))
                column.build = report.build or column.build
                own = _on_one_line(_exact_against_itself(result, place), series)
                column.results.update(merging.standing([column.results.get(own.id, own), own]))
        for compared, series in itertools.product(self.comparisons, found.values()):
            if compared.base and _is_of(series, compared, compared.base):
                for comparison in compared.results:
                    step = Step(compared.base.label, place_of(compared).label, comparison.id)
                    series.comparisons[step] = _on_one_line(comparison, series)
        return list(found.values())[::-1]


def read_stored(path: Path) -> Stored:
    report = read_report(path)
    if report.build and (
        isinstance(report, Verdicts) or (isinstance(report, CompareReport) and report.base)
    ):
        return report
    raise UsageError(f"{path} is not a stored report of `run`, `check` or `history`")


def read(results: Path) -> Archive:
    """A file that cannot be used is named, and left as it is."""
    files, problems = {}, []
    for folder in ("runs", "comparisons"):
        for path in sorted((results / folder).rglob("*.json")):
            try:
                files[path] = read_stored(path)
            except UsageError as error:
                problems.append(str(error))
    return Archive(dict(sorted(files.items(), key=lambda item: item[1].date)), problems)
