"""Rewrites the record of known faults from the stock releases that results/ has on a CPU.

python -m studies.known_faults
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from rnnbench.catalogue import cases
from rnnbench.catalogue.definitions import version_of
from rnnbench.checking import record
from rnnbench.checking.known import same_way
from rnnbench.records.base import SCHEMA, encode
from rnnbench.records.catalogue import Recorded, ShippedRecord
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History
from rnnbench.records.report import Verdicts
from rnnbench.records.settings import DEFAULTS, Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results import archive
from rnnbench.results.places import place_of
from rnnbench.support.files import write_text
from rnnbench.targets.worker import HANG

RESULTS = Path(__file__).parents[1] / "results"
MACHINE = "reference"  # only what a maintainer has recorded excuses a fault for everyone


def _alike(recorded: Recorded, result: Outcome) -> bool:
    then, now = recorded.signature, result.signature
    each_way = same_way(then, now) and same_way(now, then)  # one way alone would spread an excuse
    return recorded.verdict is result.verdict and then.absent == now.absent and each_way


def _joined(reports: Iterable[Verdicts]) -> ShippedRecord:
    """With one entry for the releases on which a case goes alike."""
    declared = {case.id: case for case in cases.everything(Settings())}
    ours = {case.id for case in declared.values() if case.implementation.kernels}
    merged: dict[str, list[Recorded]] = defaultdict(list)
    commits = {}
    for report in reports:
        assert report.build and report.build.commit
        release = place_of(report).label
        commits[f"{report.build.flavour} {release}"] = report.build.commit
        stock_errors = {
            r.signature.cause
            for r in report.results
            if r.id not in ours and r.verdict is Verdict.ERROR
        }
        for result in report.results:
            # A timeout may be the machine's doing, and a fault of our own layers is excused only
            # where Paddle's own raise the very same error.
            slow = result.verdict is Verdict.TIMEOUT and result.signature.cause != HANG
            if slow or not result.verdict.supported:
                continue
            if (
                result.verdict.faulty
                and result.id in ours
                and result.signature.cause not in stock_errors
            ):
                continue
            own = merged[result.id]
            at = next((n for n, kept in enumerate(own) if _alike(kept, result)), len(own))
            if at == len(own):
                own.append(
                    Recorded(id=result.id, verdict=result.verdict, signature=result.signature)
                )
            releases = sorted({*own[at].releases, release}, key=Version)
            own[at] = replace(own[at], releases=tuple(releases))
    return ShippedRecord(
        commits=commits, results=tuple(r for i in sorted(merged) for r in merged[i])
    )


def _ratios(stored: archive.Archive) -> dict[str, dict[str, dict[str, float]]]:
    current = {
        c.id: version_of(c.workload, DEFAULTS) for c in cases.benchmarks(DEFAULTS) if c.train
    }
    found: dict[str, dict[str, dict[str, float]]] = {}
    for series in reversed(stored.series()):
        where = series.history, series.machine.machine, series.settings, series.flags
        if series.reference and where == (History.RELEASES, MACHINE, DEFAULTS.conditions, ""):
            for column in series.ordered():
                own = {
                    str(case_id): round(result.reference_ratio, 3)
                    for case_id, result in column.results.items()
                    if result.reference_ratio
                    and current.get(case_id) == result.definition.version
                    and case_id.implementation in ("eager", "fluid")
                }
                if own:
                    found.setdefault(series.reference, {}).setdefault(column.label, {}).update(own)
    return found


def regenerate(path: Path = record.FILE) -> None:
    stored = archive.read(RESULTS)
    if stored.problems:
        raise SystemExit("\n".join(stored.problems))
    reports = [
        report
        for report in stored.reports
        if place_of(report).history is History.RELEASES
        and (report.machine.machine, report.settings.device) == (MACHINE, "cpu")
    ]
    shipped = _joined(sorted(reports, key=lambda r: (place_of(r).order, r.settings.size)))
    lines = ",\n".join(json.dumps(encode(result)) for result in shipped.results)
    heading = f'"schema": {SCHEMA}, "commits": {json.dumps(shipped.commits, indent=0)}'
    heading += f', "ratios": {json.dumps(_ratios(stored))}'
    write_text(path, f'{{{heading}, "results": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    regenerate()
