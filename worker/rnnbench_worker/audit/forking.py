"""What a fork gets wrong if left alone: other threads' work in hand, and shared memory."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import threading
import time

_LONGEST_WAIT = 0.25  # seconds. OpenMP's threads spin for 0.2 after their work
_MOST_COPIED = 32 * 2**20  # bytes of one shared block
_MAP_FIXED = 0x10


def _is_running(thread: str) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb") as status:
        return status.read().rpartition(b")")[2].split()[0] in (b"R", b"D")
    return False  # it has ended


def let_threads_rest() -> None:
    """An executor's threads tidy up after it returns. A lock of theirs stays held in a fork."""
    deadline, own = time.monotonic() + _LONGEST_WAIT, str(threading.get_native_id())
    while time.monotonic() < deadline:
        if not any(_is_running(thread) for thread in set(os.listdir("/proc/self/task")) - {own}):
            return
        time.sleep(0.001)


def holds_a_card() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return b"/dev/nvidia" in maps.read()


def unshare_memory() -> None:
    """Keep this process's writes from a memory-mapped file, and from a data loader's batches.

    A block that is too large to copy is made read-only, so that a write to it ends the process.
    """
    library = ctypes.CDLL(None)
    with open("/proc/self/maps", "rb") as maps:
        shared = [fields[0] for fields in map(bytes.split, maps) if fields[1] == b"rw-s"]
    for block in shared:
        start, end = (int(bound, 16) for bound in block.split(b"-"))
        address, size = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
        if size.value > _MOST_COPIED:
            library.mprotect(address, size, mmap.PROT_READ)
            continue
        content = ctypes.string_at(address, size.value)
        private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        library.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, private, -1, ctypes.c_long(0))
        ctypes.memmove(address, content, size.value)
