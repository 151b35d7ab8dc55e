from __future__ import annotations

import contextlib
from pathlib import Path

from rnnbench.cli import options, terminal
from rnnbench.errors import CannotRun
from rnnbench.history import project
from rnnbench.storage import archive
from rnnbench.storage.files import require_writable


def write_site(results: Path, output: Path | None) -> None:
    from rnnbench.pages import asv_sites, site  # Matplotlib takes a second to import

    stored, output = archive.read(results), output or results / "site"
    try:
        if not stored.reports:
            raise CannotRun(
                f"there are no results in {results}: run `rnnbench run`, or pass --results"
            )
        require_writable(output, "--output")
        front = site.write(stored, output, asv_sites.write(stored, results, output))
        with contextlib.suppress(OSError, CannotRun):  # results may be read-only, or git absent
            project.refresh(results, stored)
    finally:
        for problem in stored.problems:
            terminal.say(f"Left out: {problem}", "yellow")
    terminal.say(f"Pages: {front.absolute().as_uri()}", "bold")


def publish(results: options.Results = Path("results"), output: options.Output = None) -> None:
    """Write the pages from stored results. Needs no Paddle."""
    write_site(results, output)
