"""The commits between two revisions of Paddle, and a build of each."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from rnnbench.support import tools
from rnnbench.support.errors import CannotRun
from rnnbench.support.progress import log
from rnnbench.support.text import digest
from rnnbench.targets import cache, patches
from rnnbench.targets.patches import Sources, git


class Commit(NamedTuple):
    hash: str
    subject: str
    depth: int


def between(repo: Path, first: str, last: str) -> list[Commit]:
    """Along first parents, so that a merge counts as one change.

    Paddle tags a release on a branch of its own, so a row from there starts where that branched.
    """
    start, end = patches.merge_base(repo, first, last), patches.commit_of(repo, last)
    if backwards := start == end:
        end = patches.commit_of(repo, first)
    elif start != patches.commit_of(repo, first):
        log.warning(
            "%s is not before %s, so their merge base, %s, is used", first, last, start[:12]
        )
    form = "log", "--no-show-signature", "--format=%H %s"
    lines = git(repo, *form, "-1", start)
    lines += git(repo, *form, "--reverse", "--first-parent", "--ancestry-path", f"{start}..{end}")
    depth = int(git(repo, "rev-list", "--count", "--first-parent", start))
    parts = enumerate((line.partition(" ") for line in lines.split("\n")[:-1]), depth)
    found = [Commit(commit, subject, n) for n, (commit, _, subject) in parts]
    return found[::-1] if backwards else found


def changed_kernels(repo: Path, row: Sequence[str]) -> Sources:
    """The kernel files that any commit of the row changes, as they are at its start."""
    span = f"{row[0]}..{row[-1]}"
    names = git(repo, "log", "--format=", "--name-only", "-z", "-m", "--first-parent", span)
    found = {}
    for path in sorted(name for name in set(names.split("\0")) if name.endswith(".cc")):
        with contextlib.suppress(CannotRun):  # it is added later
            found[path] = git(repo, "cat-file", "blob", f"{row[0]}:{path}")
    return {path: text for path, text in found.items() if patches.is_cpu_kernel(path, text)}


def _build_wheel(repo: Path, commit: str, command: str, out: Path) -> None:
    """In a clone of our own, kept between commits so that builds can be incremental."""

    def clone(folder: Path) -> None:
        git(folder, "clone", "--quiet", "--shared", "--no-checkout", "--", repo, "tree")

    # Without a version, Paddle puts the commit's date into the flags of every file.
    version = os.environ.get("PADDLE_VERSION", "0.0.0")
    env = {"RNNBENCH_WHEEL_DIR": str(out), "PADDLE_VERSION": version}
    with ExitStack() as leases:
        home = cache.obtain(cache.CHECKOUT + digest(repo), clone, leases, room=0)
        tree = home / "tree"
        with FileLock(home / "building.lock"):
            log.info("Building %s", commit[:12])
            git(tree, "checkout", "--quiet", "--force", "--detach", commit)
            started = time.time() - 0.02  # file times lag the clock by up to a tick
            try:
                tools.run(["sh", "-c", command], env, tree)
            finally:
                cache.measure(home)
            left = [w for w in tree.rglob("paddle*.whl") if w.stat().st_mtime >= started]
            if left and not any(out.glob("*.whl")):
                shutil.move(max(left, key=lambda wheel: wheel.stat().st_mtime), out)
    if len(list(out.glob("*.whl"))) != 1:
        raise CannotRun("the build must leave one wheel, in the checkout or in $RNNBENCH_WHEEL_DIR")


def wheel_of(repo: Path, commit: str, command: str, recipe: str, leases: ExitStack) -> str:
    top = Path(git(repo, "rev-parse", "--path-format=absolute", "--git-common-dir")[:-1])
    build = partial(_build_wheel, top, commit, command)
    return str(next(cache.obtain(f"wheel-{commit[:12]}-{recipe}", build, leases).glob("*.whl")))
