"""Keeps each file as it was before the script first changed it, for a run that is cut short."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
import re
import shutil
import threading
from typing import Any, Iterator

from rnnbench_worker.audit import calls

FOLDER = "originals"
_MOST_NAMED = 2**30  # bytes. What a command names is seldom its output if it is larger
_busy = threading.local()


def _files(path: str) -> Iterator[str]:
    if os.path.islink(path) or not os.path.isdir(path):
        yield path
        return
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def _keep_file(path: str) -> None:
    if path.startswith((calls.folder, "/dev/", "/proc/", "/sys/")) or "__pycache__" in path:
        return
    kept = os.path.join(calls.folder, FOLDER, hashlib.sha1(os.fsencode(path)).hexdigest())
    with contextlib.suppress(FileExistsError):
        os.symlink(path, kept + ".place")  # also for a new file, so that it is never kept later
        if os.path.islink(path) or os.path.isfile(path):
            shutil.copy2(path, kept + ".part", follow_symlinks=False)
            os.rename(kept + ".part", kept)


def keep(path: Any, folder_descriptor: int = -1, follow: bool = True) -> None:
    if isinstance(path, int):
        return
    start = f"/proc/self/fd/{folder_descriptor}" if folder_descriptor >= 0 else ""
    folder, name = os.path.split(os.path.join(start, os.fsdecode(path)).rstrip(os.sep))
    whole = os.path.join(os.path.realpath(folder), name)
    for file in _files(os.path.realpath(whole) if follow else whole):
        _keep_file(file)


def keep_saved(prefix: Any) -> None:
    """Paddle's own code writes these, which Python does not see."""
    if os.path.isdir(os.path.join(calls.folder, FOLDER)) and isinstance(prefix, (str, os.PathLike)):
        for path in (prefix, *glob.glob(glob.escape(os.fspath(prefix)) + ".*")):
            if not os.path.isdir(path):
                keep(path)


def _keep_named(command: Any) -> None:
    """Another program is not watched either, so it may change whatever it is told of."""
    parts = [command] if isinstance(command, (str, bytes, os.PathLike)) else command[1:]
    words = (
        word
        for part in map(os.fsdecode, parts)
        for word in (part, *re.split(r"[\s;&|<>='\"]", part))
    )
    for path in (path for word in words for path in glob.glob(word)):
        size = 0
        for file in filter(os.path.isfile, _files(path)):
            size += max(os.path.getsize(file), 2**16)
            if size > _MOST_NAMED:
                break
        else:
            keep(path)


def on_event(event: str, given: tuple[Any, ...]) -> None:
    if getattr(_busy, "now", False):
        return
    _busy.now = True
    try:
        if event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR):
            if not os.path.isdir(given[0]):
                keep(given[0])
        elif event in ("os.truncate", "sqlite3.connect") and given[0]:
            keep(given[0])
        elif event == "os.remove":
            keep(given[0], given[1], follow=False)
        elif event == "os.rename":
            keep(given[0], given[2], follow=False)
            keep(given[1], given[3], follow=False)
        elif event in ("os.system", "subprocess.Popen"):
            _keep_named(given[event != "os.system"])
    finally:
        _busy.now = False


def restore(folder: str) -> list[str]:
    """Return the files that had been changed."""
    changed = []
    for place in glob.glob(os.path.join(glob.escape(folder), FOLDER, "*.place")):
        kept, path = place[: -len(".place")], os.readlink(place)
        if not os.path.lexists(kept):
            continue
        then, now = os.lstat(kept), os.lstat(path) if os.path.lexists(path) else None
        if now and (then.st_size, then.st_mtime_ns) == (now.st_size, now.st_mtime_ns):
            continue
        if now and (os.path.islink(kept) or os.path.islink(path)):
            os.remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.copy2(kept, path, follow_symlinks=False)
        changed.append(path)
    return sorted(changed)
