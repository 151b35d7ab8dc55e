"""Sharing work between threads. The kernels release the GIL."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import os
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Callable, Sequence

import numpy as np

Task = Callable[[], None]

_FLOPS_PER_THREAD = 2e7  # below this, waking a thread costs more than it saves
_CORES = os.cpu_count() or 1


def thread_count() -> int:
    """Follow OMP_NUM_THREADS, as Paddle does."""
    text = os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0]
    return max(1, min(int(text), _CORES)) if text.isdecimal() else 1


def dealt_out(lengths: Any, flops_per_token: int) -> list[Any]:
    """Each thread's sequences, by falling length. There and back, so each gets as many tokens."""
    worth = int(int(lengths.sum()) * flops_per_token / _FLOPS_PER_THREAD)
    threads = max(1, min(thread_count(), len(lengths), worth))
    order, turn = np.argsort(-lengths, kind="stable"), np.arange(len(lengths)) % (2 * threads)
    owner = np.minimum(turn, 2 * threads - 1 - turn)
    return [order[owner == n] for n in range(threads)]


class _Pool:
    def __init__(self) -> None:
        self._ids: list[int] = []
        self._placed: tuple[int, set[int]] = (0, set())
        self._core = ctypes.CDLL(None).sched_getcpu if sys.platform == "linux" else None
        self._executor = ThreadPoolExecutor(
            _CORES, "rnnbench_kernels", lambda: self._ids.append(threading.get_native_id())
        )

    def _keep_off_this_core(self) -> None:
        """Linux often wakes a thread on its waker's core, and leaves it there for milliseconds."""
        if self._core:
            allowed = os.sched_getaffinity(0)
            wanted = (len(self._ids), allowed - {self._core()} or allowed)
            if wanted != self._placed:
                self._placed = wanted
                for thread in self._ids:
                    os.sched_setaffinity(thread, wanted[1])

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        with contextlib.suppress(OSError):
            self._keep_off_this_core()
        try:
            return self._executor.submit(function, *arguments)
        except RuntimeError as error:
            if "shutdown" not in str(error):
                raise
        # Python closes its pools when the main thread returns, though other threads go on.
        here: Future[Any] = Future()
        here.set_result(function(*arguments))
        return here


@functools.lru_cache(maxsize=None)
def _pool(pid: int) -> _Pool:
    """One for each process, since threads do not survive a fork."""
    return _Pool()


def in_parallel(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    if len(parts) == 1:
        return [function(parts[0])]
    others = [_pool(os.getpid()).submit(function, part) for part in parts[1:]]
    try:
        return [function(parts[0])] + [other.result() for other in others]
    finally:
        wait(others)


def in_stages(stages: Sequence[Sequence[Task]], threads: int) -> None:
    """Run short tasks, each stage's after those of the last, on whichever thread is free.

    Waking an idle core can take longer than a task. So a thread is woken once and then polls, and
    one that comes late finds its work done.
    """
    waiting: collections.deque[tuple[int, Task]] = collections.deque()
    for stage in stages:
        waiting.extend([(len(waiting), task) for task in stage])
    count, stopped = len(waiting), threading.Event()
    done: list[Task] = []

    def reached(tasks: int) -> bool:
        while len(done) < tasks and not stopped.is_set():
            time.sleep(0)
        return not stopped.is_set()

    def work() -> None:
        while True:
            try:
                earlier, task = waiting.popleft()
            except IndexError:
                return
            if not reached(earlier):
                return
            task()
            done.append(task)

    def helper() -> None:
        try:
            work()
        except BaseException:
            stopped.set()
            raise

    helpers = []
    try:
        for _ in range(threads - 1):
            helpers.append(_pool(os.getpid()).submit(helper))
        work()
        reached(count)
    finally:
        if len(done) < count:  # no thread may go on writing once the caller has the error
            stopped.set()
            for finished in wait(helpers).done:
                finished.result()
