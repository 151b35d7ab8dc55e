"""The words in which findings are given, and the exit statuses."""

from __future__ import annotations

import functools
from enum import IntEnum
from typing import NamedTuple

from rnnbench.records.base import Word


class Status(IntEnum):
    WELL = 0
    FOUND = 1  # a fault or a slowdown
    WRONG_USAGE = 2
    UNMEASURED = 3  # nothing, or too little


class Meaning(NamedTuple):
    level: int  # for asv, which judges by ratios: 1 right, 2 fails, 3 silently wrong; 0 not run
    mark: str  # in a matrix
    words: str


class Verdict(Word):
    """On one case and one build."""

    PASS = "pass"
    WRONG = "wrong"
    FLAKY = "flaky"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"

    @functools.cached_property
    def meaning(self) -> Meaning:
        match self:
            case Verdict.PASS:
                return Meaning(1, "·", "right")
            case Verdict.WRONG:
                return Meaning(3, "W", "silently wrong")
            case Verdict.FLAKY:
                return Meaning(3, "F", "wrong in some runs")
            case Verdict.ERROR:
                return Meaning(2, "E", "raises an error")
            case Verdict.CRASH:
                return Meaning(2, "C", "crashes")
            case Verdict.TIMEOUT:
                return Meaning(2, "T", "hangs")
            case Verdict.UNSUPPORTED:
                return Meaning(0, "", "no such API, or not run")

    @property
    def supported(self) -> bool:
        return self.meaning.level > 0

    @property
    def faulty(self) -> bool:
        return self.meaning.level > 1

    @property
    def silent(self) -> bool:
        return self.meaning.level == 3

    @property
    def ran(self) -> bool:
        """It produced numbers, right or not, so it can be timed."""
        return self in (Verdict.PASS, Verdict.WRONG)


class Method(Word):
    """How builds were timed together."""

    SHARED = "shared core"
    IN_TURN = "in turn"


class Judgement(Word):
    """On a new build beside its base."""

    SAME = "same"
    FASTER = "faster"
    SLOWER = "slower"
    HEAVIER = "heavier"  # it leaks, or needs more memory
    INCORRECT = "incorrect"
    INCONCLUSIVE = "inconclusive"

    @property
    def status(self) -> Status:
        match self:
            case Judgement.SAME | Judgement.FASTER:
                return Status.WELL
            case Judgement.SLOWER | Judgement.HEAVIER | Judgement.INCORRECT:
                return Status.FOUND
            case Judgement.INCONCLUSIVE:
                return Status.UNMEASURED
