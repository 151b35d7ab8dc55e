"""Bisection that steps round builds it cannot judge, and blames none without a second look."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol


class Judge(Protocol):
    def side(self, index: int) -> str:
        """`good`, `bad`, or why this build cannot be placed."""

    def confirm(self, good: int, bad: int) -> bool:
        """Measure afresh whether the change lies between these two."""


@dataclass
class Bracket:
    good: int
    bad: int
    skipped: dict[int, str] = field(default_factory=dict)


def narrow(count: int, judge: Judge) -> Bracket:
    """The change is known to lie between the first build and the last."""
    brackets, skipped = [(0, count - 1)], {}
    while True:
        good, bad = brackets[-1]
        untried = [index for index in range(good + 1, bad) if index not in skipped]
        if not untried:
            break
        middle = min(untried, key=lambda index: abs(2 * index - good - bad))
        side = judge.side(middle)
        if side in ("good", "bad"):
            brackets.append((middle, bad) if side == "good" else (good, middle))
        else:
            skipped[middle] = side
    # If the last bracket does not hold, an earlier step was misled: fall back to one that does.
    while len(brackets) > 1 and not judge.confirm(*brackets[-1]):
        brackets.pop()
    good, bad = brackets[-1]
    return Bracket(good, bad, {index: why for index, why in skipped.items() if good < index < bad})
