"""Stores a report as plain asv results (format 2), under the commit of the build."""

from __future__ import annotations

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from rnnbench.errors import UsageError
from rnnbench.storage.files import read_json, write_json
from rnnbench.storage.tracks import TRACKS, parameter
from rnnbench.text import file_name

_FORMAT = 2
_COLUMNS = ["result", "params", "version"]


def _existing(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("version") != _FORMAT:
        raise UsageError(f"{path} is not in asv's format {_FORMAT}")
    return stored


def _commit(build: Mapping[str, Any]) -> str:
    commit = str(build.get("commit"))
    if re.fullmatch("[0-9a-f]{40}", commit):
        return commit
    return hashlib.sha1(repr((build.get("version"), build["target"])).encode()).hexdigest()


def _variables(settings: Mapping[str, Any]) -> dict[str, str]:
    """Results under other settings are another asv environment, and so another line."""
    chosen = {name: settings[name] for name in ("size", "device", "threads")}
    chosen.update({"seed": settings["seed"]} if settings["seed"] else {}, **settings["dims"])
    return {f"RNNBENCH_{name.upper()}": str(value) for name, value in chosen.items()}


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


def store(report: Mapping[str, Any], folder: Path) -> Path:
    """Add to what is there. Raises `UsageError`, and changes nothing, if a file is unreadable."""
    machine = {**report["machine"], "machine": file_name(report["machine"]["machine"])}
    build, variables = report["build"], _variables(report["settings"])
    environment = file_name(
        "-".join(
            [build.get("flavour", "peers"), *(f"{k[9:].lower()}_{v}" for k, v in variables.items())]
        )
    )
    path: Path = folder / machine["machine"] / f"{_commit(build)[:8]}-{environment}.json"
    values: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    for result in report["results"]:
        for track in TRACKS if "version" in result else ["track_correctness"]:
            name = f"suite.{result['id'].partition('/')[0]}.{track}"
            values[name, result.get("version", "1")][repr(parameter(result["id"]))] = TRACKS[
                track
            ].read(result)

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        rows, index = _existing(path).get("results", {}), _existing(folder / "benchmarks.json")
        for (name, version), new in values.items():
            old = (
                dict(zip(rows[name][1][0], rows[name][0], strict=True))
                if rows.get(name, [])[2:3] == [version]
                else {}
            )
            merged = {**old, **{case: math.nan if v is None else v for case, v in new.items()}}
            rows[name] = [list(merged.values()), [list(merged)], version]
            listed = index.get(name, {}).get("params", [[]])[0]
            index[name] = _description(name, list(dict.fromkeys([*listed, *merged])), version)
        document = {
            "version": _FORMAT,
            "commit_hash": _commit(build),
            "env_name": environment,
            "date": int(1000 * datetime.fromisoformat(report["date"]).timestamp()),
            "params": {**machine, "python": "any"},
            "python": build.get("python", "any"),
            "requirements": {},
            "env_vars": variables,
            "result_columns": _COLUMNS,
            "results": rows,
            "durations": {},
        }
        write_json(path.parent / "machine.json", {**machine, "version": 1})
        write_json(path, document, indent=None, allow_nan=True)  # asv's mark for "does not apply"
        write_json(folder / "benchmarks.json", {**index, "version": _FORMAT})
    return path
