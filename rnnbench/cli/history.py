"""The commands over a row of builds, and over stored results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from click import argument, option

from rnnbench.cli import options
from rnnbench.cli.delivery import Delivery
from rnnbench.measuring.compare import Rule
from rnnbench.measuring.measure import REFERENCE
from rnnbench.operations import bisect as bisecting
from rnnbench.operations import history as recording
from rnnbench.operations import merge as merging
from rnnbench.operations import publish as publishing
from rnnbench.output.console import say
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.targets.series import Source


@argument("good", help="A release, wheel or commit from before the change.")
@argument("bad", help="One from after it, be that change a fault or a fix.")
@options.globs
@options.wheels
@options.repo
@options.build
@option(
    "--threshold",
    default=f"{Rule.threshold:.0%}",
    metavar="SHARE",
    help="The smallest change that matters: 3% or 0.03.",
)
@options.budget(Rule.budget)
@options.delivery()
@options.settings()
def bisect(
    settings: Settings,
    deliver: Delivery,
    good: str,
    bad: str,
    globs: Sequence[str],
    wheels: Path | None,
    repo: Path | None,
    build: str | None,
    threshold: str,
    budget: float,
) -> Status:
    """Find the first build at which one case's verdict, or else its time, changed.

    It resumes when it is repeated, with or without --resume.
    """
    source, rule = Source(wheels, repo, build), Rule(options.share(threshold), budget)
    return replace(deliver, resume=True)(
        lambda journal: bisecting.bisect(settings, journal, good, bad, globs, source, rule)
    )


@argument(
    "ends", required=False, metavar="[RANGE]", help="FIRST..LAST, both included. Default: all."
)
@options.globs
@options.wheels
@options.repo
@options.build
@options.switch("--verdicts", "Only check, at tiny unless --size is given.")
@options.switch("--milestones", "Before 3.0, only the last of each minor line.")
@options.switch("--new", "Skip what any machine has done, not only this one.")
@option("--shard", default="1/1", metavar="I/N", help="Do the Ith of N shares.")
@option(
    "--reference", default=REFERENCE, metavar="TARGET", help="Time beside this build, or `none`."
)
@options.switch("--confirm", "Then `compare` neighbours that differ by over 5%.")
@options.budget(Rule.budget)
@options.strict
@options.results
@options.delivery()
@options.settings(tiny_with="verdicts")
def history(
    settings: Settings,
    deliver: Delivery,
    ends: str | None,
    globs: Sequence[str],
    wheels: Path | None,
    repo: Path | None,
    build: str | None,
    verdicts: bool,
    milestones: bool,
    new: bool,
    shard: str,
    reference: str,
    confirm: bool,
    budget: float,
    strict: bool,
    results: Path,
) -> Status:
    """Measure releases, wheels or commits into asv results.

    It resumes when it is repeated, with or without --resume.
    """
    span = recording.Span(ends, Source(wheels, repo, build), milestones, shard, new)
    return deliver(
        lambda _: recording.history(
            settings, results, span, globs, not verdicts, reference, confirm, budget, strict
        )
    )


@argument(
    "folders",
    type=options.PATH,
    nargs=-1,
    required=True,
    help="Results of other shards or machines.",
)
@options.results
def merge(folders: Sequence[Path], results: Path) -> Status:
    """Add other folders of results to ours."""
    merged = merging.merge(folders, results)
    for folder, count in merged.changed.items():
        say(f"{folder}: {count} reports added or extended")
    for problem in merged.problems:
        say(f"Left out: {problem}", "yellow")
    return merged.status


@options.results
@options.site
def publish(results: Path, output: Path | None) -> Status:
    """Write the pages from stored results. Needs no Paddle."""
    from rnnbench.output.pages import site  # Matplotlib takes a second to import

    publication = publishing.publish(results, output)
    front = site.write(publication)
    for problem in dict.fromkeys(publication.archive.problems):
        say(f"Left out: {problem}", "yellow")
    say(f"Pages: {front.absolute().as_uri()}", "bold")
    return Status.WELL
