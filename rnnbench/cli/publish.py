from __future__ import annotations

from pathlib import Path

from rnnbench.cli import options, terminal
from rnnbench.errors import CannotRun
from rnnbench.storage.files import require_writable


def write_site(results: Path, output: Path | None) -> None:
    from rnnbench.pages import archive, site  # Matplotlib takes a second to import

    stored = archive.read(results)
    for problem in stored.problems:
        terminal.say(f"Left out: {problem}", "yellow")
    if not stored.reports:
        raise CannotRun(f"there are no results in {results}: run `rnnbench run`, or pass --results")
    output = output or results / "site"
    require_writable(output, "--output")
    terminal.say(f"Pages: {site.write(stored, output).absolute().as_uri()}", "bold")


def publish(results: options.Results = Path("results"), output: options.Output = None) -> None:
    """Write the pages from stored results. Needs no Paddle."""
    write_site(results, output)
