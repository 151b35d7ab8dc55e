"""Ordered builds between two ends: releases, wheels in a folder, or the commits of a checkout."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from rnnbench.errors import CannotRun, UsageError
from rnnbench.settings import Settings
from rnnbench.targets import cache, releases, tools
from rnnbench.targets.resolve import names_release


@dataclass(frozen=True)
class Point:
    label: str
    identity: str  # changes whenever the build would
    target: Callable[[ExitStack], str]  # makes the build if need be; may raise `CannotRun`


def _ready(label: str, spec: str, identity: str = "") -> Point:
    return Point(label, identity or spec, lambda _: spec)


def _between(points: Sequence[Point], good: int, bad: int) -> list[Point]:
    if good == bad:
        raise UsageError("GOOD and BAD are the same build: name two different ones")
    chosen = list(points[min(good, bad) : max(good, bad) + 1])
    return chosen if good < bad else chosen[::-1]


def of_releases(good: str, bad: str, settings: Settings) -> list[Point]:
    for end in (good, bad):
        if not names_release(end):
            raise UsageError(f"{end!r} is no release. For wheels pass --wheels, for commits --repo")
    ends = [releases.choose(end, settings.gpu, settings.index_url) for end in (good, bad)]
    online = not all(end.date for end in ends)
    offered = releases.offered(settings.gpu, online, settings.index_url)
    specs = {release.name: release.name for release in releases.one_each(offered)}
    specs.update(
        {
            end.name: f"{end.distribution}=={end.version}"
            for end in ends
            if end not in releases.one_each(offered)
        }
    )
    names = sorted(specs, key=Version)
    return _between([_ready(n, specs[n]) for n in names], *(names.index(end.name) for end in ends))


def of_wheels(good: str, bad: str, folder: Path) -> list[Point]:
    """In the order of their versions, then of their build numbers."""
    found = []
    for wheel in folder.glob("*.whl"):
        try:
            found.append((*parse_wheel_filename(wheel.name)[1:3], wheel.name, wheel.absolute()))
        except InvalidWheelFilename:
            tools.log.warning("%s is not named like a wheel, and is left out", wheel.name)
    found.sort()

    def position(end: str) -> int:
        hits = [
            n
            for n, (version, _, name, _) in enumerate(found)
            if Path(end).name in (name, str(version))
        ]
        if len(hits) != 1:
            raise UsageError(
                f"{end!r} matches {len(hits)} wheels in {folder}: give one's file name"
            )
        return hits[0]

    points = [
        _ready(name, str(path), f"{path} {path.stat().st_mtime_ns}") for _, _, name, path in found
    ]
    return _between(points, position(good), position(bad))


def _build_wheel(repo: Path, commit: str, command: str, out: Path) -> None:
    """In a clone of our own, kept between commits so that builds can be incremental."""

    def clone(folder: Path) -> None:
        tools.run(
            ["git", "clone", "--quiet", "--shared", "--no-checkout", "--", repo, folder / "tree"]
        )

    with ExitStack() as leases:
        home = cache.obtain(f"checkout-{cache.digest(repo)}", clone, leases, room=0)
        tree = home / "tree"
        with FileLock(home / "building.lock"):
            tools.log.info("Building %s", commit[:12])
            tools.run(["git", "checkout", "--quiet", "--force", "--detach", commit], cwd=tree)
            started = time.time() - 0.02  # file times lag the clock by up to a tick
            try:
                tools.run(["sh", "-c", command], {"RNNBENCH_WHEEL_DIR": str(out)}, tree)
            finally:
                cache.measure(home)
            left = [w for w in tree.rglob("paddle*.whl") if w.stat().st_mtime >= started]
            if left and not any(out.glob("*.whl")):
                shutil.move(max(left, key=lambda wheel: wheel.stat().st_mtime), out)
    if len(list(out.glob("*.whl"))) != 1:
        raise CannotRun("the build must leave one wheel, in the checkout or in $RNNBENCH_WHEEL_DIR")


def _wheel_of(repo: Path, commit: str, command: str, leases: ExitStack) -> str:
    name = f"wheel-{commit[:12]}-{cache.digest(command)}"
    return str(
        next(cache.obtain(name, partial(_build_wheel, repo, commit, command), leases).glob("*.whl"))
    )


def of_commits(good: str, bad: str, repo: Path, command: str) -> list[Point]:
    """Along first parents, so that a merge counts as one change."""

    def git(*arguments: str) -> list[str]:
        try:
            return tools.run(["git", "-C", repo, *arguments]).splitlines()
        except CannotRun as error:
            raise UsageError(f"cannot read {good}..{bad} in {repo}: {error}") from None

    top = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir")[0])
    ends = [
        git("rev-parse", "--verify", "--end-of-options", f"{end}^{{commit}}")[0]
        for end in (good, bad)
    ]
    for old, new in (ends, ends[::-1]):
        line = git("rev-list", "--reverse", "--first-parent", "--ancestry-path", f"{old}..{new}")
        if line or old == new:
            commits = [old, *line]
            points = [
                Point(c, f"{c} {command}", partial(_wheel_of, top, c, command)) for c in commits
            ]
            return _between(points, *map(commits.index, ends))
    raise UsageError(
        f"neither of {good} and {bad} leads to the other: name two commits of one branch"
    )
