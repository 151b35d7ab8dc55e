"""Adds another folder's results to ours. Nothing is removed from either."""

from __future__ import annotations

from pathlib import Path

from rnnbench.errors import UsageError
from rnnbench.history import project
from rnnbench.storage import archive, asv_results
from rnnbench.storage.files import write_json
from rnnbench.storage.places import SUITE, place_of
from rnnbench.storage.validation import Json, read_stored


def _joined(ours: Json, theirs: Json) -> Json:
    """The later result for each case, unless it only says less than the earlier one."""
    newer = max(ours, theirs, key=lambda report: report["date"])
    if place_of(ours).source != place_of(theirs).source:
        return newer
    dated = [
        (r.get("date", report["date"]), r) for report in (theirs, ours) for r in report["results"]
    ]
    best: dict[str, Json] = {}
    for _, result in sorted(dated, key=lambda pair: pair[0]):
        earlier = best.get(result["id"], result)
        untimed = earlier.get("seconds") and "seconds" not in result
        less = result["verdict"] == "unsupported" or (
            untimed and result["verdict"] == earlier["verdict"]
        )
        best[result["id"]] = earlier if less else result
    return {**newer, "results": [best[case_id] for case_id in sorted(best)]}


def _merge_report(theirs: Json, path: Path, results: Path) -> bool:
    ours = read_stored(path) if path.exists() else None
    joined = _joined(ours, theirs) if ours and ours != theirs else theirs
    if joined == ours:
        return False
    write_json(path, joined, indent=None)
    history = place_of(joined).history
    if history != SUITE and joined["command"] != "compare":
        asv_results.store(joined, results / history, current=False)
    return True


def merge(source: Path, results: Path) -> tuple[int, list[str]]:
    """Return how many reports were added or extended, and what was left out."""
    theirs, changed = archive.read(source), 0
    with project.lock(results):
        for path, report in theirs.files.items():
            try:
                changed += _merge_report(report, results / path.relative_to(source), results)
            except UsageError as error:
                theirs.problems.append(str(error))
        for path in (source / SUITE).rglob("*.json"):
            copy = results / path.relative_to(source)
            try:
                same = copy.exists() and copy.read_bytes() == path.read_bytes()
                if path.name != "machine.json" and not same:
                    asv_results.join(path, copy)
            except UsageError as error:
                theirs.problems.append(str(error))
            except (LookupError, TypeError, AttributeError):
                theirs.problems.append(f"{path} is not a whole asv result")
    return changed, theirs.problems
