"""The command that runs a user's own script."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from click import IntRange, argument, option

from rnnbench.auditing.script import Script
from rnnbench.cli import options, outputs
from rnnbench.cli.delivery import FORMATS, Delivery
from rnnbench.operations import audit as auditing
from rnnbench.operations.baseline import AuditBaseline
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status

# Whatever follows the script's name is the script's.
PARSING = {"allow_interspersed_args": False}


@argument("script", help="A Python file or a notebook. Our options go before it.")
@argument("arguments", nargs=-1, help="The script's own.")
@option("-m", "module", is_flag=True, help="SCRIPT is a module, as for python -m.")
@option("--target", metavar="BUILD", help=f"{options.TARGET_HELP} Default: the Paddle here.")
@option(
    "--steps",
    type=IntRange(1),
    metavar="N",
    help="Stop after N optimiser steps. Files that were there before are put back.",
)
@option("--against", metavar="BUILD", help="Say what moving to this build would change.")
@option(
    "--capture",
    type=outputs.CAPTURE,
    metavar="FILE",
    help="Save the calls' shapes and options as a plug-in.",
)
@options.switch("--with-data", "With --capture: also save layers' inputs and weights.")
@options.baseline
@options.accept
@options.delivery(*FORMATS)
@options.settings("timeout", "index_url", "flag", "onto", "since")
def audit(
    settings: Settings,
    deliver: Delivery,
    script: str,
    arguments: Sequence[str],
    module: bool,
    target: str | None,
    steps: int | None,
    against: str | None,
    capture: Path | None,
    with_data: bool,
    baseline: Path | None,
    accept: bool,
) -> Status:
    """Run your own script, unchanged, and check what Paddle computes for it."""
    own = Script(script, arguments, module, steps, with_data)
    return deliver(
        lambda journal: auditing.audit(settings, journal, own, target, against, capture),
        AuditBaseline.read(baseline, accept),
    )
