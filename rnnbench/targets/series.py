"""Ordered builds between two ends: releases, wheels in a folder, or the commits of a checkout."""

from __future__ import annotations

import shutil
import time
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from rnnbench.catalogue.cases import Case
from rnnbench.catalogue.keys import key_of
from rnnbench.records.place import History, Place
from rnnbench.records.settings import Settings
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log
from rnnbench.support.stamps import command_digest
from rnnbench.support.text import digest
from rnnbench.targets import cache, releases
from rnnbench.targets.resolve import names_release


@dataclass(frozen=True)
class Point:
    label: str
    identity: str  # changes whenever the build would
    target: Callable[[ExitStack], str]  # makes the build if need be; may raise `CannotRun`
    place: Place

    def key(self, case: Case, settings: Settings) -> str:
        """Had without making the build, so that one that is done need not be made."""
        return key_of((self.identity, settings.index_url), case, settings)


@dataclass(frozen=True)
class Source:
    """Where builds come from. With none of these, they are releases."""

    wheels: Path | None = None
    repo: Path | None = None
    command: str | None = None  # builds a wheel from a commit of `repo`


def ready(place: Place, spec: str) -> Point:
    return Point(place.label, f"{spec} {place.source}", lambda _: spec, place)


def _between(points: Sequence[Point], first: int, last: int) -> list[Point]:
    chosen = list(points[min(first, last) : max(first, last) + 1])
    return chosen if first < last else chosen[::-1]


def of_releases(first: str | None, last: str | None, settings: Settings) -> list[Point]:
    ends = {}
    for end in filter(None, (first, last)):
        if not names_release(end):
            raise UsageError(f"{end!r} is no release. For wheels pass --wheels, for commits --repo")
        ends[end] = releases.choose(end, settings.device.gpu, settings.index_url)
    online = last is None or not all(end.date for end in ends.values())
    offered = releases.one_each(releases.offered(settings.device.gpu, online, settings.index_url))
    specs = {release.name: release.name for release in offered}
    specs.update(
        {e.name: f"{e.distribution}=={e.version}" for e in ends.values() if e not in offered}
    )
    names = sorted(specs, key=Version)
    if not names:
        raise CannotRun("the index offers no release: check --index-url and the network")
    return _between(
        [ready(Place.of_release(name), specs[name]) for name in names],
        names.index(ends[first].name) if first else 0,
        names.index(ends[last].name) if last else len(names) - 1,
    )


def _contents(wheel: Path) -> str:
    """From the checksums in its directory, which is quicker than reading it all."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            return digest([(entry.filename, entry.CRC) for entry in archive.infolist()])
    except (OSError, zipfile.BadZipFile):
        return "unreadable"


def of_wheels(first: str | None, last: str | None, folder: Path) -> list[Point]:
    """In the order of their versions, then of their build numbers."""
    points = []
    for wheel in folder.absolute().glob("*.whl"):
        try:
            _, version, number, _ = parse_wheel_filename(wheel.name)
        except InvalidWheelFilename:
            log.warning("%s is not named like a wheel, and is left out", wheel.name)
            continue
        position, source = number[0] if number else 0, _contents(wheel)
        place = Place(
            history=History.BUILDS,
            label=wheel.name,
            version=str(version),
            position=position,
            source=source,
        )
        points.append(ready(place, str(wheel)))
    if not points:
        raise UsageError(f"there are no wheels in {folder}: check --wheels")
    points.sort(key=lambda point: point.place.order)

    def index(end: str) -> int:
        hits = [n for n, p in enumerate(points) if Path(end).name in (p.label, p.place.version)]
        if len(hits) != 1:
            raise UsageError(
                f"{end!r} matches {len(hits)} wheels in {folder}: give one's file name"
            )
        return hits[0]

    return _between(points, index(first) if first else 0, index(last) if last else len(points) - 1)


def _build_wheel(repo: Path, commit: str, command: str, out: Path) -> None:
    """In a clone of our own, kept between commits so that builds can be incremental."""

    def clone(folder: Path) -> None:
        tools.run(
            ["git", "clone", "--quiet", "--shared", "--no-checkout", "--", repo, folder / "tree"]
        )

    with ExitStack() as leases:
        home = cache.obtain(f"checkout-{digest(repo)}", clone, leases, room=0)
        tree = home / "tree"
        with FileLock(home / "building.lock"):
            log.info("Building %s", commit[:12])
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


def _wheel_of(repo: Path, commit: str, command: str, recipe: str, leases: ExitStack) -> str:
    name = f"wheel-{commit[:12]}-{recipe}"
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
    recipe = command_digest(command)
    ends = [
        git("rev-parse", "--verify", "--end-of-options", f"{end}^{{commit}}")[0]
        for end in (good, bad)
    ]
    for old, new in (ends, ends[::-1]):
        line = git("rev-list", "--reverse", "--first-parent", "--ancestry-path", f"{old}..{new}")
        if line or old == new:
            commits = [old, *line]
            depth = int(git("rev-list", "--count", "--first-parent", old)[0])
            points = [
                Point(
                    commit,
                    f"{commit} {recipe}",
                    partial(_wheel_of, top, commit, command, recipe),
                    Place(
                        history=History.BUILDS,
                        label=commit[:12],
                        position=position,
                        source=recipe,
                    ),
                )
                for position, commit in enumerate(commits, depth)
            ]
            return _between(points, *map(commits.index, ends))
    raise UsageError(
        f"neither of {good} and {bad} leads to the other: name two commits of one branch"
    )


def between(
    first: str | None,
    last: str | None,
    settings: Settings,
    source: Source,
) -> list[Point]:
    """Both ends included. An end that is None is the first or the last that there is."""
    wheels, repo, command = source.wheels, source.repo, source.command
    if bool(repo) != bool(command) or (repo and wheels):
        raise UsageError("pass --repo together with --build, or --wheels, or neither for releases")
    if repo and command:
        if not first:
            raise UsageError("with --repo, name the first commit, as in v3.3.0..develop")
        return of_commits(first, last or "HEAD", repo, command)
    if wheels or (first or "").endswith(".whl"):
        return of_wheels(first, last, wheels or Path(first or "").parent)
    return of_releases(first, last, settings)
