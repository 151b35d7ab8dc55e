"""The commands that run cases on named builds."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rnnbench.cli import options
from rnnbench.cli.delivery import FORMATS, Delivery
from rnnbench.cli.history import publish
from rnnbench.measuring.compare import Rule
from rnnbench.operations import check as checking
from rnnbench.operations import compare as comparing
from rnnbench.operations import fuzz as fuzzing
from rnnbench.operations import rank as ranking
from rnnbench.operations import run as running
from rnnbench.operations.compare import ComparedBuild
from rnnbench.operations.publish import site_folder
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.support.files import require_writable
from rnnbench.targets.options import parse_flags


@options.with_shared(tiny_with="quick")
def run(
    settings: Settings,
    deliver: Delivery,
    target: options.Target = None,
    globs: options.Globs = None,
    quick: Annotated[
        bool, Option("--quick", help="A first look: the workloads only, tiny and briefly.")
    ] = False,
    reference: Annotated[
        str | None, Option(metavar="TARGET", help="Also time each benchmark beside this build.")
    ] = None,
    strict: options.Strict = False,
    baseline: options.Baseline = None,
    results: options.Results = Path("results"),
    output: options.Output = None,
) -> Status:
    """Check, time and record memory; store asv results; write the pages."""
    require_writable(results, "--results")
    site = site_folder(results, output)
    return deliver(
        lambda journal: running.run(
            settings, journal, results, target, globs or (), quick, reference, strict, baseline
        ),
        baseline,
        afterwards=lambda report: report.results and publish(results, site),
    )


@options.with_shared(size="tiny")
def check(
    settings: Settings,
    deliver: Delivery,
    targets: Annotated[list[str] | None, Argument(help=options.TARGET_HELP)] = None,
    globs: options.Globs = None,
    strict: options.Strict = False,
    baseline: options.Baseline = None,
) -> Status:
    """Give verdicts on the workloads and the fault catalogue, for one build or several."""
    return deliver(
        lambda journal: checking.check(
            settings, journal, targets or (), globs or (), strict, baseline
        ),
        baseline,
    )


@options.with_shared()
def compare(
    settings: Settings,
    deliver: Delivery,
    base: Annotated[str, Argument(help=options.TARGET_HELP)],
    new: Annotated[str, Argument(help="The build to judge.")],
    globs: options.Globs = None,
    threshold: Annotated[
        str | None,
        Option(metavar="SHARE", help="The smallest change that matters.", show_default="3%"),
    ] = None,
    memory_threshold: Annotated[
        str, Option(metavar="SHARE", help="The smallest rise of peak memory that fails.")
    ] = f"{Rule.memory_threshold:.0%}",
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", help="For each benchmark, on average. Those in doubt get more."),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="A first answer: eager mode only, at a threshold of 10%.")
    ] = False,
    profile: Annotated[
        bool, Option("--profile", help="List the operators, packages and flags that differ.")
    ] = False,
    base_flag: Annotated[list[str] | None, options.flags("the base alone")] = None,
    new_flag: Annotated[list[str] | None, options.flags("the new build alone")] = None,
    base_kernels: Annotated[
        Path | None, Option(metavar="DIR", hidden=True, exists=True, file_okay=False)
    ] = None,
    strict: options.Strict = False,
) -> Status:
    """Check two builds, then time them together."""
    first = ComparedBuild(base, parse_flags(base_flag or (), "--base-flag"), base_kernels)
    second = ComparedBuild(new, parse_flags(new_flag or (), "--new-flag"))
    share = comparing.QUICK_THRESHOLD if quick else Rule.threshold
    share = share if threshold is None else options.share(threshold)
    rise = options.share(memory_threshold, "--memory-threshold")
    chosen = globs or (comparing.QUICK_GLOBS if quick else ())
    budget = comparing.QUICK_BUDGET if quick and budget is None else budget
    return deliver(
        lambda journal: comparing.compare(
            settings, journal, first, second, chosen, share, budget, profile, strict, rise
        )
    )


@options.with_shared()
def rank(
    settings: Settings,
    deliver: Delivery,
    target: options.Target = None,
    globs: options.Globs = None,
    budget: options.Budget = ranking.BUDGET,
    strict: options.Strict = False,
) -> Status:
    """Time the implementations of each workload beside each other."""
    return deliver(
        lambda journal: ranking.rank(settings, journal, target, globs or (), budget, strict)
    )


@options.with_shared(
    only=("device", "threads", "timeout", "seed", "index_url", "flag", "resume", *FORMATS)
)
def fuzz(
    settings: Settings,
    deliver: Delivery,
    target: options.Target = None,
    implementation: Annotated[str, Option(help="eager (stock Paddle) or fixed.")] = "eager",
    cases: Annotated[int, Option(min=1, help="How many random models to try.")] = 1000,
    budget: Annotated[
        float | None, Option(metavar="SECONDS", min=1, help="Stop early after this long.")
    ] = None,
    output: Annotated[Path, Option(metavar="DIR", help="For repro scripts.")] = Path("fuzz-repros"),
) -> Status:
    """Search the layers' options for disagreements with the reference."""
    return deliver(
        lambda journal: fuzzing.fuzz(
            settings, journal, output, target, implementation, cases, budget
        )
    )
