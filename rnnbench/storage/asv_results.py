"""Plain asv results (format 2) for Paddle's builds: reading them, and adding a report to them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from rnnbench.errors import UsageError
from rnnbench.storage.files import read_json, write_json
from rnnbench.storage.places import conditions, place_of
from rnnbench.storage.timeline import commit_hash
from rnnbench.storage.tracks import TRACKS, parameter, verdict_version
from rnnbench.text import file_name

FORMAT = 2
INDEX = "benchmarks.json"
_COLUMNS = ["result", "params", "version"]

Report = Mapping[str, Any]


def read(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.exists():
        return {}
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("version") != FORMAT:
        raise UsageError(f"{path} is not in asv's format {FORMAT}")
    return stored


def machine_record(machine: Mapping[str, str]) -> dict[str, str]:
    return {**machine, "machine": file_name(machine["machine"])}


def variables(settings: Mapping[str, Any]) -> dict[str, str]:
    """Results under other settings are another asv environment, and so another line."""
    chosen = {name: settings[name] for name in ("size", "device", "threads")}
    chosen.update({"seed": settings["seed"]} if settings["seed"] else {}, **settings["dims"])
    return {f"RNNBENCH_{name.upper()}": str(value) for name, value in chosen.items()}


def location(report: Report) -> Path:
    """Within a folder of asv results."""
    environment = conditions(report["machine"], report["settings"])
    name = f"{commit_hash(place_of(report))[:8]}-{environment}.json"
    return Path(file_name(report["machine"]["machine"]), name)


def values(report: Report) -> dict[tuple[str, str], dict[str, float | None]]:
    """By asv's name and version of the benchmark, then by its parameter."""
    found: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    for result in report["results"]:
        for name, track in TRACKS.items():
            if version := verdict_version(name) or result.get("version"):
                key = f"suite.{result['id'].partition('/')[0]}.{name}", version
                found[key][repr(parameter(result["id"]))] = track.read(result)
    return found


def _stored(document: Mapping[str, Any], name: str, version: str) -> dict[str, float | None]:
    try:
        row = document.get("results", {}).get(name, [])
        return dict(zip(row[1][0], row[0], strict=True)) if row[2:3] == [version] and row[0] else {}
    except (LookupError, TypeError, ValueError, AttributeError):
        raise UsageError(f"the asv result {name} is malformed") from None


def _figure(value: float | None) -> float | None:
    return value if value == value else None  # asv has both NaN and null for no value


def lacking(report: Report, folder: Path) -> list[str]:
    """The values in which `folder` differs from the report, as asv names them."""
    document = read(folder / location(report))
    return [
        f"{name}({case})"
        for (name, version), new in values(report).items()
        for case, value in new.items()
        if _figure(_stored(document, name, version).get(case)) != value
    ]


def join(theirs: Path, ours: Path) -> None:
    """Add to one result file, or index, the values that only another has."""
    new, old = read(theirs), read(ours)
    joined = {**new, **old}
    if theirs.name != INDEX:
        rows = joined["results"] = {**new["results"], **old.get("results", {})}
        for name, row in rows.items():
            own = {c: v for c, v in _stored(old, name, row[2]).items() if _figure(v) is not None}
            merged = {**_stored(old, name, row[2]), **_stored(new, name, row[2]), **own}
            row[:2] = [list(merged.values()), [list(merged)]] if merged else row[:2]
        write_json(ours.with_name("machine.json"), {**joined["params"], "version": 1})
    write_json(ours, joined, None, allow_nan=True)


def _description(name: str, cases: list[str], version: str) -> dict[str, Any]:
    _, workload, track = name.split(".")
    return {
        "name": name,
        "pretty_name": f"{workload}: {TRACKS[track].title}",
        "code": "",
        "type": "track",
        "unit": TRACKS[track].unit,
        "param_names": ["case"],
        "params": [cases],
        "version": version,
    }


def store(report: Report, folder: Path, current: bool = True) -> Path:
    """Add to what is there. Raises `UsageError`, and changes nothing, if a file is unreadable.

    asv shows only the version in the index, so a report that may not be `current` leaves that be.
    """
    machine, path = machine_record(report["machine"]), folder / location(report)
    document, index = read(path), read(folder / INDEX)
    for (name, version), new in values(report).items():
        merged = _stored(document, name, version)
        merged.update({case: math.nan if v is None else v for case, v in new.items()})
        document.setdefault("results", {})[name] = [list(merged.values()), [list(merged)], version]
        listed = index.get(name, {}).get("params", [[]])[0]
        shown = version if current else index.get(name, {}).get("version", version)
        index[name] = _description(name, list(dict.fromkeys([*listed, *merged])), shown)
    fresh = {
        "version": FORMAT,
        "commit_hash": commit_hash(place_of(report)),
        "env_name": conditions(report["machine"], report["settings"]),
        "date": int(1000 * datetime.fromisoformat(report["date"]).timestamp()),
        "params": {**machine, "python": "any"},
        "python": "any",
        "requirements": {},
        "env_vars": variables(report["settings"]),
        "result_columns": _COLUMNS,
        "durations": {},
    }
    write_json(path.parent / "machine.json", {**machine, "version": 1})
    write_json(path, {**fresh, **document}, None, allow_nan=True)  # asv's "does not apply"
    write_json(folder / INDEX, {**index, "version": FORMAT})
    return path
