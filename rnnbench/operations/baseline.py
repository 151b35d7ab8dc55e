"""A user's own record of known faults: an earlier report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.checking.known import BASELINE
from rnnbench.records.audit import Audited
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import AuditReport, RankReport, Verdicts
from rnnbench.records.settings import Device
from rnnbench.records.verdict import Status, Verdict
from rnnbench.results.reports import read_report
from rnnbench.support.errors import UsageError
from rnnbench.support.files import require_writable_file

_Report = TypeVar("_Report", bound=Verdicts)


def _results_of(path: Path, device: Device) -> tuple[Outcome, ...]:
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


def _exists(path: Path | None, accept: bool) -> bool:
    """With `accept` it need not."""
    if accept and not path:
        raise UsageError("--accept writes new faults into a baseline: pass --baseline FILE too")
    require_writable_file(path if accept else None, "--baseline")
    return not accept or bool(path and path.exists())


def _is_answer(result: Outcome) -> bool:
    """A timeout that is no hang may be the machine's doing."""
    return result.verdict.supported and result.signature.cause != "timeout"


@dataclass(frozen=True)
class BaselineFile:
    path: Path
    results: tuple[Outcome, ...]
    accept: bool  # this run's new faults are to be written into it

    @classmethod
    def read(cls, path: Path | None, accept: bool, device: Device) -> BaselineFile | None:
        exists = _exists(path, accept)
        return cls(path, _results_of(path, device) if exists else (), accept) if path else None

    def renewed(self, report: _Report) -> _Report:
        """`report`, fit to take this one's place: it loses no fault, and adds none unasked."""
        results = tuple(
            replace(r, known=True, known_from=BASELINE)
            if self.accept and _is_answer(r) and r.fails(strict=False)
            else r
            for r in report.results
        )
        new = tuple(dict.fromkeys(r.id for r in results if r.fails(strict=False)))
        taken = {r.id for r in results if _is_answer(r)} - set(new)
        earlier, status = tuple(r for r in self.results if r.id not in taken), report.status
        if status is Status.FOUND and not (new or report.strict):
            status = Status.UNMEASURED if report.unavailable or report.unchecked else Status.WELL
        return replace(
            report, results=results, unaccepted=new, earlier_results=earlier, status=status
        )


def _identity(result: Audited) -> object:
    """By its line's text, since lines move."""
    return result.file, result.code, result.kind, result.subject, result.verdict, result.fault


@dataclass(frozen=True)
class AuditBaseline:
    path: Path
    results: tuple[Audited, ...]  # what is wrong or not checked, and may stay so
    accept: bool

    @classmethod
    def read(cls, path: Path | None, accept: bool) -> AuditBaseline | None:
        exists = _exists(path, accept)
        if not (path and exists):
            return cls(path, (), accept) if path else None
        report = read_report(path)
        if not isinstance(report, AuditReport):
            raise UsageError(f"{path} is no audit: write one with `rnnbench audit --json`")
        every = (r for r in (*report.results, *report.earlier_results) if r.accepted is not False)
        return cls(path, tuple(r for r in every if r.verdict is not Verdict.PASS), accept)

    def renewed(self, report: AuditReport) -> AuditReport:
        before, now = set(map(_identity, self.results)), set(map(_identity, report.results))
        results = tuple(
            replace(r, accepted=self.accept or _identity(r) in before) if r.is_open else r
            for r in report.results
        )
        earlier = tuple(r for r in self.results if _identity(r) not in now)
        return replace(report, results=results, earlier_results=earlier).with_status()
