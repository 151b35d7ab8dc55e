"""The cache of installed builds: bounded on disk, shared between runs, safe to interrupt.

An entry is complete once its `ready.json` exists. Users of an entry share its `.use` lock, and
whoever removes it must hold that lock alone. The kernel drops the locks of a killed process.
"""

from __future__ import annotations

import contextlib
import fcntl
import math
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from rnnbench.records.base import SCHEMA, Count, Record
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.files import expanded, require_writable, write_json
from rnnbench.support.text import amount, file_name

CHECKOUT = "checkout-"  # starts the name of a clone, whose build folder may have taken hours
_READY = "ready.json"
_LARGEST_BUILD = 3 * 2**30


def root() -> Path:
    chosen = os.environ.get("RNNBENCH_CACHE")
    return expanded(chosen) if chosen else platformdirs.user_cache_path("rnnbench")


def budget() -> float:
    text = os.environ.get("RNNBENCH_CACHE_GB", "20")
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text) * 2**30
    raise UsageError(f"RNNBENCH_CACHE_GB={text!r}: give a number of GiB, such as 20")


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used: float
    ready: bool


class _Ready(Record, frozen=True):
    bytes: Count


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def entries() -> list[Entry]:
    """Least recently used first. Only folders that have a lock of ours count."""
    found = []
    for lock in (root() / "builds").glob("*.use"):
        path, marker = lock.with_suffix(""), lock.with_suffix("") / _READY
        try:
            size = msgspec.json.decode(marker.read_bytes(), type=_Ready).bytes
            found.append(Entry(path, size, marker.stat().st_mtime, True))
        except (OSError, msgspec.DecodeError):
            if path.is_dir():
                found.append(Entry(path, _size(path), 0.0, marker.exists()))
    return sorted(found, key=lambda entry: entry.used)


@contextlib.contextmanager
def _lock(path: Path, suffix: str, mode: int) -> Iterator[int]:
    with open(f"{path}.{suffix}", "a") as file:
        fcntl.flock(file, mode)
        yield file.fileno()


def remove(entry: Entry) -> bool:
    """False if some run is using it."""
    alone = fcntl.LOCK_EX | fcntl.LOCK_NB
    try:
        with _lock(entry.path, "use", alone), _lock(entry.path, "install", alone):
            (entry.path / _READY).unlink(missing_ok=True)
            shutil.rmtree(entry.path, ignore_errors=True)
    except BlockingIOError:
        return False
    return True


def clear() -> tuple[list[Entry], list[Entry]]:
    """Return the entries that were removed, and those that are in use."""
    present = entries()
    removed = [entry for entry in present if remove(entry)]
    return removed, [entry for entry in present if entry not in removed]


def trim(room: int = 0) -> None:
    """Evict until `room` more bytes fit in the budget, and sweep up interrupted installs."""
    present = [own for own in entries() if not (own.ready and own.path.name.startswith(CHECKOUT))]
    total, limit = sum(entry.size for entry in present) + room, budget()
    for entry in present:
        if (total > limit or not entry.ready) and remove(entry):
            total -= entry.size


def measure(path: Path) -> None:
    """Record a complete entry's size."""
    write_json(path / _READY, {"schema": SCHEMA, "bytes": _size(path)})


def obtain(
    name: str,
    make: Callable[[Path], object],
    leases: contextlib.ExitStack,
    needs: str = _READY,
    room: int = _LARGEST_BUILD,
) -> Path:
    """Return the entry's folder, made if it is missing or its file `needs` has gone."""
    path = root() / "builds" / file_name(name)
    require_writable(path.parent, "RNNBENCH_CACHE")
    leases.callback(trim)  # runs once the lease is over, so a small budget holds between runs
    leases.enter_context(_lock(path, "use", fcntl.LOCK_SH))
    with _lock(path, "install", fcntl.LOCK_EX) as lock:
        if not ((path / _READY).exists() and (path / needs).exists()):
            shutil.rmtree(path, ignore_errors=True)
            trim(room)
            if (free := shutil.disk_usage(path.parent).free) < room:
                raise CannotRun(
                    f"only {amount(free)} are free under {root()}, and an install may take "
                    f"{amount(room)}: run `rnnbench cache clear`, or set RNNBENCH_CACHE"
                )
            path.mkdir()
            tools.inherited_locks.add(lock)
            try:
                make(path)
            except BaseException:
                shutil.rmtree(path, ignore_errors=True)
                raise
            finally:
                tools.inherited_locks.discard(lock)
            measure(path)
        (path / _READY).touch()
    return path
