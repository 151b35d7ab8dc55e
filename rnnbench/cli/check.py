from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking import known
from rnnbench.checking.check import check as check_case
from rnnbench.checking.outcome import Outcome, exit_status
from rnnbench.cli import options, terminal
from rnnbench.errors import CannotRun
from rnnbench.exports import junit as junit_export
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable_file, write_json
from rnnbench.storage.reports import build_record, report
from rnnbench.targets.resolve import validate


def _check_build(
    build: Build,
    chosen: Sequence[cases.Case],
    faults: known.KnownFaults | None,
    start: Callable[[str], None],
) -> list[Outcome]:
    build.prepare(chosen)
    outcomes = []
    for case in chosen:
        start(f"{build.label} {case.id}")
        outcomes.append(check_case(build, case, faults))
    return outcomes


def _show_matrix(columns: Sequence[Sequence[Outcome]]) -> None:
    rows = [
        [row[0].id, *(terminal.verdict_text(o.verdict, o.known) for o in row)]
        for row in zip(*columns, strict=True)
        if any(o.verdict != "unsupported" for o in row)
    ]
    terminal.table(["case", *(column[0].target for column in columns)], rows)


@options.with_settings(size="tiny")
def check(
    settings: Settings,
    targets: Annotated[list[str] | None, typer.Argument(help=options.TARGET_HELP)] = None,
    globs: options.Globs = None,
    strict: options.Strict = False,
    baseline: options.Baseline = None,
    json: options.Json = None,
    junit: options.Junit = None,
) -> None:
    """Give verdicts on the workloads and the fault catalogue, for one build or several."""
    chosen = cases.select(cases.everything(settings), globs or [])
    if not (globs or settings.peers):
        chosen = [case for case in chosen if case.framework == "paddle"]
    cases.require_room(chosen, settings)
    require_writable_file(json, "--json")
    require_writable_file(junit, "--junit")
    faults = known.baseline(baseline) if baseline else None
    specs: list[str | None] = list(dict.fromkeys(targets or [])) or [None]
    for spec in specs:
        validate(spec, settings)

    columns: list[list[Outcome]] = []
    records: list[dict[str, Any]] = []
    unavailable: dict[str, str] = {}
    with terminal.progress(len(specs) * len(chosen)) as start:
        for spec in specs:
            with Build(spec, settings) as build:
                try:
                    columns.append(_check_build(build, chosen, faults, start))
                    records.append(build_record(build))
                except CannotRun as error:
                    unavailable[build.label] = str(error)

    outcomes = [outcome for column in columns for outcome in column]
    if json:
        write_json(json, report("check", settings, records, outcomes, unavailable=unavailable))
    if junit:
        junit_export.write_outcomes(junit, outcomes, strict, unavailable)
    if columns:
        _show_matrix(columns)
        terminal.say_findings(outcomes, strict, brief=len(columns) > 1)
    for reason in unavailable.values():
        terminal.say_error(reason)
    raise typer.Exit(exit_status(outcomes, strict) or CannotRun.status * bool(unavailable))
