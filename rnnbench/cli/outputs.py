"""Refuses, before any work, an output that would overwrite an input or another output.

An option is an output by its type. Every other word of the command line may name an input.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from rnnbench.records.place import History
from rnnbench.support.errors import UsageError
from rnnbench.support.files import expanded, is_stream

_STORED = ("runs", "comparisons", *History)  # the folders of --results


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(64)


def _is_no_program(file: Path) -> bool:
    """This covers what the command line names only indirectly, such as a module of -m."""
    by_name = file.suffix in (".py", ".whl", ".npz")
    return not by_name and not _start(file).startswith((b"#!", b"\x7fELF"))


def _is_repro(file: Path) -> bool:
    return bool(re.match(rb"# \w+/\w+/\w|\Z", _start(file)))


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


class Output(click.Path):
    """A file, or else a folder in which files that match `patterns` are written."""

    def __init__(self, may_replace: Callable[[Path], bool], *patterns: str) -> None:
        super().__init__(path_type=Path, readable=False)
        self.may_replace, self.patterns = may_replace, patterns

    def destinations(self, path: Path) -> list[Path]:
        """With no links in them. Of a folder's files, those that are there already."""
        found = (file for pattern in self.patterns for file in path.glob(pattern))
        return [_real(file) for file in (path, *found)]

    def writes(self, path: Path, other: Path) -> bool:
        if not self.patterns:
            return _same(_real(path), other)
        folder = glob.escape(str(_real(path)))
        matches = any(p.match(f"{folder}/{own}") for p in _lineage(other) for own in self.patterns)
        return matches or any(_same(file, other) for file in self.destinations(path))


def _lineage(path: Path) -> list[Path]:
    return [path, *path.parents]


def _same(one: Path, other: Path) -> bool:
    return one == other or (os.path.exists(one) and os.path.exists(other) and one.samefile(other))


REPORT = Output(_is_no_program)
REPRO = Output(_is_repro)
FUZZ_REPROS = Output(_is_repro, "fuzz_*.py")
CAPTURE = Output(lambda _: True)  # `audit` tells an earlier capture from any other file
SITE = Output(
    lambda file: _is_repro(file) or _is_no_program(file),
    *("*.html", "*.css", "*.js", "data.json", "data.csv", "charts/*.svg", "repro/*.py", "asv/*"),
)


def _paths(value: Any) -> Iterator[Path]:
    """A value may be a path, or have one in it, as `sh build.sh` and `--data=a.csv` do."""
    for word in value if isinstance(value, tuple) else [value]:
        if isinstance(word, str | Path):
            for part in filter(None, (str(word), *re.split(r"""[\s=;&|<>'"]""", str(word)))):
                yield _real(expanded(part))


def _inputs(name: str, value: Any) -> list[Path]:
    """Files, and the folders of which every file is an input."""
    if name == "results":
        return [_real(value / folder) for folder in _STORED]
    if name == "plugin":
        found = [_real(expanded(path)) for path in value]
        return [path.parent if path.name == "__init__.py" else path for path in found]
    return [path for path in _paths(value) if os.path.isfile(path)]


def require_harmless(context: click.Context) -> None:
    outputs, inputs = [], []
    for parameter in context.command.params:
        name, option = parameter.name or "", parameter.opts[0]
        value = context.params.get(name)
        if parameter.type is SITE:
            value = value or context.params["results"] / "site"
        if not isinstance(parameter.type, Output):
            inputs += [(name, path) for path in _inputs(name, value)]
        elif value and not is_stream(value):
            outputs.append((option, value, parameter.type))

    for option, path, kind in outputs:
        destinations = kind.destinations(path)
        reasons = [
            f"{_short(other)}, which {their_option} writes"
            for their_option, other, _ in outputs
            if their_option != option and kind.writes(path, _real(other))
        ]
        reasons += [
            f"{_short(other)}, which is an input of this command"
            for name, other in inputs
            if (option, name) != ("--json", "baseline")
            and (kind.writes(path, other) or any(other in own.parents for own in destinations))
        ]
        reasons += [
            f"{_short(file)}, which is no earlier output of {option}"
            for file in destinations
            if os.path.isfile(file) and not kind.may_replace(file)
        ]
        if reasons:
            raise UsageError(f"{option} would overwrite {reasons[0]}. Choose another place")


def _short(path: Path) -> Path:
    here = _real(".")
    return path.relative_to(here) if here in path.parents else path
