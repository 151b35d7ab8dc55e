"""A verdict on one case and one build."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rnnbench.checking.tensors import Mismatch
from rnnbench.errors import FOUND_SOMETHING, CannotRun
from rnnbench.worker import Failure

FAULTY = ("wrong", "error", "crash", "timeout", "flaky")


@dataclass
class Outcome:
    target: str = ""
    id: str = ""
    verdict: str = "pass"
    known: bool = False
    detail: str = ""
    newly_fixed: bool = False
    path: str | None = None
    rerun: str | None = None
    signature: dict[str, Any] = field(default_factory=dict)  # the way in which it fails

    @property
    def faulty(self) -> bool:
        return self.verdict in FAULTY

    @property
    def ran(self) -> bool:
        """It produced numbers, right or not, so it can be timed."""
        return self.verdict in ("pass", "wrong")

    def fails(self, strict: bool) -> bool:
        return self.faulty and (strict or not self.known)

    @classmethod
    def of(cls, found: Sequence[Mismatch]) -> Outcome:
        if not found:
            return cls()
        signature = {"tensors": {mismatch.tensor: mismatch.fingerprint for mismatch in found}}
        return cls(verdict="wrong", detail="\n".join(map(str, found)), signature=signature)

    @classmethod
    def failed(cls, failure: Failure) -> Outcome:
        signature = {"cause": failure.cause} if failure.cause else {}
        return cls(verdict=failure.verdict, detail=failure.detail, signature=signature)


def exit_status(outcomes: Sequence[Outcome], strict: bool) -> int:
    if any(outcome.fails(strict) for outcome in outcomes):
        return FOUND_SOMETHING
    return CannotRun.status if all(o.verdict == "unsupported" for o in outcomes) else 0
