"""A user's own record of known faults: an earlier report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.checking.known import BASELINE
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import RankReport, Verdicts
from rnnbench.records.settings import Device
from rnnbench.records.verdict import Status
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
        if accept and not path:
            raise UsageError("--accept writes new faults into a baseline: pass --baseline FILE too")
        if not path:
            return None
        require_writable_file(path if accept else None, "--baseline")
        return cls(path, () if accept and not path.exists() else _results_of(path, device), accept)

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
