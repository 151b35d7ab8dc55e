"""The table of commands."""

from __future__ import annotations

import functools
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click
from threadpoolctl import threadpool_limits

from rnnbench import __version__
from rnnbench.cli import audit, cache, catalogue, history, measure, outputs
from rnnbench.cli.guard import Stopped, guarded
from rnnbench.output import console
from rnnbench.records.verdict import Status
from rnnbench.support.errors import CannotRun


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # the most used first, and not by the alphabet


def _exiting(command: Callable[..., Status]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        with guarded():
            outputs.require_harmless(click.get_current_context())
            status = command(**arguments)
            for error in console.lost_output:
                raise CannotRun(f"cannot write to standard output: {error.strerror}")
        sys.exit(int(status))

    return wrapper


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(__version__, message="rnnbench %(version)s", help="Show the version.")
def app() -> None:
    """Is Paddle's RNN/LSTM path right, how fast is it, and which change made it so?

    Exit status: 0 all well, 1 a fault or slowdown, 2 wrong usage, 3 too little could be measured.
    """


@click.group("cache", invoke_without_command=True)
@click.pass_context
def _cache(context: click.Context) -> None:
    """Show or clear the installed builds."""
    if context.invoked_subcommand is None:
        _exiting(cache.show)()


app.command(context_settings=audit.PARSING)(_exiting(audit.audit))
for command in (
    measure.run,
    measure.check,
    measure.compare,
    measure.rank,
    history.bisect,
    history.history,
    history.merge,
    measure.fuzz,
    history.publish,
    catalogue.explain,
    catalogue.repro,
):
    app.command()(_exiting(command))
app.command("list")(_exiting(catalogue.list_all))
_cache.command()(_exiting(cache.show))
_cache.command()(_exiting(cache.clear))
app.add_command(_cache)


def _stop(number: int, _: object) -> NoReturn:
    raise Stopped(number)  # so that we tidy up


def start() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _stop)
    console.accept_any_text()
    threadpool_limits(1)  # our own BLAS threads would spin beside the build that is being timed
    try:
        app(prog_name="rnnbench")
    except (Exception, KeyboardInterrupt):  # from outside any command
        with guarded():
            raise
