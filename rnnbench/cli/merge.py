from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rnnbench.cli import options, terminal
from rnnbench.errors import CannotRun, UsageError
from rnnbench.history import merge as merging
from rnnbench.history import project
from rnnbench.storage import archive
from rnnbench.storage.files import require_writable


def merge(
    folders: Annotated[list[Path], typer.Argument(help="Results of other shards or machines.")],
    results: options.Results = Path("results"),
) -> None:
    """Add other folders of results to ours."""
    for folder in folders:
        if not (folder / "runs").is_dir():
            raise UsageError(f"{folder} holds no results: name the folder that has `runs` in it")
    require_writable(results, "--results")
    whole = True
    for folder in folders:
        changed, problems = merging.merge(folder, results)
        terminal.say(f"{folder}: {changed} reports added or extended")
        for problem in problems:
            terminal.say(f"Left out: {problem}", "yellow")
        whole = whole and not problems
    project.refresh(results, archive.read(results))
    raise typer.Exit(0 if whole else CannotRun.status)
