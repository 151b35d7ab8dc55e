"""The commands over a row of builds, and over stored results."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rnnbench.cli import options
from rnnbench.cli.delivery import Delivery
from rnnbench.measuring.compare import Rule
from rnnbench.operations import bisect as bisecting
from rnnbench.operations import history as recording
from rnnbench.operations import merge as merging
from rnnbench.operations import publish as publishing
from rnnbench.operations.survey import REFERENCE
from rnnbench.output.console import say
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.targets.series import Source


@options.with_shared()
def bisect(
    settings: Settings,
    deliver: Delivery,
    good: Annotated[str, Argument(help="A release, wheel or commit from before the change.")],
    bad: Annotated[str, Argument(help="One from after it, be that change a fault or a fix.")],
    globs: options.Globs = None,
    wheels: options.Wheels = None,
    repo: options.Repo = None,
    build: options.BuildCommand = None,
    threshold: options.Threshold = f"{Rule.threshold:.0%}",
    budget: options.Budget = Rule.budget,
) -> Status:
    """Find the first build at which one case's verdict, or else its time, changed.

    It resumes when it is repeated, with or without --resume.
    """
    source, rule = Source(wheels, repo, build), Rule(options.share(threshold), budget)
    return replace(deliver, resume=True)(
        lambda journal: bisecting.bisect(settings, journal, good, bad, globs or (), source, rule)
    )


@options.with_shared(tiny_with="verdicts")
def history(
    settings: Settings,
    deliver: Delivery,
    ends: Annotated[
        str | None, Argument(metavar="[RANGE]", help="FIRST..LAST, both included. Default: all.")
    ] = None,
    globs: options.Globs = None,
    wheels: options.Wheels = None,
    repo: options.Repo = None,
    build: options.BuildCommand = None,
    verdicts: Annotated[
        bool, Option("--verdicts", help="Only check, at tiny unless --size is given.")
    ] = False,
    milestones: Annotated[
        bool, Option("--milestones", help="Before 3.0, only the last of each minor line.")
    ] = False,
    new: Annotated[
        bool, Option("--new", help="Skip what any machine has done, not only this one.")
    ] = False,
    shard: Annotated[str, Option(metavar="I/N", help="Do the Ith of N shares.")] = "1/1",
    reference: Annotated[
        str, Option(metavar="TARGET", help="Time beside this build, or `none`.")
    ] = REFERENCE,
    confirm: Annotated[
        bool, Option("--confirm", help="Then `compare` neighbours that differ by over 5%.")
    ] = False,
    budget: options.Budget = Rule.budget,
    strict: options.Strict = False,
    results: options.Results = Path("results"),
) -> Status:
    """Measure releases, wheels or commits into asv results.

    It resumes when it is repeated, with or without --resume.
    """
    span = recording.Span(ends, Source(wheels, repo, build), milestones, shard, new)
    return deliver(
        lambda _: recording.history(
            settings, results, span, globs or (), not verdicts, reference, confirm, budget, strict
        )
    )


def merge(
    folders: Annotated[list[Path], Argument(help="Results of other shards or machines.")],
    results: options.Results = Path("results"),
) -> Status:
    """Add other folders of results to ours."""
    merged = merging.merge(folders, results)
    for folder, count in merged.changed.items():
        say(f"{folder}: {count} reports added or extended")
    for problem in merged.problems:
        say(f"Left out: {problem}", "yellow")
    return merged.status


def publish(results: options.Results = Path("results"), output: options.Output = None) -> Status:
    """Write the pages from stored results. Needs no Paddle."""
    from rnnbench.output.pages import site  # Matplotlib takes a second to import

    publication = publishing.publish(results, output)
    front = site.write(publication)
    for problem in dict.fromkeys(publication.archive.problems):
        say(f"Left out: {problem}", "yellow")
    say(f"Pages: {front.absolute().as_uri()}", "bold")
    return Status.WELL
