"""Lines, tables and progress on the terminal. Nothing here reads markup, so text stays text."""

from __future__ import annotations

import codecs
import contextlib
import io
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from rnnbench.support.progress import Step, log
from rnnbench.support.text import printable

_PLAIN_FORMS = {"µ": "u", "×": "x", "─": "-"}

# Why standard output took no more. A reader that has gone, as `head` does, is no error.
lost_output: list[OSError] = []


def _plainly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_PLAIN_FORMS.get(c) or ascii(c)[1:-1] for c in missing), error.end


def accept_any_text() -> None:
    """For a terminal that has only ASCII."""
    codecs.register_error("rnnbench", _plainly)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="rnnbench")


def _console(stream: TextIO, file: TextIO) -> Console:
    """Draws into `file` what suits `stream`."""
    on_screen = stream.isatty()
    return Console(
        file=file,
        force_terminal=on_screen or None,
        width=None if on_screen else 10**4,
        markup=False,
        emoji=False,
        highlight=False,
    )


def write(text: str, stream: TextIO | None = None) -> None:
    """A stream that fails is given up, and the command goes on to save its results."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            lost_output.append(error)


def _print(content: RenderableType, stream: TextIO) -> None:
    drawn = io.StringIO()
    _console(stream, drawn).print(content, soft_wrap=isinstance(content, Text))
    write(drawn.getvalue(), stream)


def say(text: str = "", style: str = "") -> None:
    _print(Text(printable(text), style), sys.stdout)


def say_error(text: str) -> None:
    _print(Text.assemble(("error: ", "bold red"), printable(text)), sys.stderr)


def note(text: str) -> None:
    _print(Text(printable(text)), sys.stderr)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A heading that ends in `>` is set to the right."""
    ruled = box.SIMPLE_HEAD if sys.stdout.isatty() else None
    grid = Table(box=ruled, pad_edge=False, show_edge=False)
    for heading in headings:
        title = Text(printable(heading.rstrip(">")))
        grid.add_column(
            title, justify="right" if heading.endswith(">") else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    if grid.rows:
        _print(grid, sys.stdout)
        say()


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Show what is logged, on standard error: steps as a bar on a terminal, else as lines."""
    console = _console(sys.stderr, sys.stderr)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    bar = Progress(
        *columns, console=console, transient=True, refresh_per_second=1, speed_estimate_period=600
    )
    task = bar.add_task("Starting", total=None)

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            step = record.msg if isinstance(record.msg, Step) else None
            if not console.is_terminal:
                if not step or step.name:
                    note(record.getMessage())
            elif step:
                name = printable(step.name)
                if step.total != bar.tasks[0].total:  # another stage, with a pace of its own
                    bar.reset(task, total=step.total)
                bar.update(
                    task,
                    description=name,
                    completed=step.done,
                    total=step.total,
                    refresh=bool(name),
                )
            else:
                console.print(Text(printable(record.getMessage())), soft_wrap=True)

    handler = Notes()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with bar if console.is_terminal else contextlib.nullcontext():
            yield
    finally:
        log.removeHandler(handler)
