"""Reads a stored report, and makes sure of every field that anything later relies on."""

from __future__ import annotations

import math
from datetime import datetime
from pathlib import Path
from typing import Any

from rnnbench.checking.outcome import FAULTY
from rnnbench.errors import UsageError
from rnnbench.settings import SIZES
from rnnbench.storage.files import read_report
from rnnbench.storage.places import BUILDS, RELEASES, SUITE, place_of

Json = dict[str, Any]


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _texts(*values: object) -> None:
    _require(all(isinstance(value, str) for value in values))


def _figures(*values: object) -> None:
    _require(all(isinstance(value, int | float) and 0 < value < math.inf for value in values))


def _heading(report: Json) -> None:
    place, settings, machine = place_of(report), report["settings"], report["machine"]
    datetime.fromisoformat(report["date"])
    _require(place.history in (RELEASES, BUILDS, SUITE) and settings["size"] in SIZES)
    _texts(place.label, place.version, place.title, report["build"].get("version", ""))
    _texts(machine["machine"], machine["cpu"], settings["device"])
    _figures(place.position + 1, settings["seed"] + 1, settings["threads"])
    _figures(*settings["dims"].values())


def _measurement(result: Json) -> None:
    _require(result["verdict"] in ("pass", "unsupported", *FAULTY))
    _texts(result["detail"], result["id"].split("/")[2], result.get("reference") or "")
    _require(isinstance(result["known"], bool) and isinstance(result.get("memory", {}), dict))
    _require(isinstance(result["signature"], dict))
    if result.get("seconds") is not None:
        (low, high), memory = result["quartiles"], result["memory"]
        _texts(result["version"], memory["gpu_note"])
        _figures(result["seconds"], low, high, memory["host_peak"] or 1, memory["gpu_peak"] or 1)
        if result["reference_ratio"] is not None:
            low, high = result["reference_quartiles"]
            _figures(result["reference_ratio"], low, high)


def _comparison(result: Json) -> None:
    low, high = result["interval"] or (1, 1)
    _texts(result["verdict"])
    _figures(result["ratio"] or 1, low, high)


def read_stored(path: Path) -> Json:
    report = read_report(path)
    try:
        _heading(report)
        compared = report["command"] == "compare"
        _texts(report["base"]["label"] if compared else "")
        for result in report["results"]:
            _texts(result.get("date", ""))
            (_comparison if compared else _measurement)(result)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise UsageError(f"{path} is not a whole report of `run`, `check` or `history`") from None
    return report
