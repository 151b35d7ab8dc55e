"""`audit --against`: puts the calls that a script made through the gate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from rnnbench.auditing import capture
from rnnbench.auditing.findings import Finding
from rnnbench.operations.compare import ComparedBuild, compare
from rnnbench.records.audit import Change, Move
from rnnbench.records.comparison import Comparison
from rnnbench.records.report import CompareReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Judgement, Verdict
from rnnbench.results.journal import Journal

_BUDGET = 15.0  # seconds for each call, on average
_BY_JUDGEMENT = {
    Judgement.SAME: Change.SAME,
    Judgement.FASTER: Change.FASTER,
    Judgement.SLOWER: Change.SLOWER,
    Judgement.HEAVIER: Change.HEAVIER,
}


def _of_fault(there: Verdict) -> Change:
    if not there.supported:
        return Change.UNKNOWN
    return Change.STILL_WRONG if there.faulty else Change.FIXED


def _of_right_call(result: Comparison) -> Change:
    if result.new.verdict.faulty:  # if on both builds, then only on the replay's own inputs
        return Change.UNKNOWN if result.base.verdict.faulty else Change.BROKEN
    return _BY_JUDGEMENT.get(result.verdict, Change.UNKNOWN)


def _move(found: Finding, replayed: Comparison | None, report: CompareReport) -> Move:
    move = Move(
        place=found.result.place,
        subject=found.result.subject,
        change=Change.UNKNOWN,
        detail="a replay cannot show it: audit the script with that build as --target",
        comparison=replayed,
    )
    if replayed and not found.result.verdict.faulty:
        detail = replayed.new.detail if replayed.new.verdict.faulty else replayed.detail
        return replace(move, change=_of_right_call(replayed), detail=detail)
    if replayed and replayed.base.verdict.faulty:
        return replace(move, change=_of_fault(replayed.new.verdict), detail=replayed.new.detail)
    for there in (*report.fault_cases, *(result.new for result in report.results)):
        if found.case and there.id == found.case.id:
            return replace(move, change=_of_fault(there.verdict), detail=f"by the case {there.id}")
    return move


def moves(
    settings: Settings,
    journal: Journal,
    builds: tuple[ComparedBuild, ComparedBuild],
    found: Sequence[Finding],
    folder: Path,
) -> tuple[tuple[Move, ...], CompareReport | None]:
    plugin = folder / "captured_calls.py"
    replays = capture.save(found, plugin, with_data=True)
    globs = [*(f"{name}/*" for name in replays), *{str(f.case.id) for f in found if f.case}]
    if not globs:
        return (), None
    with_calls = replace(settings, plugins=(str(plugin),) if replays else ())
    report = compare(with_calls, journal, *builds, globs, budget=_BUDGET)
    results = {result.id.partition("/")[0]: result for result in report.results}

    def each() -> Iterator[Move]:
        for finding in found:
            name = next((name for name, own in replays.items() if finding in own), "")
            if name or finding.result.verdict.faulty:
                yield _move(finding, results.get(name), report)

    return tuple(each()), report
