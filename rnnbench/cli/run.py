from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.checking import known
from rnnbench.checking.check import check
from rnnbench.checking.outcome import Outcome, exit_status
from rnnbench.cli import options, terminal
from rnnbench.cli.publish import write_site
from rnnbench.errors import UsageError
from rnnbench.history import project
from rnnbench.measuring.measure import Measurement, measure
from rnnbench.settings import Settings
from rnnbench.storage import asv_results
from rnnbench.storage.files import require_writable, require_writable_file, write_json
from rnnbench.storage.places import place_of
from rnnbench.storage.reports import build_record, report
from rnnbench.text import amount, duration, file_name

# Below this, growth per step cannot be told from an allocator settling.
_NOTABLE_GROWTH = 64 * 1024


def _row(m: Measurement) -> list[Any]:
    memory, verdict = m.memory, terminal.verdict_text(m.verdict, m.known)
    if m.seconds is None or m.quartiles is None:
        return [m.id, verdict]
    growth = max(memory.host_growth_per_step or 0, memory.gpu_growth_per_step or 0)
    notes = [m.path, "not settled" * (not m.settled)]
    notes.append(f"grows {amount(growth)} a step" * (growth > _NOTABLE_GROWTH))
    notes.append(
        f"{m.reference_ratio:.3g}× {m.reference}" if m.reference_ratio else m.reference_note
    )
    return [
        m.id,
        verdict,
        "WRONG " * m.faulty + duration(m.seconds),
        f"{(m.quartiles[1] - m.quartiles[0]) / m.seconds:.0%}",
        *(amount(peak) if peak else "-" for peak in (memory.host_peak, memory.gpu_peak)),
        ", ".join(filter(None, notes)),
    ]


def _show(outcomes: Sequence[Outcome], strict: bool) -> None:
    ran = [outcome for outcome in outcomes if outcome.verdict != "unsupported"]
    timed = [outcome for outcome in ran if isinstance(outcome, Measurement)]
    others = [o for o in ran if not isinstance(o, Measurement)]
    terminal.table(
        ["fault case", "verdict"],
        ([o.id, terminal.verdict_text(o.verdict, o.known)] for o in others),
    )
    terminal.table(
        ["benchmark", "verdict", "time>", "spread>", "host peak>", "GPU peak>", "ran as"],
        map(_row, timed),
    )
    for note in sorted({m.memory.gpu_note for m in timed} - {""}):
        terminal.say(f"GPU memory: {note}", "dim")
    terminal.say_findings(outcomes, strict, brief=True)


def _store(document: Mapping[str, Any], results: Path) -> None:
    version = file_name(document["build"].get("version", "peers"))
    name = f"{document['date'][:19].replace(':', '')}-{version}"
    path = (
        results
        / "runs"
        / file_name(document["machine"]["machine"])
        / f"{name}-{uuid.uuid4().hex[:4]}.json"
    )
    write_json(path, document)
    terminal.say(f"Results: {path}")
    try:
        with project.lock(results):
            stored = asv_results.store(document, results / place_of(document).history)
        terminal.say(f"asv results: {stored}")
    except UsageError as error:
        terminal.say(f"No asv results were written, as {error}. Move that file away", "yellow")


@options.with_settings(tiny_with="quick")
def run(
    settings: Settings,
    target: options.Target = None,
    globs: options.Globs = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A first look: the workloads only, tiny and briefly.")
    ] = False,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="TARGET", help="Also time each benchmark in lockstep with this build."
        ),
    ] = None,
    strict: options.Strict = False,
    baseline: options.Baseline = None,
    results: options.Results = Path("results"),
    output: options.Output = None,
    json: options.Json = None,
) -> None:
    """Check, time and record memory; store asv results; write the pages."""
    offered = cases.benchmarks(settings) if quick and not globs else cases.everything(settings)
    chosen = cases.select(offered, globs or [])
    cases.require_room(chosen, settings, workers=2 if reference else 1)
    faults = known.baseline(baseline) if baseline else None
    require_writable_file(json, "--json")
    require_writable(results, "--results")
    require_writable(output or results / "site", "--output")

    outcomes: list[Outcome] = []
    with contextlib.ExitStack() as stack:
        start = stack.enter_context(terminal.progress(len(chosen)))
        build = stack.enter_context(Build(target, settings))
        yardstick = stack.enter_context(Build(reference, settings)) if reference else None
        build.prepare(chosen)
        if yardstick:
            yardstick.describe()
        for case in chosen:
            start(case.id)
            if isinstance(case, cases.Benchmark):
                outcomes.append(measure(build, case, 0.1 if quick else 1.0, yardstick, faults))
            else:
                outcomes.append(check(build, case, faults))

    document = report("run", settings, [build_record(build)], outcomes)
    if json:
        write_json(json, document)
    terminal.say(
        f"{build.label}: size {settings.size}, {settings.device}, threads {settings.threads}\n",
        "bold",
    )
    _show(outcomes, strict)
    _store(document, results)
    write_site(results, output)
    raise typer.Exit(exit_status(outcomes, strict))
