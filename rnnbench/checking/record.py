"""The verdicts on stock releases that ship with rnnbench."""

from __future__ import annotations

import functools
import itertools
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from rnnbench.records.base import decode
from rnnbench.records.case_id import CaseId
from rnnbench.records.catalogue import Recorded, ShippedRecord, Span
from rnnbench.support.files import read_json

FILE = Path(__file__).with_name("known.json")
WHOM_FILE = FILE.with_name("whom.json")


@functools.cache
def _read() -> ShippedRecord:
    return decode(read_json(FILE), ShippedRecord)


def results() -> tuple[Recorded, ...]:
    return _read().results


@functools.cache
def whom() -> dict[str, dict[str, list[Any]]]:
    """By fault and by option of its model, the values with which it shows."""
    return dict(read_json(WHOM_FILE)["faults"])


def ratio(release: str, case_id: str, yardstick: str) -> float | None:
    return _read().ratios.get(yardstick, {}).get(release, {}).get(case_id)


def stock_commit(release: str, flavour: str | None) -> str | None:
    return _read().commits.get(f"{flavour} {release}")


@functools.cache
def releases() -> list[str]:
    return sorted({release for result in results() for release in result.releases}, key=Version)


def _version(release: str) -> Version:
    """A nightly or a source build, which calls itself 0.0.0, is newer than every release."""
    try:
        return Version(release) if Version(release).major else Version("9999")
    except InvalidVersion:
        return Version("9999")


def nearest(release: str) -> str | None:
    """The newest release on record that is no newer than this one."""
    return next((r for r in reversed(releases()) if Version(r) <= _version(release)), None)


def has_fault(case_id: CaseId, version: str | None) -> bool:
    """On the nearest release."""
    release = version and nearest(version)
    return any(r.id == case_id and r.verdict.faulty and release in r.releases for r in results())


def lacks(case_id: CaseId, release: str) -> bool:
    """Whether the record shows that the case's API is absent there: not yet added, or removed."""
    having = {r for result in results() if result.id == case_id for r in result.releases}
    following = [r for r in releases() if Version(r) >= _version(release)][:1]
    return bool(having) and not {nearest(release), *following} <= having


def spans(case_id: CaseId) -> list[Span]:
    """Runs of neighbouring releases with one verdict, leaving out those that lack the API."""
    own = (result for result in results() if result.id == case_id)
    verdicts = {release: result.verdict for result in own for release in result.releases}
    runs = ((v, list(group)) for v, group in itertools.groupby(releases(), verdicts.get))
    return [
        Span(id=case_id, verdict=verdict, first=names[0], last=names[-1])
        for verdict, names in runs
        if verdict
    ]


def first_right_after_fault(case_id: CaseId) -> str | None:
    """The release from which the case is right for good, if it was ever faulty."""
    own = spans(case_id)
    return own[-1].first if len(own) > 1 and not own[-1].verdict.faulty else None
