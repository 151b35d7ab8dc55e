from __future__ import annotations

from typing import Annotated

import typer

from rnnbench import cases
from rnnbench.bisection.bisect import Bisection, Bisector
from rnnbench.cli import options, terminal
from rnnbench.compare import Rule
from rnnbench.errors import UsageError
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable_file, write_json
from rnnbench.storage.reports import report
from rnnbench.targets import series


def _show(result: Bisection) -> None:
    terminal.say(f"{result.id}: {result.detail}", "bold")
    if result.exact:
        terminal.say(
            f"It changed at {result.first_bad}, and had not at {result.last_good}.", "bold"
        )
    elif result.suspects:
        terminal.say(
            f"It changed after {result.last_good}, in one of: {', '.join(result.suspects)}.", "bold"
        )
        if not result.skipped:
            terminal.say("No narrower range held when measured again: the change may be gradual.")
    for label, reason in result.skipped.items():
        terminal.say_details(f"{label} was skipped", reason, style="yellow")


@options.with_settings()
def bisect(
    settings: Settings,
    good: Annotated[str, typer.Argument(help="A release, wheel or commit from before the change.")],
    bad: Annotated[str, typer.Argument(help="One from after it, be that change a fault or a fix.")],
    globs: options.Globs = None,
    wheels: options.Wheels = None,
    repo: options.Repo = None,
    build: options.BuildCommand = None,
    threshold: options.Threshold = f"{Rule.threshold:.0%}",
    budget: options.Budget = Rule.budget,
    json: options.Json = None,
) -> None:
    """Find the first build at which one case's verdict, or else its time, changed."""
    chosen = cases.select(
        [c for c in cases.everything(settings) if c.framework == "paddle"], globs or []
    )
    if len(chosen) != 1:
        raise UsageError(f"bisect follows one id, and {len(chosen)} match: try -k {chosen[0].id}")
    rule = Rule(options.share(threshold), budget)
    cases.require_room(chosen, settings, workers=2)
    require_writable_file(json, "--json")

    with terminal.progress(None):
        points = series.between(good, bad, settings, wheels, repo, build)
        if len(points) < 2:
            raise UsageError("GOOD and BAD are the same build: name two different ones")
        bisector = Bisector(points, chosen[0], settings, rule)
        result = bisector.run()

    if json:
        write_json(
            json,
            report("bisect", settings, [b for _, b in sorted(bisector.builds.items())], [result]),
        )
    _show(result)
    raise typer.Exit(result.status)
