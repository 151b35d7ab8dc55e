"""Sharing work between threads. The kernels release the GIL."""

from __future__ import annotations

import collections
import functools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Callable, Sequence

Task = Callable[[], None]

_CORES = os.cpu_count() or 1


def thread_count() -> int:
    """Follow OMP_NUM_THREADS, as Paddle does."""
    text = os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0]
    return max(1, min(int(text), _CORES)) if text.isdecimal() else 1


@functools.lru_cache(maxsize=None)
def _pool(pid: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_CORES, "rnnbench_kernels")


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
