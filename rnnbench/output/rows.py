"""Any report as rows of text. Tables, JUnit and Markdown are all made from these."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from rnnbench.measuring.memory_rise import leaks
from rnnbench.records.audit import Audited, Change, Move
from rnnbench.records.base import Bounds
from rnnbench.records.comparison import ComparedFault, Comparison
from rnnbench.records.measurement import Measurement, Ranking
from rnnbench.records.metrics import METRICS, TIME, Unit
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import (
    AuditReport,
    BisectReport,
    CheckReport,
    CompareReport,
    FuzzReport,
    HistoryReport,
    ListReport,
    RankReport,
    Report,
    RunReport,
)
from rnnbench.records.searches import Bisection, Finding
from rnnbench.records.verdict import Status
from rnnbench.support.text import amount, duration


class Standing(Enum):
    """What a row means for the command."""

    GOOD = auto()
    EXCUSED = auto()  # a known fault
    NOT_RUN = auto()
    UNDECIDED = auto()
    FAILED = auto()


_BY_STATUS = {
    Status.WELL: Standing.GOOD,
    Status.FOUND: Standing.FAILED,
    Status.WRONG_USAGE: Standing.UNDECIDED,
    Status.UNMEASURED: Standing.UNDECIDED,
}


@dataclass(frozen=True)
class Row:
    build: str
    id: str
    verdict: str
    standing: Standing
    figures: Mapping[str, str] = field(default_factory=dict)  # by heading
    detail: str = ""
    rerun: str | None = None


def shown(value: float, unit: Unit) -> str:
    match unit:
        case Unit.SECONDS:
            return duration(value)
        case Unit.RATIO:
            return f"{value:.3g}×"
        case Unit.BYTES:
            return amount(value)


def _time(seconds: float | None, wrong: bool = False) -> str:
    if not seconds:
        return ""
    return f"WRONG {duration(seconds)}" if wrong else duration(seconds)


def _ratio(ratio: float | None, interval: Bounds | None, form: str) -> str:
    bounds = f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    return f"{ratio:{form}}{bounds}" if ratio else ""


def _measured(m: Measurement) -> dict[str, str]:
    if not (m.seconds and m.quartiles):
        return {}
    growth = max(m.memory.host_growth_per_step or 0, m.memory.gpu_growth_per_step or 0)
    notes = [
        m.path,
        "not settled" if m.settled is False else "",
        f"grows {amount(growth)} a step" if leaks(m.memory) else "",
        m.reference_note,
    ]
    others = ((metric, metric.read(m)) for metric in METRICS if metric is not TIME)
    return {
        TIME.heading: _time(m.seconds, m.verdict.faulty),
        "spread": f"{(m.quartiles[1] - m.quartiles[0]) / m.seconds:.0%}",
        **{metric.heading: shown(value, metric.unit) if value else "" for metric, value in others},
        "95% interval": "{:.3g} to {:.3g}".format(*m.reference_interval)
        if m.reference_interval
        else "",
        "ran as": ", ".join(filter(None, notes)),
    }


def _ranked(r: Ranking) -> dict[str, str]:
    return {
        "time": _time(r.seconds, r.verdict.faulty),
        "ratio (95%)": _ratio(r.ratio, None if r.ratio == 1 else r.interval, ".3g"),
        "per second": f"{r.items_per_second:,.0f} {r.unit}" if r.items_per_second else "",
        "GFLOP/s": f"{r.gflops:.1f}" if r.gflops else "",
        "over floor": _ratio(r.floor_ratio, None, ".2f"),
        "ran as": r.path or "",
    }


def of_outcome(o: Outcome, strict: bool) -> Row:
    if o.verdict.faulty:
        standing = Standing.FAILED if o.fails(strict) else Standing.EXCUSED
    else:
        standing = Standing.GOOD if o.verdict.supported else Standing.NOT_RUN
    figures = (
        _measured(o) if isinstance(o, Measurement) else _ranked(o) if isinstance(o, Ranking) else {}
    )
    verdict = f"{o.verdict} (known)" if o.known else str(o.verdict)
    named = [f"known as: {', '.join(o.faults)}"] if o.faults and not o.id.is_fault else []
    left = (f"not checked: {count} models, as {why}" for why, count in o.not_checked.items())
    detail = "\n".join([o.detail, *named, *left]).strip()
    return Row(o.build_name, o.id, verdict, standing, figures, detail, o.rerun)


def _pair(report: CompareReport) -> str:
    return " to ".join(build.name for build in report.builds)


def of_comparison(r: Comparison, strict: bool) -> Row:
    standing = _BY_STATUS[r.verdict.status] if r.comparable else Standing.NOT_RUN
    peaks = {"host": r.memory.host_peak_ratio, "GPU": r.memory.gpu_peak_ratio}
    figures = {
        "base": _time(r.base_seconds),
        "new": _time(r.new_seconds),
        "new / base": _ratio(r.ratio, r.interval, ".3f"),
        "tail": _ratio(r.tail_ratio, None, ".2f"),
        "peak memory": ", ".join(f"{name} {ratio:.2f}×" for name, ratio in peaks.items() if ratio),
    }
    return Row(
        f"{r.base.build_name} to {r.new.build_name}",
        r.name,
        str(r.verdict),
        Standing.FAILED if r.fails(strict) else standing,
        figures,
        r.detail,
        r.new.rerun if r.fails(strict) else None,
    )


def _of_compared_fault(pair: str, fault: ComparedFault) -> Row:
    standing = Standing.EXCUSED if fault.verdict.faulty else of_outcome(fault, False).standing
    return Row(pair, fault.id, str(fault.verdict), standing, detail=fault.change)


def of_bisection(result: Bisection) -> Row:
    lines = [result.detail]
    if result.exact:
        lines.append(f"It changed at {result.first_bad}, and had not at {result.last_good}.")
    elif result.suspects:
        lines.append(
            f"It changed after {result.last_good}, in one of: {', '.join(result.suspects)}."
        )
        if not result.skipped:
            lines.append("No narrower range held when measured again: the change may be gradual.")
    standing = _BY_STATUS[result.status]
    return Row("bisect", result.id, str(result.change), standing, detail="\n".join(lines))


def _of_finding(build: str, finding: Finding) -> Row:
    detail = f"with {finding.options}\n{finding.detail}"
    rerun = f"python {finding.repro}"
    return Row(build, finding.id, str(finding.verdict), Standing.FAILED, {}, detail, rerun)


def _of_audited(script: str, result: Audited) -> Row:
    standing = Standing.FAILED if result.verdict.faulty else Standing.UNDECIDED
    return Row(
        script,
        f"{result.place} {result.subject}",
        str(result.verdict),
        standing if result.is_open else Standing.EXCUSED if result.accepted else Standing.GOOD,
        {"fault": result.fault or "", "on": result.releases or "", "remedy": result.remedy or ""},
        result.detail,
    )


def of_move(build: str, move: Move) -> Row:
    """Another build's faults do not fail this one's audit."""
    good = move.change in (Change.FIXED, Change.FASTER, Change.SAME)
    timed = move.comparison
    return Row(
        build,
        f"{move.place} {move.subject}",
        str(move.change),
        Standing.GOOD if good else Standing.EXCUSED,
        {"new / now": _ratio(timed.ratio, timed.interval, ".2f") if timed else ""},
        move.detail,
    )


def _of_audit(report: AuditReport) -> Iterator[Row]:
    yield from (_of_audited(report.script, result) for result in report.results)
    if report.status is Status.UNMEASURED and (report.script_status or not report.results):
        failed = f"it ended with status {report.script_status}"
        why = failed if report.script_status else "nothing in it could be checked"
        yield Row(report.script, "the script", "not checked", Standing.UNDECIDED, detail=why)
    yield from (of_move(f"moving to {report.against}", move) for move in report.moves)


def _of_results(report: Report) -> list[Row]:
    match report:
        case CheckReport() | RunReport() | RankReport() | HistoryReport():
            return [of_outcome(outcome, report.strict) for outcome in report.results]
        case CompareReport():
            faults = (_of_compared_fault(_pair(report), fault) for fault in report.fault_cases)
            timed = *report.results, *report.under_conditions
            return [*(of_comparison(result, report.strict) for result in timed), *faults]
        case BisectReport():
            return [of_bisection(result) for result in report.results]
        case FuzzReport():
            build = report.build.name if report.build else ""
            standing = _BY_STATUS[report.status or Status.WELL]
            summary = Row(
                build,
                f"{report.trials} models",
                "pass" if standing is Standing.GOOD else "unsupported",
                standing,
            )
            return [_of_finding(build, finding) for finding in report.results] or [summary]
        case AuditReport():
            return list(_of_audit(report))
        case ListReport():
            return []


def rows(report: Report) -> Iterator[Row]:
    yield from _of_results(report)
    for label, reason in report.unavailable.items():
        yield Row(label, "start", "cannot run", Standing.UNDECIDED, detail=reason)
    for case_id, reason in report.unchecked.items():
        yield Row("declarations", case_id, "not checked", Standing.UNDECIDED, detail=reason)
