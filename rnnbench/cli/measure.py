"""The commands that run cases on named builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
from click import FloatRange, IntRange, argument, option

from rnnbench.cli import options, outputs
from rnnbench.cli.delivery import Delivery
from rnnbench.cli.history import publish
from rnnbench.measuring.compare import Rule
from rnnbench.measuring.measure import REFERENCE
from rnnbench.operations import check as checking
from rnnbench.operations import compare as comparing
from rnnbench.operations import fuzz as fuzzing
from rnnbench.operations import rank as ranking
from rnnbench.operations import run as running
from rnnbench.operations.baseline import BaselineFile
from rnnbench.operations.compare import ComparedBuild
from rnnbench.operations.publish import site_folder
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Status
from rnnbench.support.files import require_writable
from rnnbench.targets.options import parse_flags


@options.target
@options.globs
@options.switch("--quick", "A first look: the workloads only, tiny and briefly.")
@option(
    "--reference",
    metavar="TARGET",
    help=f"The yardstick for times.  [default: {REFERENCE}, unless tiny or on a GPU]",
)
@options.switch("--verbose", "List every case. Without it, only -k does that.")
@options.strict
@options.baseline
@options.accept
@options.results
@options.site
@options.delivery()
@options.settings(tiny_with="quick")
def run(
    settings: Settings,
    deliver: Delivery,
    target: str | None,
    globs: Sequence[str],
    quick: bool,
    reference: str | None,
    verbose: bool,
    strict: bool,
    baseline: Path | None,
    accept: bool,
    results: Path,
    output: Path | None,
) -> Status:
    """Check, time and record memory; store asv results; write the pages."""
    require_writable(results, "--results")
    site, known = site_folder(results, output), BaselineFile.read(baseline, accept, settings.device)
    earlier = known.results if known else None
    return replace(deliver, verbose=verbose or bool(globs))(
        lambda journal: running.run(
            settings, journal, results, target, globs, quick, reference, strict, earlier
        ),
        known,
        afterwards=lambda report: report.results and publish(results, site),
    )


@argument("targets", nargs=-1, help=options.TARGET_HELP)
@options.globs
@options.strict
@options.baseline
@options.accept
@options.delivery()
@options.settings(size="tiny")
def check(
    settings: Settings,
    deliver: Delivery,
    targets: Sequence[str],
    globs: Sequence[str],
    strict: bool,
    baseline: Path | None,
    accept: bool,
) -> Status:
    """Give verdicts on the workloads and the fault catalogue, for one build or several."""
    known = BaselineFile.read(baseline, accept, settings.device)
    earlier = known.results if known else None
    return deliver(
        lambda journal: checking.check(settings, journal, targets, globs, strict, earlier),
        known,
    )


@argument("base", help=options.TARGET_HELP)
@argument("new", help="The build to judge.")
@options.globs
@option("--threshold", metavar="SHARE", help="The smallest change that matters.  [default: 3%]")
@option(
    "--memory-threshold",
    default=f"{Rule.memory_threshold:.0%}",
    metavar="SHARE",
    help="The smallest rise of peak memory that fails.",
)
@option(
    "--budget",
    type=float,
    metavar="SECONDS",
    help="For each benchmark, on average. Those in doubt get more.",
)
@options.switch("--quick", "Check everything, but time only eager mode, at a threshold of 10%.")
@options.switch("--profile", "List the operators, packages and flags that differ.")
@options.flags("--base-flag", "the base alone")
@options.flags("--new-flag", "the new build alone")
@option(
    "--base-kernels", type=click.Path(exists=True, file_okay=False, path_type=Path), hidden=True
)
@options.strict
@options.delivery()
@options.settings()
def compare(
    settings: Settings,
    deliver: Delivery,
    base: str,
    new: str,
    globs: Sequence[str],
    threshold: str | None,
    memory_threshold: str,
    budget: float | None,
    quick: bool,
    profile: bool,
    base_flag: Sequence[str],
    new_flag: Sequence[str],
    base_kernels: Path | None,
    strict: bool,
) -> Status:
    """Check two builds, then time them together."""
    first = ComparedBuild(base, parse_flags(base_flag, "--base-flag"), base_kernels)
    second = ComparedBuild(new, parse_flags(new_flag, "--new-flag"))
    share = comparing.QUICK_THRESHOLD if quick else Rule.threshold
    share = share if threshold is None else options.share(threshold)
    rise = options.share(memory_threshold, "--memory-threshold")
    budget = comparing.QUICK_BUDGET if quick and budget is None else budget
    return deliver(
        lambda journal: comparing.compare(
            settings, journal, first, second, globs, share, budget, profile, strict, rise, quick
        )
    )


@options.target
@options.globs
@options.budget(ranking.BUDGET)
@options.strict
@options.delivery()
@options.settings()
def rank(
    settings: Settings,
    deliver: Delivery,
    target: str | None,
    globs: Sequence[str],
    budget: float,
    strict: bool,
) -> Status:
    """Time the implementations of each workload beside each other."""
    return deliver(lambda journal: ranking.rank(settings, journal, target, globs, budget, strict))


@options.target
@option("--implementation", default="eager", help="eager (stock Paddle) or fixed.")
@option("--cases", type=IntRange(1), default=1000, help="How many random models to try.")
@option("--budget", type=FloatRange(1), metavar="SECONDS", help="Stop early after this long.")
@option(
    "--output",
    type=outputs.FUZZ_REPROS,
    default="fuzz-repros",
    metavar="DIR",
    help="For repro scripts.",
)
@options.delivery()
@options.settings("device", "threads", "timeout", "seed", "index_url", "flag", "onto", "since")
def fuzz(
    settings: Settings,
    deliver: Delivery,
    target: str | None,
    implementation: str,
    cases: int,
    budget: float | None,
    output: Path,
) -> Status:
    """Search the layers' options for disagreements with the reference."""
    return deliver(
        lambda journal: fuzzing.fuzz(
            settings, journal, output, target, implementation, cases, budget
        )
    )
