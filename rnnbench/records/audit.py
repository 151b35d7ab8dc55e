"""What an audit found at one place in a user's script."""

from __future__ import annotations

from rnnbench.records.base import Count, Record, Word
from rnnbench.records.comparison import Comparison
from rnnbench.records.verdict import Verdict


class Audited(Record, frozen=True, kw_only=True):
    file: str
    line: Count
    code: str = ""  # that line
    kind: str
    subject: str
    verdict: Verdict  # `unsupported` if it was seen, and could not be checked
    detail: str
    called_from: tuple[str, ...] = ()  # FILE:LINE, from the inside out
    made_at: str | None = None  # FILE:LINE, of its layer
    ranks: tuple[int, ...] = ()
    impact: str | None = None
    accepted: bool | None = None  # by the baseline, if there was one
    fault: str | None = None
    releases: str | None = None  # those that have the fault
    remedy: str | None = None
    remedy_code: str | None = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def is_open(self) -> bool:
        """It is wrong or not checked, and that has not been accepted."""
        return self.verdict is not Verdict.PASS and not self.accepted


class Change(Word):
    FIXED = "fixed"
    BROKEN = "broken"
    STILL_WRONG = "still wrong"
    FASTER = "faster"
    SLOWER = "slower"
    HEAVIER = "heavier"
    SAME = "same"
    UNKNOWN = "unknown"


class Move(Record, frozen=True, kw_only=True):
    """What another build does with one of the script's calls."""

    place: str
    subject: str
    change: Change
    detail: str = ""
    comparison: Comparison | None = None  # of the replayed call
