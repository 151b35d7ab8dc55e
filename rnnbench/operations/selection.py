"""Which builds of a range one run measures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rnnbench.support.errors import UsageError
from rnnbench.targets.releases import is_dated
from rnnbench.targets.series import Point


def ends(text: str | None) -> tuple[str | None, str | None]:
    """`A..B`, with either end left open, or one build."""
    parts = [part.strip() or None for part in (text or "..").split("..")]
    if len(parts) > 2 or "..." in (text or ""):
        raise UsageError(f"{text!r} is no range: write FIRST..LAST, as in 2.6.2..3.3.1")
    return parts[0], parts[-1]


def milestones(points: Sequence[Point]) -> list[Point]:
    """The last release of each minor line before 3.0, and every one since; no pre-releases."""
    chosen: dict[object, Point] = {}
    for point in points:
        version = point.place.order[0]
        if not (version.is_prerelease or is_dated(point.place.version)):
            chosen[version if version.major >= 3 else version.release[:2]] = point
    return list(chosen.values())


def shard(text: str) -> slice:
    """Every Nth build, so that old and new ones, which differ in cost, are shared alike."""
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard {text!r}: write I/N with I from 1 to N, as in 2/4")
    return slice(int(found[1]) - 1, None, int(found[2]))
