"""Options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import argument, option

from rnnbench.cli import outputs
from rnnbench.cli.delivery import FORMATS, Delivery
from rnnbench.records.settings import DEFAULTS
from rnnbench.records.verdict import Status
from rnnbench.support.errors import UsageError
from rnnbench.targets.options import parse_settings

Function = Callable[..., Status]
Decorator = Callable[[Function], Function]

PATH = click.Path(path_type=Path, readable=False)  # each operation says what is wrong with one
TARGET_HELP = "A release, requirement, wheel, virtual environment or interpreter; see also --onto."


def switch(name: str, meaning: str) -> Decorator:
    return option(name, is_flag=True, help=meaning)


def repeatable(name: str, metavar: str, meaning: str) -> Decorator:
    return option(name, metavar=metavar, multiple=True, help=f"{meaning} Repeatable.")


def flags(name: str, whose: str) -> Decorator:
    return repeatable(name, "NAME=VALUE", f"A Paddle flag for {whose}.")


def budget(default: float) -> Decorator:
    meaning = "The most time for one measurement."
    return option("--budget", type=float, default=default, metavar="SECONDS", help=meaning)


target = argument(
    "target", required=False, help=f"{TARGET_HELP} Default: the Paddle here, else the newest."
)
globs = option("-k", "globs", metavar="GLOB", multiple=True, help="Only matching ids. Repeatable.")
strict = switch("--strict", "Fail on known faults too.")
baseline = option(
    "--baseline", type=PATH, metavar="FILE", help="Take the known faults from this earlier --json."
)
accept = switch("--accept", "With --baseline: write this run's new faults into it.")
results = option(
    "--results", type=PATH, default="results", metavar="DIR", help="Where results are kept."
)
site = option(
    "--output", type=outputs.SITE, metavar="DIR", help="Where the pages go. Default: RESULTS/site."
)
wheels = option("--wheels", type=PATH, metavar="DIR", help="Take the wheels in this folder.")
repo = option("--repo", type=PATH, metavar="DIR", help="Take the commits of this checkout.")
build = option("--build", metavar="COMMAND", help="With --repo: builds a wheel, in a clone.")

# Besides `size`, one for each argument of `parse_settings`.
_SETTINGS: dict[str, Decorator] = {
    "dim": repeatable("--dim", "NAME=N", "Set one dimension."),
    "flag": flags("--flag", "the build"),
    "device": option("--device", default=str(DEFAULTS.device), help="cpu, gpu or gpu:N."),
    "threads": option("--threads", default=DEFAULTS.threads, help="Threads, and cores, to use."),
    "timeout": option(
        "--timeout", default=DEFAULTS.timeout, metavar="SECONDS", help="For each case."
    ),
    "seed": option("--seed", default=DEFAULTS.seed, help="For the inputs."),
    "plugin": repeatable("--plugin", "FILE", "Add your own cases."),
    "index_url": option("--index-url", metavar="URL", help="Take Paddle from here."),
    "onto": option("--onto", metavar="TARGET", help="Lay a diff or a checkout over this build."),
    "since": option("--since", metavar="REV", help="Of a checkout: take its changes since this."),
    "peers": switch("--peers", "Install PyTorch and ONNX Runtime."),
}
_DELIVERY: dict[str, Decorator] = {
    **{
        name: option(f"--{name}", type=outputs.REPORT, metavar="FILE", help=meaning)
        for name, (_, meaning) in FORMATS.items()
    },
    "resume": switch("--resume", "Go on from where this same command was stopped."),
}


def _adding(wrapper: Function, options: dict[str, Decorator], only: tuple[str, ...]) -> Function:
    for name in reversed(options):
        if not only or name in only:
            wrapper = options[name](wrapper)
    return wrapper


def settings(*only: str, size: str = "standard", tiny_with: str = "") -> Decorator:
    """Add the options that make the argument `settings`: all, or `only` those named.

    `tiny_with` names a flag that makes `tiny` the default size.
    """
    sizes: Decorator = option("--size", help=f"tiny, standard or large.  [default: {size}]")
    options = {"size": sizes, **_SETTINGS}

    def decorate(command: Function) -> Function:
        @functools.wraps(command)
        def wrapper(**given: Any) -> Status:
            chosen = {name: given.pop(name) for name in only or options}
            if chosen.get("size") is None:
                chosen["size"] = "tiny" if given.get(tiny_with) else size
            return command(settings=parse_settings(**chosen), **given)

        return _adding(wrapper, options, only)

    return decorate


def delivery(*only: str) -> Decorator:
    """Add the options that make the argument `deliver`: all, or `only` those named."""

    def decorate(command: Function) -> Function:
        @functools.wraps(command)
        def wrapper(resume: bool = False, **given: Any) -> Status:
            files = {name: path for name in FORMATS if (path := given.pop(name, None))}
            return command(deliver=Delivery(files, resume), **given)

        return _adding(wrapper, _DELIVERY, only)

    return decorate


def share(text: str, option: str = "--threshold") -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise UsageError(f"{option} {text!r}: write 3% or 0.03") from None
