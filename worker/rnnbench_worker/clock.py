"""How long a step would have taken with a core to itself."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import resource
import time
from typing import Any, Callable, TypeVar

_Value = TypeVar("_Value")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SIZE, _MAPPED, _IN_USE, _FREE = 0, 4, 7, 8  # places in `struct mallinfo2`
_HEADROOM, _BLOCK = 24 * 2**20, 2**20


def _queued() -> dict[str, int]:
    """For each thread, the nanoseconds that it has been ready to run while another ran."""
    found = {}
    for thread in glob.glob("/proc/self/task/*/schedstat"):
        with contextlib.suppress(OSError), open(thread) as file:
            found[thread] = int(file.read().split()[1])
    return found


def _times_blocked() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def own_seconds(work: Callable[[], float]) -> float:
    """`work` returns the time on the wall clock, from which the waits for the core are taken.

    So sleeping, blocking and page faults count, as they do for a user.
    """
    before, blocked, used = _queued(), _times_blocked(), time.process_time()
    wall = work()
    used = min(time.process_time() - used, wall)
    if _times_blocked() == blocked:
        return used  # all the rest was another's time, even what a hypervisor took unseen
    waited = sum(total - before.get(thread, 0) for thread, total in _queued().items()) * 1e-9
    # Threads that wait at the same time, and a wait just outside `work`, take too much away.
    return max(wall - waited, used)


def timed(work: Callable[[], _Value]) -> tuple[_Value, float]:
    """What `work` returns, and its own seconds."""
    found = []

    def on_the_wall_clock() -> float:
        start = time.perf_counter()
        found.append(work())
        return time.perf_counter() - start

    seconds = own_seconds(on_the_wall_clock)
    return found[0], seconds


class _HeapReport(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


@functools.lru_cache(maxsize=None)
def _mallinfo() -> Any:
    """Looked up once: each lookup leaves an object on the heap, which would split the headroom."""
    report = getattr(ctypes.CDLL(None), "mallinfo2", None)  # glibc 2.33 and later
    if report is not None:
        report.restype = _HeapReport
    return report


def _heap_counts() -> Any:
    report = _mallinfo()
    return None if report is None else report().counts


def heap_in_use() -> int | None:
    """In bytes. A leak shows here at once, while the resident size waits for spare room to fill."""
    counts = _heap_counts()
    return int(counts[_MAPPED] + counts[_IN_USE]) if counts else None


def make_headroom() -> int:
    """Touch pages for the heap to grow into, and return how many bytes it gained.

    A heap that has run each shape still settles by a few MiB at random steps. In a virtual machine
    the first touch of those can take longer than a step.
    """
    counts = _heap_counts()
    if not counts:
        return 0  # only `heap_in_use` would see a leak into the headroom
    size, blocks = counts[_SIZE], []
    for _ in range((counts[_FREE] + _HEADROOM) // _BLOCK):
        blocks.append(b"\1" * _BLOCK)
        if _heap_counts()[_SIZE] >= size + _HEADROOM:
            break
    blocks.clear()
    return max(int(_heap_counts()[_SIZE] - size), 0)


def steady_heap() -> None:
    """glibc moves these limits by the luck of early allocations, which shifts a process by 10%.

    Blocks of over 32 MiB, its own highest limit, are still mapped afresh, and pay their faults.
    """
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
