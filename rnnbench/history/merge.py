"""Adds another folder's results to ours. Nothing is removed from either."""

from __future__ import annotations

from pathlib import Path

from rnnbench.errors import UsageError
from rnnbench.history import project
from rnnbench.storage import archive, asv_results
from rnnbench.storage.files import read_report, write_json, write_text
from rnnbench.storage.places import SUITE, place_of


def _worth(result: archive.Json, report: archive.Json) -> tuple[bool, bool, str]:
    """Of two results for one case, a verdict must not replace a measurement."""
    return result["verdict"] != "unsupported", bool(result.get("seconds")), report["date"]


def _joined(ours: archive.Json, theirs: archive.Json) -> archive.Json:
    every = [(_worth(r, report), r) for report in (theirs, ours) for r in report["results"]]
    best = {result["id"]: result for _, result in sorted(every, key=lambda pair: pair[0])}
    newer = max(ours, theirs, key=lambda report: report["date"])
    return {**newer, "results": [best[case_id] for case_id in sorted(best)]}


def _merge_report(theirs: archive.Json, path: Path, results: Path) -> bool:
    ours = read_report(path) if path.exists() else None
    joined = _joined(ours, theirs) if ours and ours != theirs else theirs
    if joined == ours:
        return False
    write_json(path, joined, indent=None)
    history = place_of(joined).history
    if history != SUITE and joined["command"] != "compare":
        asv_results.store(joined, results / history)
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
            if not (copy := results / path.relative_to(source)).exists():
                write_text(copy, path.read_text(errors="replace"))
    return changed, theirs.problems
