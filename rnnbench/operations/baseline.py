"""A user's own record of known faults: an earlier report."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.checking.known import BASELINE, Baseline
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import RankReport, Verdicts
from rnnbench.records.settings import Device
from rnnbench.records.verdict import Status
from rnnbench.results.reports import read_report
from rnnbench.support.errors import UsageError

_Report = TypeVar("_Report", bound=Verdicts)


def read_baseline(path: Path, device: Device) -> tuple[Outcome, ...]:
    report = read_report(path)
    if not isinstance(report, Verdicts | RankReport):
        raise UsageError(f"{path} holds no verdicts: write one with `rnnbench check --json`")
    if report.settings.device.gpu != device.gpu:
        raise UsageError(
            f"{path} was made with --device {report.settings.device}, and says nothing of "
            f"{device}: make a baseline on that device"
        )
    if not isinstance(report, Verdicts):
        return report.results
    return (*(r for r in report.results if r.id not in report.unaccepted), *report.earlier_results)


def as_next_baseline(report: _Report, baseline: Baseline, accept: bool) -> _Report:
    """Fit to take the baseline's place: it loses none of its faults, and adds none unasked."""
    answered = [
        r
        for r in report.results
        if r.verdict.supported and r.signature.cause != "timeout"  # perhaps the machine's doing
    ]
    taken = {r.id for r in answered} - {
        r.id for r in report.results if r.fails(False) and not accept
    }
    results = tuple(
        replace(r, known=True, known_from=BASELINE) if r.id in taken and r.fails(False) else r
        for r in report.results
    )
    new = tuple(dict.fromkeys(r.id for r in results if r.fails(strict=False)))
    status = report.status
    if accept and status is Status.FOUND and not (new or report.strict):
        status = Status.UNMEASURED if report.unavailable or report.unchecked else Status.WELL
    earlier = tuple(result for result in baseline if result.id not in taken)
    return replace(report, results=results, unaccepted=new, earlier_results=earlier, status=status)
