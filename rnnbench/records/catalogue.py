"""What is on record about cases and releases."""

from __future__ import annotations

from collections.abc import Mapping

from rnnbench.records.base import Record, Word
from rnnbench.records.case_id import CaseId
from rnnbench.records.outcome import Signature
from rnnbench.records.verdict import Verdict


class Kind(Word):
    BENCHMARKS = "benchmarks"
    CASES = "cases"
    RELEASES = "releases"


class Listed(Record, frozen=True, kw_only=True):
    id: str
    kind: Kind
    about: str


class Recorded(Record, frozen=True, kw_only=True):
    """One way in which a case went, and the stock releases on which it did."""

    id: CaseId
    verdict: Verdict
    signature: Signature
    releases: tuple[str, ...] = ()


class ShippedRecord(Record, frozen=True, kw_only=True):
    commits: Mapping[str, str]  # by distribution and release
    results: tuple[Recorded, ...]
    # By yardstick, release and id: the lockstep ratio of training, under the default settings.
    ratios: Mapping[str, Mapping[str, Mapping[str, float]]] = {}


class Span(Record, frozen=True, kw_only=True):
    """Neighbouring releases with one verdict on a case."""

    id: CaseId
    verdict: Verdict
    first: str
    last: str

    @property
    def releases(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


class ReleaseFault(Record, frozen=True, kw_only=True):
    name: str
    modes: tuple[str, ...]
    verdict: Verdict
    guards: str
    symptom: str
    advice: str


class ReleaseFaults(Record, frozen=True, kw_only=True):
    """What is on record for a release."""

    release: str
    faults: tuple[ReleaseFault, ...]  # the silent ones first
    right: int  # cases


class Explanation(Record, frozen=True, kw_only=True):
    name: str
    facts: Mapping[str, str]  # by heading
    spans: tuple[Span, ...]
    remedies: Mapping[str, str] = {}  # code, by the implementations that it serves
