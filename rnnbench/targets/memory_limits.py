"""How much memory we may still take, and whether the kernel has killed for want of it."""

from __future__ import annotations

import contextlib
import math
import re
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

ROOT = Path("/")
FRAMEWORK_ADDRESSES = 2**30  # what a worker has mapped before any case, most of it libraries

# By the controller's name in /proc/self/cgroup, which version 2 leaves empty.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _field(path: Path, name: str) -> int:
    found = re.search(rf"^{name}:?\s+(\d+)", _text(path), re.M)
    return int(found[1]) if found else 0


def _room_in_cgroups() -> Iterator[int]:
    """In our own and each above it. A container sees its own at the top, and no others."""
    lines = re.findall(r"^\d+:(|memory):/(.*)", _text(ROOT / "proc/self/cgroup"), re.M)
    for controller, own in lines:
        limit, usage, prefix = _CGROUP_FILES[controller]
        for group in (own, *Path(own).parents):
            folder = ROOT / "sys/fs/cgroup" / controller / group
            with contextlib.suppress(ValueError):  # it has no limit, or is not to be seen
                room = int(_text(folder / limit)) - int(_text(folder / usage))
                reclaimable = (f"{prefix}active_file", f"{prefix}inactive_file")
                yield max(0, room + sum(_field(folder / "memory.stat", n) for n in reclaimable))


def available_memory() -> int:
    """For all our processes together."""
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups()])


def addresses_left(worker: int = 0) -> float:
    """What `ulimit -v` leaves to one worker: to a new one, or to this one at its fullest."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    peak = 1024 * _field(ROOT / f"proc/{worker}/status", "VmPeak")
    return max(0, limit - max(peak, FRAMEWORK_ADDRESSES))


def oom_kills() -> int:
    """Since the machine started, those under a cgroup's limit included."""
    return _field(ROOT / "proc/vmstat", "oom_kill")
