"""Forked copies of the script's process, in which its own code or graph can be run again.

Whatever a copy does to weights, gradients or random numbers, the script never sees. It has none of
the script's open files or shared memory, and is ended if it tries to write, connect or start
a program.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import itertools
import os
import pickle
import random
import re
import signal
import sys
import tempfile
from typing import Any, Callable, NoReturn

import paddle

from rnnbench_worker.audit import calls, forking
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.server import die_with_parent

_PATIENCE = 60  # seconds, for all that one copy does
_FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGILL)
_OUTWARD = ("socket.", "subprocess.", "shutil.", "sqlite3.", "os.system", "os.exec", "os.kill")
_CHANGES_FILE = re.compile(
    r"os\.(remove|rename|mkdir|rmdir|link|symlink|truncate|ch(mod|own)|utime)"
)

_give_up: list[Callable[[str], NoReturn]] = []  # in a copy, the last says why it cannot go on


class Raised(Exception):
    """By Paddle or by the script, in a copy."""


def inside() -> bool:
    return bool(_give_up)


def _in_a_librarys_import() -> bool:
    """Such as NumPy's, which may ask `lscpu` about the processor."""
    inner = itertools.takewhile(lambda place: not calls.is_users(place[0]), calls.stack())
    return any(file.startswith("<frozen importlib") for file, _ in inner)


def _is_scratch(path: str) -> bool:
    """Our own folder, or a cache of compiled code, which Numba writes at a kernel's first call."""
    folders = calls.folder, os.devnull, os.environ.get("NUMBA_CACHE_DIR") or os.devnull
    return path.startswith(folders) or "__pycache__" in path.split(os.sep)


def _guard(event: str, arguments: tuple[Any, ...]) -> None:
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or _CHANGES_FILE.fullmatch(event):
        path = arguments[0]
        if isinstance(path, int) or _is_scratch(os.fsdecode(path)):
            return
    elif not event.startswith(_OUTWARD) or _in_a_librarys_import():
        return
    _give_up[-1](f"running it again would repeat what the script does outside: {event}")


def _isolate(kept: set[int]) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the script
    faulthandler.disable()
    for number in (*_FATAL, signal.SIGALRM, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    blank = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor not in (blank, *kept):
            os.dup2(blank, descriptor)
    forking.unshare_memory()
    os.environ["HOME"] = tempfile.tempdir = calls.folder  # `to_static` writes its code there
    sys.dont_write_bytecode = True
    paddle.base.core.set_num_threads(1)  # a pool of threads does not survive a fork
    sys.addaudithook(_guard)
    calls.in_a_copy = True
    signal.alarm(_PATIENCE)


def _fork() -> int:
    if forking.holds_a_card() or paddle.get_device() != "cpu":
        raise Unchecked(
            "checking it takes a fork, which a process on a GPU must not make. "
            "Audit a few steps with CUDA_VISIBLE_DEVICES set to nothing"
        )
    forking.let_threads_rest()
    state, collecting = random.getstate(), gc.isenabled()
    # Off from the copy's first instant, when it still has the script's files. An executor that was
    # collected there would crash for want of its threads, and Paddle reports that on stdout.
    gc.disable()
    pid = -1
    try:
        pid = os.fork()
    finally:
        if pid and collecting:
            gc.enable()
    if not pid:
        die_with_parent()
        random.setstate(state)  # Python seeds it anew in a child
    return pid


def _wait(pid: int) -> None:
    try:
        status = os.waitpid(pid, 0)[1]
    except ChildProcessError:  # the script ignores its children
        return
    if not os.WIFSIGNALED(status):
        return
    number = signal.Signals(os.WTERMSIG(status))
    if number in _FATAL:
        # The fork may be to blame. If the call itself kills, the script's own will show it.
        raise Unchecked(f"the copy of the process that was to check it died of {number.name}")
    raise Unchecked("running it again took too much time or memory")


def _mailbox(pid: int) -> str:
    return os.path.join(calls.folder, f"{pid}.pickle")


def _post(pid: int, message: Any) -> None:
    with open(_mailbox(pid), "wb") as file:
        pickle.dump(message, file, 4)


def _collect(pid: int) -> Any:
    if not os.path.exists(_mailbox(pid)):
        raise Unchecked("run again, it ended the process")
    with open(_mailbox(pid), "rb") as file:
        os.remove(file.name)
        return pickle.load(file)


def _answer(value: Any) -> NoReturn:
    """End a process that `aside` made."""
    _post(os.getpid(), value)
    os._exit(0)


def aside(work: Callable[[], Any]) -> Any:
    """The result of `work` in a copy of this process."""
    pid = _fork()
    if not pid:
        if not inside():
            _isolate(set())
        _give_up.append(lambda reason: _answer(Unchecked(reason)))
        try:
            _answer(work())
        except Unchecked as reason:
            _answer(reason)
        except BaseException as error:
            _answer(Raised(f"{type(error).__name__}: {error}"))
    _wait(pid)
    result = _collect(pid)
    if isinstance(result, Exception):
        raise result
    return result


class Copy:
    """The process as it is now. It sleeps until `finish`, then runs `examine` on the message."""

    def __init__(self, call: Call, examine: Callable[[Any], None]) -> None:
        self.call = call
        woken, self._wake = os.pipe()
        self._pid = _fork()
        if not self._pid:
            self._live(woken, examine)
        os.close(woken)

    def _end(self, reason: str = "") -> NoReturn:
        if reason:
            self.call.unchecked(reason)
        os._exit(0)

    def _live(self, woken: int, examine: Callable[[Any], None]) -> NoReturn:
        _isolate({woken})
        _give_up.append(self._end)
        signal.alarm(0)
        with self.call.checking():
            if os.read(woken, 1) == b"!":
                signal.alarm(_PATIENCE)
                examine(_collect(os.getpid()))
        self._end()

    def _send(self, signal_byte: bytes) -> None:
        with contextlib.suppress(BrokenPipeError), open(self._wake, "wb") as pipe:
            pipe.write(signal_byte)
        with self.call.checking():
            _wait(self._pid)

    def finish(self, message: Any) -> None:
        _post(self._pid, message)
        self._send(b"!")

    def dismiss(self) -> None:
        self._send(b".")
