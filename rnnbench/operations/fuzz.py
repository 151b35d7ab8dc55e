"""`fuzz`: random small models against the reference, with a script for each cause of failure."""

from __future__ import annotations

import time
from pathlib import Path

from msgspec.structs import replace

from rnnbench.catalogue.sweeps import Sweep
from rnnbench.checking.fuzz import Search
from rnnbench.records.outcome import Outcome
from rnnbench.records.report import FuzzReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.support.errors import UsageError
from rnnbench.support.files import require_writable, write_text
from rnnbench.support.progress import announced
from rnnbench.support.text import file_name
from rnnbench.targets.build import Build


def fuzz(
    settings: Settings,
    journal: Journal,
    output: Path,
    target: str | None = None,
    implementation: str = "eager",
    trials: int = 1000,
    budget: float | None = None,
) -> FuzzReport:
    if implementation not in ("eager", "fixed"):
        raise UsageError(f"--implementation {implementation!r} is unknown: use eager or fixed")
    require_writable(output if output.exists() else output.parent, "--output")
    journal.open(settings, "fuzz", target, implementation, trials)

    with Build(target, settings) as build:
        like = Sweep("layers", implementation, catalogued=False)  # it runs the same code
        identity, began = build.key(like), time.monotonic()
        # The search is seeded, so given the same outcomes it retraces its steps.
        with Search(
            build,
            implementation == "fixed",
            lambda key, run: journal.recall((identity, key), Outcome, run),
        ) as search:
            for _ in announced(range(trials), lambda _: ""):
                if budget and time.monotonic() - began > budget:
                    break
                search.examine_next()

    findings = []
    for finding in search.findings:
        path = output / f"{file_name(finding.id).replace('-', '_')}.py"
        write_text(path, search.script(finding))
        findings.append(replace(finding, repro=str(path)))
    nothing_found = Status.UNMEASURED if search.unsupported == search.trials else Status.WELL
    return FuzzReport(
        **heading(settings, [build.record]),
        results=tuple(findings),
        trials=search.trials,
        unsupported=search.unsupported,
        implementation=implementation,
        status=Status.FOUND if findings else nothing_found,
    )
