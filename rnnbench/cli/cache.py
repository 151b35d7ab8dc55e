from __future__ import annotations

import time

import typer

from rnnbench.cli import terminal
from rnnbench.targets import cache
from rnnbench.text import amount

app = typer.Typer(help="Show or clear the installed builds.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """List the cache, next to be evicted first."""
    entries = cache.entries()
    terminal.table(
        ["entry", "size>", "last used"],
        (
            [
                e.path.name,
                amount(e.size),
                time.strftime("%F %R", time.localtime(e.used)) if e.ready else "incomplete",
            ]
            for e in entries
        ),
    )
    terminal.say(
        f"{cache.root()}: {amount(sum(e.size for e in entries))} of {amount(cache.budget())}"
    )


@app.command()
def clear() -> None:
    """Remove every entry that no run is using."""
    freed = 0
    for entry in cache.entries():
        if cache.remove(entry):
            freed += entry.size
        else:
            terminal.say(f"Kept {entry.path.name}: it is in use")
    terminal.say(f"Freed {amount(freed)}")
