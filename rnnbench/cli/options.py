"""Options that several commands share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rnnbench.errors import UsageError
from rnnbench.settings import Settings, parse_dims

TARGET_HELP = "A release, requirement, wheel, virtual environment or interpreter."
Target = Annotated[
    str | None, Argument(help=f"{TARGET_HELP} Default: the Paddle here, else the newest.")
]
Globs = Annotated[
    list[str] | None, Option("-k", metavar="GLOB", help="Only matching ids. Repeatable.")
]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Write the results as JSON.")]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML.")]
Strict = Annotated[bool, Option("--strict", help="Fail on known faults too.")]
Baseline = Annotated[
    Path | None, Option(metavar="FILE", help="Take the known faults from this earlier --json.")
]
Threshold = Annotated[
    str, Option(metavar="SHARE", help="The smallest change that matters: 3% or 0.03.")
]
Budget = Annotated[float, Option(metavar="SECONDS", help="The most time for one measurement.")]
Results = Annotated[Path, Option(metavar="DIR", help="Where results are kept.")]
Output = Annotated[
    Path | None, Option(metavar="DIR", help="Where the pages go. Default: RESULTS/site.")
]
Wheels = Annotated[Path | None, Option(metavar="DIR", help="Take the wheels in this folder.")]
Repo = Annotated[Path | None, Option(metavar="DIR", help="Take the commits of this checkout.")]
BuildCommand = Annotated[
    str | None, Option(metavar="COMMAND", help="With --repo: builds a wheel, in a clone.")
]


def _settings(
    size: Annotated[str, Option(help="tiny, standard or large.")] = "standard",
    dim: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="Set one dimension. Repeatable.")
    ] = None,
    device: Annotated[str, Option(help="cpu, gpu or gpu:N.")] = Settings.device,
    threads: Annotated[int, Option(help="Threads, and cores, for the build.")] = Settings.threads,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For each case.")] = Settings.timeout,
    seed: Annotated[int, Option(help="For the inputs.")] = Settings.seed,
    plugin: Annotated[
        list[str] | None, Option(metavar="FILE", help="Add your own declarations. Repeatable.")
    ] = None,
    index_url: Annotated[
        str | None, Option(metavar="URL", help="Take Paddle from this index.")
    ] = None,
    peers: Annotated[
        bool, Option("--peers", help="Install PyTorch and ONNX Runtime if absent.")
    ] = False,
) -> Settings:
    dims, plugins = parse_dims(dim or []), tuple(plugin or ())
    return Settings(size, dims, device, threads, timeout, seed, plugins, index_url, peers)


def with_settings(
    size: str = "standard", only: tuple[str, ...] = (), tiny_with: str = ""
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's first parameter, `settings`, with the options that make one.

    `tiny_with` names a flag of the command that makes `tiny` the default size.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared = dict(inspect.signature(_settings, eval_str=True).parameters)
        shared = {name: p for name, p in shared.items() if not only or name in only}
        own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
        if "size" in shared:
            option = Option(help="tiny, standard or large.", show_default=size)
            shared["size"] = shared["size"].replace(
                default=None, annotation=Annotated[str | None, option]
            )

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            chosen = {name: given.pop(name) for name in shared}
            if chosen.get("size") is None:
                chosen["size"] = "tiny" if given.get(tiny_with) else size
            command(_settings(**chosen), **given)

        parameters = [*own, *shared.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise UsageError(f"--threshold {text!r}: write 3% or 0.03") from None
