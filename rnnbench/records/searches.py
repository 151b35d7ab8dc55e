"""What `bisect` and `fuzz` find."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rnnbench.records.base import Record, Word
from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Profile
from rnnbench.records.verdict import Status, Verdict

Options = Mapping[str, Any]  # those of a small model that differ from the plainest


class ChangeKind(Word):
    NONE = "none"
    VERDICT = "verdict"
    SLOWER = "slower"
    FASTER = "faster"
    INCONCLUSIVE = "inconclusive"


class Bisection(Record, frozen=True, kw_only=True):
    id: CaseId
    last_good: str | None = None
    first_bad: str | None = None
    change: ChangeKind = ChangeKind.NONE
    exact: bool = False  # false if the change may lie in any of `suspects`
    suspects: tuple[str, ...] = ()
    skipped: Mapping[str, str] = {}
    profile: Profile | None = None  # of `last_good` and `first_bad`, if it is the time that changed
    detail: str = ""
    status: Status = Status.WELL


class Finding(Record, frozen=True, kw_only=True):
    id: CaseId
    family: str
    options: Options  # the smallest that still fail
    verdict: Verdict
    detail: str
    triggers: tuple[Options, ...]  # every set of options that was put down to this cause
    repro: str | None = None
