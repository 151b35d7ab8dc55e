"""The commands that run nothing: list, explain and repro."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnbench import cases
from rnnbench import repro as scripts
from rnnbench.checking.record import spans
from rnnbench.cli import options, terminal
from rnnbench.errors import UsageError
from rnnbench.settings import Settings
from rnnbench.storage.files import require_writable_file, write_json, write_text
from rnnbench.storage.reports import report
from rnnbench.targets import releases

_KINDS = ("benchmarks", "cases", "releases")
_Id = Annotated[str, typer.Argument(metavar="ID", help="An id, or just a fault's name.")]


@dataclass
class _Listed:
    id: str
    kind: str
    about: str


def _about(case: cases.Case, settings: Settings) -> _Listed:
    if isinstance(case, cases.FaultCase):
        return _Listed(case.id, "cases", case.fault.guards)
    return _Listed(
        case.id, "benchmarks", " ".join(f"{k}={v}" for k, v in case.dims(settings).items())
    )


@options.with_settings(only=("size", "plugin", "index_url"))
def list_all(
    settings: Settings,
    kind: Annotated[str | None, typer.Argument(help="benchmarks, cases or releases.")] = None,
    globs: options.Globs = None,
    json: options.Json = None,
) -> None:
    """List the benchmarks, fault cases and releases."""
    if kind not in (None, *_KINDS):
        raise UsageError(f"cannot list {kind!r}: use {', '.join(_KINDS)}")
    require_writable_file(json, "--json")
    listed = [
        _about(case, settings) for case in cases.select(cases.everything(settings), globs or [])
    ]
    if not globs:
        wheels = releases.one_each(
            releases.offered(online=kind == "releases", index_url=settings.index_url)
        )
        listed += [
            _Listed(r.name, "releases", f"{r.date or ''} {r.distribution}=={r.version}")
            for r in wheels
        ]
    listed = [entry for entry in listed if kind in (None, entry.kind)]
    if json:
        write_json(json, report("list", settings, [], listed))
    for name in _KINDS:
        terminal.table(
            [name, ""], ([entry.id, entry.about] for entry in listed if entry.kind == name)
        )


def _matching(name: str, settings: Settings) -> list[cases.Case]:
    bare = any(case.fault.name == name.partition("/")[0] for case in cases.fault_cases(settings))
    return cases.select(cases.everything(settings), [f"faults/{name}" if bare else name])


@options.with_settings(only=("plugin",))
def explain(settings: Settings, name: _Id) -> None:
    """Say what goes wrong in a case, on which releases, and how to avoid it."""
    groups: dict[str, list[cases.Case]] = {}
    for case in _matching(name, settings):
        groups.setdefault(
            case.fault.name if isinstance(case, cases.FaultCase) else case.workload.name, []
        ).append(case)
    for title, group in groups.items():
        terminal.say(title, "bold")
        if isinstance(group[0], cases.FaultCase):
            fault = group[0].fault
            terminal.say(
                f"Should hold: {fault.guards}\nGoes wrong: {fault.symptom}\nAvoid it: "
                f"{fault.remedy}"
            )
            terminal.say(
                f"Control: {fault.control}\nUpstream: "
                f"{' '.join(fault.reports) or 'no report found'}\n"
            )
        else:
            terminal.say(
                f"The workload: {group[0].workload.summary}. `rnnbench check` shows which fault "
                "cases fail beside it.\n"
            )
        rows: list[list[Any]] = [
            [c.id, terminal.verdict_text(s.verdict), s.releases] for c in group for s in spans(c.id)
        ]
        terminal.table(
            ["case", "verdict", "releases"], rows or [[group[0].id, "", "none on record"]]
        )


@options.with_settings(only=("plugin",))
def repro(
    settings: Settings,
    name: _Id,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: print it.")
    ] = None,
) -> None:
    """Write a stand-alone script that shows a fault, for a bug report."""
    found = [case for case in _matching(name, settings) if isinstance(case, cases.FaultCase)]
    found = [case for case in found if case.implementation != "fixed"] or found
    if len(found) != 1:
        choices = ", ".join(case.id for case in found[:6]) or "see `rnnbench list cases`"
        raise UsageError(
            f"repro needs one fault case, and {name!r} matches {len(found)}: {choices}"
        )
    require_writable_file(output, "--output")
    if output:
        write_text(output, scripts.of_case(found[0]))
        terminal.say(f"Wrote {output}")
    else:
        print(scripts.of_case(found[0]), end="")
