from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnbench import cases, differences
from rnnbench import compare as comparing
from rnnbench.build import Build
from rnnbench.cli import options, terminal
from rnnbench.compare import Comparison, Rule
from rnnbench.exports import junit as junit_export
from rnnbench.exports import markdown as markdown_export
from rnnbench.measuring.statistics import FALSE_ALARM_RATE
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable_file, write_json
from rnnbench.storage.reports import build_record, report
from rnnbench.targets.resolve import validate
from rnnbench.text import duration


def _time(seconds: float | None) -> str:
    return duration(seconds) if seconds else "-"


def _show(results: Sequence[Comparison], differing: dict[str, list[Any]]) -> None:
    terminal.table(
        ["benchmark", "verdict", "base>", "new>", "new / base", "peak memory", "note"],
        (
            [
                r.id,
                terminal.verdict_text(r.verdict),
                _time(r.base_seconds),
                _time(r.new_seconds),
                r.change,
                r.memory_change,
                "" if r.verdict == "incorrect" else r.detail,
            ]
            for r in results
            if r.comparable
        ),
    )
    for r in results:
        if r.profile:
            terminal.say(f"{r.id}: time per step under the profiler {r.profile['note']}", "bold")
            rows = (
                [o["name"], _time(o["base_seconds"]), _time(o["new_seconds"])]
                for o in r.profile["operators"]
            )
            terminal.table(["operator", "base>", "new>"], rows)
    terminal.table(
        ["differs", "base", "new"],
        ([k, *(str(v or "-") for v in both)] for k, both in differing.items()),
    )
    terminal.say_not_run((r.id, r.detail) for r in results if not r.comparable)
    for r in results:
        if r.verdict == "incorrect":
            terminal.say_details(
                f"{r.id} is incorrect, where the base is {r.base.verdict}", r.detail, r.new.rerun
            )


@options.with_settings()
def compare(
    settings: Settings,
    base: Annotated[str, typer.Argument(help=options.TARGET_HELP)],
    new: Annotated[str, typer.Argument(help="The build to judge.")],
    globs: options.Globs = None,
    threshold: options.Threshold = f"{Rule.threshold:.0%}",
    budget: options.Budget = Rule.budget,
    profile: Annotated[
        bool, typer.Option("--profile", help="List the operators, packages and flags that differ.")
    ] = False,
    base_kernels: Annotated[
        Path | None, typer.Option(metavar="DIR", hidden=True, exists=True, file_okay=False)
    ] = None,
    strict: options.Strict = False,
    json: options.Json = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
    ] = None,
    junit: options.Junit = None,
) -> None:
    """Check two builds, then time them in lockstep."""
    chosen = cases.select(
        [c for c in cases.everything(settings) if c.framework == "paddle"], globs or []
    )
    timed = sum(isinstance(case, cases.Benchmark) for case in chosen)
    rule = Rule(options.share(threshold), budget, FALSE_ALARM_RATE / max(timed, 1))
    cases.require_room(chosen, settings, workers=2)
    for path, option in ((json, "--json"), (markdown, "--markdown"), (junit, "--junit")):
        require_writable_file(path, option)
    for spec in (base, new):
        validate(spec, settings)

    results, excused = [], []
    kernels = base_kernels and base_kernels.absolute() / "__init__.py"
    with (
        terminal.progress(len(chosen)) as start,
        Build(base, settings, kernels) as first,
        Build(new, settings) as second,
    ):
        for build in (first, second):
            build.describe()
        for case in chosen:
            start(case.id)
            if isinstance(case, cases.Benchmark):
                result = comparing.compare(first, second, case, rule)
                if profile and result.ratio:
                    result.profile = differences.operators(first, second, case)
                results.append(result)
            elif (result := comparing.compare_verdicts(first, second, case)).fails(strict):
                result.verdict, result.comparable = "incorrect", True
                results.append(result)
            elif {result.base.verdict, result.new.verdict} != {"unsupported"}:
                excused.append((result.new, comparing.verdict_change(result.base, result.new)))
        differing = differences.environment(first, second) if profile else {}

    if json:
        more = {
            "threshold": rule.threshold,
            "differences": differing,
            "fault_cases": [{**vars(outcome), "change": change} for outcome, change in excused],
        }
        write_json(
            json,
            report(
                "compare", settings, [build_record(first), build_record(second)], results, **more
            ),
        )
    if markdown:
        markdown_export.write_comparisons(markdown, [first.label, second.label], results)
    if junit:
        junit_export.write_comparisons(junit, results, strict)
    _show(results, differing)
    for outcome, change in excused:
        if change:
            terminal.say(
                f"{outcome.id} {change}", "green" if outcome.verdict == "pass" else "yellow"
            )
    ran = [change for outcome, change in excused if outcome.verdict != "unsupported"]
    if "" in ran:
        terminal.say(f"{ran.count('')} fault cases behave alike on both builds")
    raise typer.Exit(0 if ran and not results else comparing.exit_status(results, strict))
