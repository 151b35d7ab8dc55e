"""Ordered builds between two ends: releases, wheels in a folder, or the commits of a checkout."""

from __future__ import annotations

import calendar
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from rnnbench.catalogue.cases import Case
from rnnbench.catalogue.keys import key_of
from rnnbench.records.place import History, Place
from rnnbench.records.settings import Settings
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log
from rnnbench.support.stamps import command_digest
from rnnbench.support.text import digest
from rnnbench.targets import commits, compiler, overlay, patches, releases
from rnnbench.targets.patches import Change
from rnnbench.targets.resolve import names_release, resolve


@dataclass(frozen=True)
class Point:
    label: str
    identity: str  # changes whenever the build would
    target: Callable[[ExitStack], str | Change]  # makes the build if need be; may raise `CannotRun`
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
        [ready(releases.place_of(name), specs[name]) for name in names],
        names.index(ends[first].name) if first else 0,
        names.index(ends[last].name) if last else len(names) - 1,
    )


def _contents(wheel: Path) -> tuple[str, int]:
    """A digest, and when it was packed. Its directory is quicker to read than all of it."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            entries = archive.infolist()
        packed = calendar.timegm(max(entry.date_time for entry in entries))
        return digest([(entry.filename, entry.CRC) for entry in entries]), packed
    except (OSError, ValueError, zipfile.BadZipFile):
        return "unreadable", 0


def of_wheels(first: str | None, last: str | None, folder: Path) -> list[Point]:
    """In the order of their versions, then of their build numbers or their times."""
    points = []
    for wheel in folder.absolute().glob("*.whl"):
        try:
            _, version, number, _ = parse_wheel_filename(wheel.name)
        except InvalidWheelFilename:
            log.warning("%s is not named like a wheel, and is left out", wheel.name)
            continue
        source, packed = _contents(wheel)
        position = number[0] if number else packed if version.local else 0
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


def of_commits(
    first: str, last: str, repo: Path, command: str | None, given: Settings
) -> list[Point]:
    """Each is built by `command`, or else laid over a wheel as its change since the oldest."""
    row = commits.between(repo, first, last)
    hashes = [commit.hash for commit in sorted(row, key=lambda commit: commit.depth)]
    if command:
        recipe = command_digest(command)
    else:
        kernels = commits.changed_kernels(repo, hashes)
        with ExitStack() as leases:
            wheel = overlay.installed(resolve(given.onto, given, leases))[1]
        recipe = digest(hashes[0], wheel, kernels, kernels and compiler.identity())

    def target(commit: str, leases: ExitStack) -> str | Change:
        if command:
            return commits.wheel_of(repo, commit, command, recipe, leases)
        return patches.of_commit(repo, hashes[0], commit).also_compiling(kernels)

    place = partial(Place, history=History.BUILDS, source=recipe)
    return [
        Point(
            own.hash,
            f"{own.hash} {recipe}",
            partial(target, own.hash),
            place(label=own.hash[:12], position=own.depth, title=own.subject),
        )
        for own in row
    ]


def between(
    first: str | None,
    last: str | None,
    settings: Settings,
    source: Source,
) -> list[Point]:
    """Both ends included. An end that is None is the first or the last that there is."""
    wheels, repo, command = source.wheels, source.repo, source.command
    if bool(repo) != bool(command) + bool(settings.onto) or (repo and wheels):
        raise UsageError(
            "pass --repo with one of --onto and --build; or --wheels; or none of them, for releases"
        )
    if repo:
        if not first:
            raise UsageError("with --repo, name the first commit, as in v3.3.0..develop")
        return of_commits(first, last or "HEAD", repo, command, settings)
    if wheels or (first or "").endswith(".whl"):
        return of_wheels(first, last, wheels or Path(first or "").parent)
    return of_releases(first, last, settings)
