from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking.outcome import FAULTY
from rnnbench.cli import options, terminal
from rnnbench.compare import Rule
from rnnbench.errors import FOUND_SOMETHING, CannotRun, RnnbenchError
from rnnbench.history import changes, project, selection
from rnnbench.history.survey import REFERENCE, Plan, survey
from rnnbench.settings import Settings
from rnnbench.storage import archive, reports
from rnnbench.storage.files import require_writable, require_writable_file, write_json
from rnnbench.storage.logbook import Logbook
from rnnbench.targets import series
from rnnbench.targets.resolve import validate

Results = list[dict[str, Any]]


def _kind(result: dict[str, Any]) -> str:
    if result["verdict"] in FAULTY:
        return "known" if result["known"] else "new"
    return str(result["verdict"])


def _show(measured: dict[str, Results]) -> None:
    rows = []
    for label, results in measured.items():
        counts = Counter(map(_kind, results))
        counts["timed"] = sum(bool(result.get("seconds")) for result in results)
        rows.append([label, *(str(counts[kind]) for kind in ("pass", "new", "known", "timed"))])
    terminal.table(["build", "pass>", "new faults>", "known faults>", "timed>"], rows)


def _confirm(
    every: Sequence[series.Point],
    own: Sequence[series.Point],
    plan: Plan,
    settings: Settings,
    results: Path,
    budget: float,
) -> None:
    points, chosen = {p.place: p for p in every}, {case.id: case for case in plan.chosen}
    reference = plan.reference.label if plan.reference else None
    here = archive.Series(every[0].place.history, reports.machine(), settings.record(), reference)
    pairs = {(a.place, b.place) for a, b in itertools.pairwise(every) if b in own}
    found = [
        change
        for line in archive.read(results).series()
        if line.key == here.key
        for change in changes.speed_changes(line)
        if (change.before.place, change.after.place) in pairs
    ]
    rows: list[list[Any]] = []
    with terminal.progress(None):
        for change in found:
            if isinstance(case := chosen.get(change.id), cases.Benchmark):
                base, new = points[change.before.place], points[change.after.place]
                result = changes.confirm(case, base, new, settings, results, budget)
                ratios = [f"{r:.2f}" if r else "-" for r in (change.ratio, result["ratio"])]
                verdict = terminal.verdict_text(result["verdict"])
                rows.append([case.id, base.label, new.label, *ratios, verdict])
    terminal.table(["benchmark", "from", "to", "recorded>", "compared>", "verdict"], rows)


@options.with_settings(tiny_with="verdicts")
def history(
    settings: Settings,
    span: Annotated[
        str | None,
        typer.Argument(metavar="[RANGE]", help="FIRST..LAST, both included. Default: all."),
    ] = None,
    globs: options.Globs = None,
    wheels: options.Wheels = None,
    repo: options.Repo = None,
    build: options.BuildCommand = None,
    verdicts: Annotated[
        bool, typer.Option("--verdicts", help="Only check, at tiny unless --size is given.")
    ] = False,
    milestones: Annotated[
        bool, typer.Option("--milestones", help="Before 3.0, only the last of each minor line.")
    ] = False,
    new: Annotated[
        bool, typer.Option("--new", help="Skip what any machine has done, not only this one.")
    ] = False,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do the Ith of N shares.")] = "1/1",
    reference: Annotated[
        str, typer.Option(metavar="TARGET", help="Time in lockstep with this build, or `none`.")
    ] = REFERENCE,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Then `compare` neighbours that differ by over 10%.")
    ] = False,
    budget: options.Budget = 2 * Rule.budget,
    strict: options.Strict = False,
    results: options.Results = Path("results"),
    json: options.Json = None,
) -> None:
    """Measure releases, wheels or commits into asv results. Repeat the command to resume."""
    chosen = cases.select(cases.everything(settings), globs or [])
    if not (globs or settings.peers):
        chosen = [case for case in chosen if case.framework == "paddle"]
    share, budget = selection.shard(shard), Rule(budget=budget).budget
    yardstick = None if verdicts or reference == "none" else reference
    validate(yardstick, settings)
    cases.require_room(chosen, settings, workers=1 if verdicts else 2)
    require_writable_file(json, "--json")
    every = series.between(*selection.ends(span), settings, wheels, repo, build)
    every = sorted(every, key=lambda point: point.place.order)
    every = selection.milestones(every) if milestones else every
    require_writable(results, "--results")
    done, ids = (
        archive.read(results).covered(settings.record()) if new else {},
        {c.id for c in chosen},
    )
    points = [point for point in every[share] if not ids <= done.get(point.place, set())]
    if not points:
        terminal.say("There is no build to measure in that range or shard")

    measured: dict[str, Results] = {}
    records, unavailable = [], {}
    with contextlib.ExitStack() as stack:
        start = stack.enter_context(terminal.progress(len(points)))
        plan = Plan(
            chosen,
            not verdicts,
            stack.enter_context(Build(yardstick, settings)) if yardstick else None,
        )
        for point in points:
            start(point.label)
            book = Logbook(results, point.place, settings)
            try:
                survey(point, book, plan)
                stored = book.results()
                measured[point.label] = [stored[case.id] for case in chosen]
                records.append(book.read()["build"])
                project.record(book, results)
            except RnnbenchError as error:
                unavailable[point.label] = str(error)

    outcomes = [result for own in measured.values() for result in own]
    if json:
        document = reports.report("history", settings, records, [], unavailable=unavailable)
        write_json(json, {**document, "results": outcomes})
    _show(measured)
    for path in project.refresh(results, archive.read(results)):
        terminal.say(f"For asv's own commands: --config {path}")
    for label, reason in unavailable.items():
        terminal.say_error(f"{label}: {reason}")
    if confirm and every:
        _confirm(every, every[share], plan, settings, results, budget)
    kinds = set(map(_kind, outcomes))
    if unavailable or kinds == {"unsupported"}:
        raise typer.Exit(CannotRun.status)
    raise typer.Exit(FOUND_SOMETHING * ("new" in kinds or (strict and "known" in kinds)))
