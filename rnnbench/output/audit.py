"""An audit on the terminal: what is right, what could not be checked, and last what is wrong."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from rnnbench.output.console import say, table
from rnnbench.output.rows import Standing, of_move
from rnnbench.records.audit import Audited
from rnnbench.records.report import AuditReport
from rnnbench.records.verdict import Verdict

_DETAIL_LINES = 3


def _say_finding(result: Audited, said: dict[object, str]) -> None:
    """`said` has the place at which each remedy was printed."""
    heading = (
        f"{result.place}: {result.subject} {_WORDS.get(result.kind) or _WORDS[result.verdict]}"
    )
    say(
        heading + " (accepted)" * bool(result.accepted), "yellow" if result.accepted else "bold red"
    )
    lines = result.detail.splitlines()
    more = len(lines) - _DETAIL_LINES
    first = said.setdefault((result.remedy, result.remedy_code), heading) is heading
    code = (result.remedy_code or "").splitlines() if first else []
    for line in (
        *lines[:_DETAIL_LINES],
        f"... and {more} more lines (see --json)" if more > 0 else "",
        f"how much: {result.impact}" if result.impact else "",
        f"made at: {result.made_at}" if result.made_at else "",
        f"called from: {', '.join(result.called_from[:4])}" if result.called_from else "",
        f"ranks: {', '.join(map(str, result.ranks))}" if result.ranks else "",
        f"fault: {result.fault}, on {result.releases}" if result.fault else "",
        f"remedy: {result.remedy if first else 'as above'}",
        *(f"    {line}" for line in code),
    ):
        if line.strip():
            say(f"  {line}")
    say()


def _rows_of_right(right: Sequence[Audited]) -> Iterator[list[str]]:
    """A file's operators share a row."""
    for file, own in groupby(right, lambda result: result.file):
        operators: list[Audited] = []
        for result in own:
            if result.kind == "operator":
                operators.append(result)
            else:
                yield [result.place, result.subject, result.detail]
        for detail in sorted({result.detail for result in operators}):
            names = {n for r in operators if r.detail == detail for n in r.subject.split(", ")}
            yield [
                file,
                ", ".join(sorted(names)) if len(names) < 4 else f"{len(names)} operators",
                detail,
            ]


_WORDS: dict[object, str] = {
    **{v: f"is {v.meaning.words}" if v.silent else v.meaning.words for v in Verdict},
    "nan": "spoils the training",
    "parameters": "leaves weights untrained",
}


def _say_moves(report: AuditReport) -> None:
    rows = (of_move("", move) for move in report.moves)
    table(
        [f"on {report.against}", "change", "time, new / now>", "note"],
        (
            [
                row.id,
                Text(row.verdict, "green" if row.standing is Standing.GOOD else "yellow"),
                row.figures["new / now"] or "-",
                row.detail.partition("\n")[0],
            ]
            for row in rows
        ),
    )
    if not report.moves:
        say(f"No call can be replayed. Audit the script with --target {report.against}")


def _ending(report: AuditReport) -> str:
    if report.stopped_after:
        restored = f" Put back as they were: {', '.join(report.restored)}" * bool(report.restored)
        return f"The script was stopped after {report.stopped_after} steps.{restored}"
    if report.script_status > 0:
        return f"The script itself failed, with status {report.script_status}."
    if report.script_status < 0:
        return f"The script did not reach its end: {signal.strsignal(-report.script_status)}."
    return ""


def show(report: AuditReport) -> None:
    say(
        f"\nAudit of {report.script} on Paddle {report.build.version if report.build else ''}\n",
        "bold",
    )
    right = [result for result in report.results if result.verdict is Verdict.PASS]
    unchecked = [result for result in report.results if not result.verdict.supported]
    wrong = [result for result in report.results if result.verdict.faulty]
    table(["right", "what", "checked"], _rows_of_right(right))
    table(
        ["not checked", "what", "why"],
        ([r.place, r.subject, r.detail + " (accepted)" * bool(r.accepted)] for r in unchecked),
    )
    said: dict[object, str] = {}
    for result in wrong:
        _say_finding(result, said)
    if report.against:
        _say_moves(report)
    if ending := _ending(report):
        say(ending, "yellow")
    if not (right or wrong):
        say("Nothing was checked: the script made no call of Paddle's operators.")
    accepted = sum(bool(result.accepted) for result in report.results)
    counts = f"{len(wrong)} wrong, {len(right)} right, {len(unchecked)} not checked"
    say(counts + f", {accepted} accepted" * bool(accepted), "bold")
