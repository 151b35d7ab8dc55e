"""The git repository that asv needs for a history of builds: one tagged commit for each.

A commit has no parent, so its hash depends on its build alone, and results stay valid when another
build arrives in between. Git's replacement refs supply the order and the dates.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from rnnbench.records.place import History, Place
from rnnbench.results.places import tag
from rnnbench.support.errors import CannotRun
from rnnbench.targets import releases

BRANCH = "builds"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


def _people(seconds: int) -> str:
    return "".join(f"{role} rnnbench <> {seconds} +0000\n" for role in ("author", "committer"))


def commit_hash(place: Place) -> str:
    """As git would give it. Results are stored under it, even where there is no git."""
    commit = f"tree {_EMPTY_TREE}\n{_people(0)}\n{tag(place)}\n".encode()
    return hashlib.sha1(b"commit %d\0" % len(commit) + commit).hexdigest()


def _commit(ref: str, place: Place, seconds: int = 0) -> str:
    """In the language of `git fast-import`. Only a replacement, which has a date, has a subject."""
    subject = " ".join([tag(place), *(place.title.split() if seconds else ())])
    return f"commit refs/{ref}\n{_people(seconds)}data <<.\n{subject}\n.\n"


def _git(folder: Path, *arguments: str, text: str = "") -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, input=text, capture_output=True, text=True
        )
    except OSError:
        raise CannotRun("asv needs git, which cannot be run: install it") from None
    if done.returncode:
        raise CannotRun(f"git {arguments[0]} failed: {done.stderr.strip()}")


def write_repository(folder: Path, history: History, places: Iterable[Place]) -> None:
    """Replace `folder`. The history of releases always has all that are on record."""
    dates = {
        r.name: r.date for r in releases.one_each(releases.offered()) if history is History.RELEASES
    }
    every = {place.label: place for place in [*map(Place.of_release, dates), *places]}
    stream, from_last, seconds = "", "", 1577836800
    for place in sorted(every.values(), key=lambda place: place.order):
        if date := dates.get(place.label):
            seconds = max(seconds, int(datetime.fromisoformat(f"{date}T00:00+00:00").timestamp()))
        seconds += 1
        stream += _commit(f"tags/{tag(place)}", place)
        stream += _commit(f"replace/{commit_hash(place)}", place, seconds) + from_last
        from_last = f"from refs/tags/{tag(place)}\n"

    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".timeline") as scratch:
        new = Path(scratch, "git")
        new.mkdir()
        _git(new, "init", "--quiet", "--bare", "--template=", f"--initial-branch={BRANCH}")
        _git(new, "fast-import", "--quiet", text=f"{stream}reset refs/heads/{BRANCH}\n{from_last}")
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)
