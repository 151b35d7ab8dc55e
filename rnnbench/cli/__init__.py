"""The command line: one module for each command."""

from __future__ import annotations

import signal
import sys
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from rnnbench import __version__
from rnnbench.cli import (
    bisect,
    cache,
    catalogue,
    check,
    compare,
    fuzz,
    history,
    merge,
    publish,
    rank,
    run,
)
from rnnbench.cli.terminal import say_error
from rnnbench.errors import CannotRun, RnnbenchError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    check.check,
    compare.compare,
    rank.rank,
    bisect.bisect,
    history.history,
    merge.merge,
    fuzz.fuzz,
    publish.publish,
    catalogue.explain,
    catalogue.repro,
):
    app.command()(command)
app.command("list")(catalogue.list_all)
app.add_typer(cache.app, name="cache")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rnnbench {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Is Paddle's RNN/LSTM path right, how fast is it, and which change made it so?

    Exit status: 0 all well, 1 a fault or slowdown, 2 wrong usage, 3 too little could be measured.
    """


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(
                number, lambda received, _: sys.exit(128 + received)
            )  # so that we tidy up
    threadpool_limits(1)  # our own BLAS threads would spin beside the build that is being timed
    try:
        app(prog_name="rnnbench")
    except RnnbenchError as error:
        say_error(str(error))
        sys.exit(error.status)
    except MemoryError:
        say_error("memory ran out: lower --size or --dim")
        sys.exit(CannotRun.status)
    except OSError as error:
        say_error(f"{error}. Check the path, its permissions and the free disk space")
        sys.exit(CannotRun.status)
