"""Tables, notes and progress. Nothing here reads markup, so foreign text stays text."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from rnnbench.checking.outcome import Outcome
from rnnbench.targets.tools import log
from rnnbench.text import printable

_STYLES = {
    "pass": "green",
    "same": "green",
    "faster": "green",
    "unsupported": "dim",
    "inconclusive": "yellow",
}
_DETAIL_LINES = 6


def _console(stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=10**4 if piped else None
    )


def say(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def say_error(text: str) -> None:
    _console(stderr=True).print(
        Text.assemble(("error: ", "bold red"), printable(text)), soft_wrap=True
    )


def verdict_text(verdict: str, known: bool = False) -> Text:
    return (
        Text(f"{verdict} (known)", "yellow")
        if known
        else Text(verdict, _STYLES.get(verdict, "bold red"))
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A heading that ends in `>` is set to the right."""
    console = _console()
    grid = Table(
        box=box.SIMPLE_HEAD if console.is_terminal else None, pad_edge=False, show_edge=False
    )
    for heading in headings:
        justify = "right" if heading.endswith(">") else "left"
        grid.add_column(Text(printable(heading.rstrip(">"))), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    if grid.rows:
        console.print(grid)
        console.print()


def say_details(
    heading: str, detail: str, rerun: str | None = None, style: str = "bold red"
) -> None:
    say(heading, style)
    lines = detail.splitlines()
    if len(lines) > _DETAIL_LINES:
        lines[_DETAIL_LINES - 2 : -1] = [
            f"... and {len(lines) - _DETAIL_LINES + 1} more lines (see --json)"
        ]
    for line in [*lines, *([f"rerun: {rerun}"] if rerun else [])]:
        say(f"  {line}")


def say_not_run(reasons: Iterable[tuple[str, str]]) -> None:
    ids: dict[str, list[str]] = defaultdict(list)
    for case_id, reason in reasons:
        ids[reason.partition("\n")[0]].append(case_id)
    for reason, found in ids.items():
        say(
            f"Not measured: {found[0] if len(found) == 1 else f'{len(found)} cases'}: {reason}",
            "dim",
        )


def say_findings(outcomes: Sequence[Outcome], strict: bool = False, brief: bool = False) -> None:
    """New faults come last, nearest the prompt. If `brief`, known ones get no details."""
    for o in sorted(outcomes, key=lambda o: not o.known):
        if o.fails(strict or not brief):
            heading = f"{o.id} on {o.target}: {o.verdict}" + " (known)" * o.known
            say_details(heading, o.detail, o.rerun, "bold red" if o.fails(strict) else "yellow")
        elif o.newly_fixed:
            say(f"{o.id} on {o.target}: newly fixed", "bold green")
    say_not_run((o.id, f"{o.target}: {o.detail}") for o in outcomes if o.verdict == "unsupported")
    known, faulty = sum(o.known for o in outcomes), sum(o.faulty for o in outcomes)
    passed = sum(o.verdict == "pass" for o in outcomes)
    absent = len(outcomes) - passed - faulty
    say(
        f"{passed} pass, {faulty - known} new faults, {known} known faults, {absent} unsupported",
        "bold",
    )


@contextlib.contextmanager
def progress(total: int | None) -> Iterator[Callable[[str], None]]:
    """Yield a function to call with the name of each item as it starts. All goes to stderr."""
    console = _console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=1,
    ) as bar:
        task, started = bar.add_task("Starting", total=total), 0

        class Notes(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                console.print(Text(printable(record.getMessage())), soft_wrap=True)

        def start(name: str) -> None:
            nonlocal started
            bar.update(task, description=printable(name), completed=started, refresh=bool(name))
            started += 1
            if name and not console.is_terminal:
                log.info("[%d/%s] %s", started, total, name)

        handler = Notes()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            yield start
        finally:
            log.removeHandler(handler)
