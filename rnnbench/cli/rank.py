from __future__ import annotations

from dataclasses import replace
from typing import Any

import typer

from rnnbench import cases
from rnnbench import rank as ranking
from rnnbench.build import Build
from rnnbench.checking.outcome import exit_status
from rnnbench.cli import options, terminal
from rnnbench.compare import Rule
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable_file, write_json
from rnnbench.storage.reports import build_record, report
from rnnbench.text import duration

_HEADINGS = [
    "benchmark",
    "verdict",
    "time>",
    "/ eager (95%)",
    "per second>",
    "GFLOP/s>",
    "/ floor>",
    "ran as",
]


def _row(r: ranking.Ranking) -> list[Any]:
    bounds = " ({:.3g} to {:.3g})".format(*r.interval) if r.interval and r.ratio != 1 else ""
    return [
        r.id,
        terminal.verdict_text(r.verdict, r.known),
        "WRONG " * r.faulty + duration(r.seconds) if r.seconds else "-",
        f"{r.ratio:.3g}{bounds}" if r.ratio else "-",
        f"{r.items_per_second:,.0f} {r.unit}" if r.items_per_second else "-",
        f"{r.gflops:.1f}" if r.gflops else "-",
        f"{r.floor_ratio:.2f}" if r.floor_ratio else "-",
        r.path or "",
    ]


@options.with_settings()
def rank(
    settings: Settings,
    target: options.Target = None,
    globs: options.Globs = None,
    budget: options.Budget = 40.0,
    strict: options.Strict = False,
    json: options.Json = None,
) -> None:
    """Time the implementations of each workload in lockstep."""
    budget = Rule(budget=budget).budget
    groups: dict[str, list[cases.Benchmark]] = {}
    for case in cases.select(cases.benchmarks(settings), globs or []):
        groups.setdefault(case.group, []).append(case)
    for group in groups.values():
        eager = replace(group[0], implementation="eager")  # the unit of every ratio
        if "eager" in eager.workload.implementations and eager not in group:
            group.append(eager)
    cases.require_room([group[0] for group in groups.values()], settings, workers=2)
    require_writable_file(json, "--json")

    ranked = []
    with terminal.progress(len(groups)) as start, Build(target, settings) as build:
        build.describe()
        for name, group in groups.items():
            start(name)
            ranked.append(ranking.rank(build, group, budget))

    results = [result for group in ranked for result in group]
    if json:
        write_json(json, report("rank", settings, [build_record(build)], results))
    for rows in ranked:
        terminal.table(_HEADINGS, (_row(r) for r in rows if r.verdict != "unsupported"))
    terminal.say_findings(results, strict, brief=True)
    raise typer.Exit(exit_status(results, strict))
