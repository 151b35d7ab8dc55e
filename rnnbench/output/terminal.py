"""A report as tables and notes for the person who ran the command."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from rnnbench.checking.known import INHERITED
from rnnbench.output import audit, summary
from rnnbench.output import rows as as_rows
from rnnbench.output.console import say, say_error, table
from rnnbench.output.rows import Row, Standing
from rnnbench.records.catalogue import Explanation, Kind, ReleaseFaults
from rnnbench.records.comparison import Profile
from rnnbench.records.measurement import Measurement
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
from rnnbench.records.verdict import Judgement, Method, Verdict
from rnnbench.support.text import duration

_STYLES = {
    Standing.GOOD: "green",
    Standing.EXCUSED: "yellow",
    Standing.NOT_RUN: "dim",
    Standing.UNDECIDED: "yellow",
    Standing.FAILED: "bold red",
}
_WORDS = ("ran as", "peak memory", "fault")  # the figures that are set to the left
_DETAIL_LINES = 6
_METHODS = {Method.SHARED: "at once on one core", Method.IN_TURN: "in turn"}


def _verdict(row: Row) -> Text:
    return Text(row.verdict, _STYLES[row.standing])


def _rows_table(title: str, rows: Iterable[Row], notes: bool = False) -> None:
    """Without the rows that did not run, and the columns that are empty."""
    shown = [row for row in rows if row.standing is not Standing.NOT_RUN]
    every = dict.fromkeys(name for row in shown for name in row.figures)
    names = [name for name in every if any(row.figures.get(name) for row in shown)]
    headings = [name if name in _WORDS else f"{name}>" for name in names]

    def cells(row: Row) -> list[str | Text]:
        note = [row.detail] if notes and row.verdict != Judgement.INCORRECT else []
        return [row.id, _verdict(row), *(row.figures.get(name) or "-" for name in names), *note]

    table([title, "verdict", *headings, *(["note"] if notes else [])], map(cells, shown))


def _say_details(heading: str, row: Row) -> None:
    say(heading, _STYLES[row.standing])
    lines = row.detail.splitlines()
    if len(lines) > _DETAIL_LINES:
        more = f"... and {len(lines) - _DETAIL_LINES + 1} more lines (see --json)"
        lines[_DETAIL_LINES - 2 : -1] = [more]
    for line in [*lines, *([f"rerun: {row.rerun}"] if row.rerun else [])]:
        say(f"  {line}")


def _say_not_run(reasons: Iterable[tuple[str, str]]) -> None:
    ids: dict[str, list[str]] = defaultdict(list)
    for case_id, reason in reasons:
        ids[reason.partition("\n")[0]].append(case_id)
    for reason, found in ids.items():
        which = found[0] if len(found) == 1 else f"{len(found)} cases"
        say(f"Not measured: {which}: {reason}", "dim")


def _counts(outcomes: Iterable[Outcome]) -> Counter[Standing]:
    return Counter(as_rows.of_outcome(outcome, strict=False).standing for outcome in outcomes)


def _inherited(outcomes: Iterable[Outcome]) -> Iterator[tuple[str, str]]:
    for outcome in outcomes:
        if (note := outcome.detail.rpartition("\n")[2]).startswith(INHERITED):
            yield outcome.build_name, note


def _say_not_checked(outcomes: Iterable[Outcome]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for outcome in outcomes:
        counts.update({(outcome.build_name, why): n for why, n in outcome.not_checked.items()})
    for (build, why), count in counts.most_common():
        say(f"Not checked on {build}: {count} of the sweep's models, as {why}", "dim")


def _say_faults(outcomes: Sequence[Outcome], strict: bool, brief: bool) -> None:
    """New faults come last, nearest the prompt. If `brief`, known ones get no details."""
    for outcome in sorted(outcomes, key=lambda outcome: outcome.fails(strict=False)):
        row = as_rows.of_outcome(outcome, strict)
        if outcome.fails(strict or not brief):
            _say_details(f"{row.id} on {row.build}: {row.verdict}", row)
        elif outcome.newly_fixed:
            say(f"{row.id} on {row.build}: newly fixed", "bold green")
    for (build, note), count in Counter(_inherited(outcomes)).items():
        say(f"{build}: {count} known faults: {note}", "yellow")


def _say_counts(outcomes: Sequence[Outcome]) -> None:
    counts = _counts(outcomes)
    models = sum(count for outcome in outcomes for count in outcome.not_checked.values())
    say(
        f"{counts[Standing.GOOD]} pass, {counts[Standing.FAILED]} new faults, "
        f"{counts[Standing.EXCUSED]} known faults, {counts[Standing.NOT_RUN]} unsupported"
        + f"; {models} of the sweep's models not checked"
        * bool(models),
        "bold",
    )


def _say_findings(outcomes: Sequence[Outcome], strict: bool, brief: bool = True) -> None:
    _say_not_run(
        (o.id, f"{o.build_name}: {o.detail}")
        for o in outcomes
        if not (o.verdict.supported or o.not_checked)
    )
    _say_faults(outcomes, strict, brief)
    _say_not_checked(outcomes)
    _say_counts(outcomes)


def _say_news(outcomes: Sequence[Outcome], strict: bool) -> None:
    _say_faults(outcomes, strict, brief=True)
    _say_counts(outcomes)
    say("--verbose lists every case, and `rnnbench explain NAME` tells of a fault.", "dim")


def _check(report: CheckReport) -> None:
    cells: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in (as_rows.of_outcome(outcome, report.strict) for outcome in report.results):
        cells[row.id][row.build] = row
    builds = list(dict.fromkeys(outcome.build_name for outcome in report.results))
    table(
        ["case", *builds],
        (
            [case_id, *(_verdict(own[build]) if build in own else "-" for build in builds)]
            for case_id, own in cells.items()
            if any(row.standing is not Standing.NOT_RUN for row in own.values())
        ),
    )
    if report.results:
        _say_findings(report.results, report.strict, brief=len(builds) > 1)


def _run(report: RunReport, verbose: bool) -> None:
    timed = [result for result in report.results if isinstance(result, Measurement)]
    others = [result for result in report.results if not isinstance(result, Measurement)]
    settings, name = report.settings, report.build.name if report.build else ""
    beside = "".join({f", reference {m.reference}" for m in timed if m.reference})
    say(
        f"{name}: size {settings.size}, {settings.device}, threads {settings.threads}{beside}\n",
        "bold",
    )
    if not verbose and (rows := list(summary.rows(report))):
        _rows_table("training", rows)
        return _say_news(report.results, report.strict)
    _rows_table("fault case", (as_rows.of_outcome(o, report.strict) for o in others))
    _rows_table("benchmark", (as_rows.of_outcome(m, report.strict) for m in timed))
    for note in sorted({m.memory.gpu_note for m in timed} - {""}):
        say(f"GPU memory: {note}", "dim")
    _say_findings(report.results, report.strict)


def _rank(report: RankReport) -> None:
    for _, group in itertools.groupby(report.results, lambda result: result.group):
        _rows_table("benchmark", (as_rows.of_outcome(result, report.strict) for result in group))
    _say_findings(report.results, report.strict)


def _history(report: HistoryReport) -> None:
    def figures(own: Sequence[Outcome]) -> list[int]:
        counts, timed = (
            _counts(own),
            sum(isinstance(o, Measurement) and bool(o.seconds) for o in own),
        )
        return [counts[Standing.GOOD], counts[Standing.FAILED], counts[Standing.EXCUSED], timed]

    builds = itertools.groupby(report.results, lambda outcome: report.labels[outcome.target])
    table(
        ["build", "pass>", "new faults>", "known faults>", "timed>"],
        ([label, *map(str, figures(list(own)))] for label, own in builds),
    )
    _say_not_checked(report.results)
    table(
        ["benchmark", "from", "to", "recorded>", "compared>", "verdict"],
        (
            [
                c.comparison.id,
                c.base,
                c.new,
                *(f"{r:.2f}" if r else "-" for r in (c.recorded_ratio, c.comparison.ratio)),
                _verdict(as_rows.of_comparison(c.comparison, strict=False)),
            ]
            for c in report.confirmations
        ),
    )


def _say_operators(case_id: str, profile: Profile, base: str | None, new: str | None) -> None:
    say(f"{case_id}: time per step under the profiler {profile.note}", "bold")
    table(
        ["operator", f"{base}>", f"{new}>"],
        (
            [o.name, *(duration(t) if t else "-" for t in (o.base_seconds, o.new_seconds))]
            for o in profile.operators
        ),
    )


def _compare(report: CompareReport) -> None:
    methods = "".join({f", timed {_METHODS[r.method]}" for r in report.results if r.method})
    names = " to ".join(build.name for build in report.builds)
    say(f"{names}: threshold {100 * (report.threshold or 0):g}%{methods}\n", "bold")
    results = *report.results, *report.under_conditions
    rows = [as_rows.of_comparison(result, report.strict) for result in results]
    _rows_table("benchmark", rows, notes=True)
    for result in report.results:
        if result.profile:
            _say_operators(result.id, result.profile, "base", "new")
    table(
        ["differs", "base", "new"],
        ([name, *(str(v or "-") for v in both)] for name, both in report.differences.items()),
    )
    _say_not_run((result.name, result.detail) for result in results if not result.comparable)
    for fault in report.fault_cases:
        if fault.change:
            say(
                f"{fault.id} {fault.change}", "green" if fault.verdict is Verdict.PASS else "yellow"
            )
    _say_not_checked([*report.fault_cases, *(result.new for result in report.results)])
    if alike := sum(fault.verdict.supported and not fault.change for fault in report.fault_cases):
        say(f"{alike} other cases behave alike on both builds")
    for result, row in zip(results, rows, strict=True):
        if result.verdict is Judgement.INCORRECT:
            _say_details(f"{row.id} is incorrect, where the base is {result.base.verdict}", row)


def _bisect(report: BisectReport) -> None:
    for result in report.results:
        say(f"{result.id}: {as_rows.of_bisection(result).detail}", "bold")
        if result.profile:
            _say_operators(result.id, result.profile, result.last_good, result.first_bad)
        for label, reason in result.skipped.items():
            _say_details(f"{label} was skipped", Row("", "", "", Standing.UNDECIDED, detail=reason))


def _fuzz(report: FuzzReport) -> None:
    for row in as_rows.rows(report):
        if row.standing is Standing.FAILED:
            _say_details(f"{row.id}: {row.verdict}", row)
    causes = len(report.results)
    say(
        f"{report.trials} models ({report.unsupported} unsupported), {causes} causes of failure",
        "bold",
    )


def _list(report: ListReport) -> None:
    for kind in Kind:
        table(
            [kind, ""], ([entry.id, entry.about] for entry in report.results if entry.kind is kind)
        )


def _show_results(report: Report, verbose: bool) -> None:
    match report:
        case CheckReport():
            _check(report)
        case RunReport():
            _run(report, verbose)
        case RankReport():
            _rank(report)
        case HistoryReport():
            _history(report)
        case CompareReport():
            _compare(report)
        case BisectReport():
            _bisect(report)
        case FuzzReport():
            _fuzz(report)
        case AuditReport():
            audit.show(report)
        case _:
            _list(report)


def show(report: Report, verbose: bool = True) -> None:
    _show_results(report, verbose)
    for label, reason in report.unavailable.items():
        say_error(reason if label in reason else f"{label}: {reason}")
    for reason in dict.fromkeys(report.unchecked.values()):
        first, *more = (name for name, own in report.unchecked.items() if own == reason)
        say_error(f"not checked: {first}{f' and {len(more)} more' if more else ''}: {reason}")


def show_release(known: ReleaseFaults) -> None:
    for fault in known.faults:
        style = "bold red" if fault.verdict.silent else "bold"
        say(f"{fault.name} ({', '.join(fault.modes)}): {fault.verdict.meaning.words}", style)
        say(f"  Should hold: {fault.guards}")
        say(f"  Goes wrong: {fault.symptom}")
        say(f"  Avoid it: {fault.advice}\n")
    silent = sum(fault.verdict.silent for fault in known.faults)
    say(
        f"Paddle {known.release} has {silent} silent faults on record, and "
        f"{len(known.faults) - silent} that raise, crash or hang. {known.right} cases are right. "
        "`rnnbench audit SCRIPT` shows whether your model meets any."
    )


def show_explanation(explanation: Explanation) -> None:
    say(explanation.name, "bold")
    for heading, fact in explanation.facts.items():
        say(f"{heading}: {fact}")
    for served, code in explanation.remedies.items():
        say(f"\nThe way around, for {served}:", "bold")
        for line in code.splitlines():
            say(f"    {line}".rstrip())
    say()
    styles = {True: _STYLES[Standing.FAILED], False: _STYLES[Standing.GOOD]}
    table(
        ["case", "verdict", "releases"],
        ([s.id, Text(s.verdict, styles[s.verdict.faulty]), s.releases] for s in explanation.spans),
    )
    if not explanation.spans:
        say("No release has a verdict on record for it.\n")
