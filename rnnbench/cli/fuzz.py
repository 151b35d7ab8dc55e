from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

import typer

from rnnbench.build import Build
from rnnbench.cli import options, terminal
from rnnbench.errors import FOUND_SOMETHING, CannotRun, UsageError
from rnnbench.fuzz import Search
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable, require_writable_file, write_json, write_text
from rnnbench.storage.reports import build_record, report
from rnnbench.text import file_name


@options.with_settings(only=("device", "threads", "timeout", "seed", "index_url"))
def fuzz(
    settings: Settings,
    target: options.Target = None,
    implementation: Annotated[str, typer.Option(help="eager (stock Paddle) or fixed.")] = "eager",
    cases: Annotated[int, typer.Option(min=1, help="How many random models to try.")] = 1000,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=1, help="Stop early after this long.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where repro scripts go.")] = Path(
        "fuzz-repros"
    ),
    json: options.Json = None,
) -> None:
    """Search the layers' options for disagreements with the reference."""
    if implementation not in ("eager", "fixed"):
        raise UsageError(f"--implementation {implementation!r} is unknown: use eager or fixed")
    require_writable_file(json, "--json")
    require_writable(output if output.exists() else output.parent, "--output")
    with (
        terminal.progress(cases) as start,
        Build(target, settings) as build,
        Search(build, implementation) as search,
    ):
        build.describe()
        began = time.monotonic()
        while search.trials < cases and not (budget and time.monotonic() - began > budget):
            start("")
            search.examine_next()

    for finding in search.findings:
        path = output / f"{file_name(finding.id).replace('-', '_')}.py"
        write_text(path, search.script(finding))
        finding.repro = str(path)
        heading = f"{finding.verdict}: {finding.family} with {finding.options}"
        terminal.say_details(heading, finding.detail, f"python {path}")
    if json:
        counts = {
            "trials": search.trials,
            "unsupported": search.unsupported,
            "implementation": implementation,
        }
        write_json(json, report("fuzz", settings, [build_record(build)], search.findings, **counts))
    terminal.say(
        f"{search.trials} models ({search.unsupported} unsupported), {len(search.findings)} "
        "causes of failure",
        "bold",
    )
    raise typer.Exit(
        FOUND_SOMETHING
        if search.findings
        else CannotRun.status * (search.unsupported == search.trials)
    )
