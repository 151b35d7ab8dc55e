"""The commands on the catalogue: list, explain and repro."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from click import argument, option

from rnnbench.cli import options, outputs
from rnnbench.cli.delivery import Delivery
from rnnbench.operations import catalogue
from rnnbench.output import console, terminal
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.support.files import require_writable_file, write_text


@argument("kind", required=False, help="benchmarks, cases or releases.")
@options.globs
@options.delivery("json")
@options.settings("size", "plugin", "index_url")
def list_all(
    settings: Settings, deliver: Delivery, kind: str | None, globs: Sequence[str]
) -> Status:
    """List the benchmarks, fault cases and releases."""
    return deliver(lambda _: catalogue.list_all(settings, kind, globs))


@argument("name", metavar="ID", help="An id, a fault's name or a release.")
@options.settings("plugin")
def explain(settings: Settings, name: str) -> Status:
    """Say what goes wrong in a case or on a release, and how to avoid it."""
    if faults := catalogue.explain_release(settings, name):
        terminal.show_release(faults)
        return Status.WELL
    for explanation in catalogue.explain(settings, name):
        terminal.show_explanation(explanation)
    return Status.WELL


@argument("name", metavar="ID", help="An id, or just a fault's name.")
@option("--output", "-o", type=outputs.REPRO, metavar="FILE", help="Default: print it.")
@options.switch("--remedy", "Of a fault: with the remedy applied, so that it passes.")
@options.switch("--control", "Of a fault: its control, which passes.")
@option("--target", metavar="BUILD", help="Of a sweep: find the failure on this build.")
@option("--options", "spec", metavar="JSON", help="Of a sweep: this model, as `check` printed it.")
@options.settings(
    "size", "dim", "seed", "flag", "plugin", "index_url", "onto", "since", size="tiny"
)
def repro(
    settings: Settings,
    name: str,
    output: Path | None,
    remedy: bool,
    control: bool,
    target: str | None,
    spec: str | None,
) -> Status:
    """Write a unittest script that shows a failure, for a bug report or for Paddle's tests."""
    require_writable_file(output, "--output")
    with console.progress():
        script = catalogue.repro_script(settings, name, remedy, control, target, spec)
    if output:
        write_text(output, script)
        console.say(f"Wrote {output}")
    else:
        console.write(script)
    return Status.WELL
