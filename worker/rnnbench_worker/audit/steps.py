"""Counts the script's steps, and ends the audit of a process."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from typing import Callable, Sequence

from rnnbench_worker.audit import calls, watch
from rnnbench_worker.audit.calls import Call

_last: int | None = None
_finishers: Sequence[Callable[[], None]] = ()
_finished = 0  # the process that has
_exit = os._exit


def _finish() -> None:
    global _finished
    if _finished != os.getpid() and not calls.in_a_copy:
        _finished = os.getpid()
        for finish in _finishers:
            with watch.muted(), Call("other", "the end of the run").checking():
                finish()


def _finish_and_exit(status: int) -> None:
    """A forked process ends in this way."""
    if calls.steps:
        _finish()
    _exit(status)


def count() -> None:
    calls.steps += 1
    if calls.steps == _last:
        _finish()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        calls.write("stopped")
        open(os.path.join(calls.folder, calls.STOPPED), "w").close()
        threading.Event().wait()  # to be killed: no `finally` may save this half-trained model


def start(last: int | None, finishers: Sequence[Callable[[], None]]) -> None:
    global _last, _finishers
    _last, _finishers = last, finishers
    atexit.register(_finish)
    os._exit = _finish_and_exit  # type: ignore[assignment]
