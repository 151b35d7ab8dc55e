"""The harness's end of one worker process."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.reduction import sendfds
from pathlib import Path
from typing import IO, Any

import psutil

import rnnbench_worker
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.support.errors import BadDeclaration, OutOfMemory
from rnnbench.support.text import printable
from rnnbench.targets.memory_limits import addresses_left, available_memory, oom_kills
from rnnbench_worker.channel import Channel

START_SECONDS = 300.0  # a first import compiles bytecode, perhaps on a network disk
HANG = "hang"  # the cause of a timeout that is the build's own doing
_GLANCE = 0.25
_AMPLE_BYTES = 2**30  # far more than any tiny case needs
_NO_MEMORY = re.compile(
    "MemoryError|bad_alloc|ResourceExhausted|[Cc]an(not|'t) allocate memory|"
    "Memory allocation still failed"  # OpenBLAS, which then exits
)


class Failure(Exception):
    """A request got no answer. `cause` is free of paths and numbers, so it can be recorded."""

    def __init__(self, verdict: Verdict, detail: str, cause: str = "") -> None:
        super().__init__(printable(detail))
        self.verdict, self.detail, self.cause = verdict, printable(detail), cause
        self.culprit = 0  # which of several workers in lockstep

    @property
    def outcome(self) -> Outcome:
        signature = Signature(cause=self.cause)
        return Outcome(verdict=self.verdict, detail=self.detail, signature=signature)


@contextlib.contextmanager
def blamed_on(index: int) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        failure.culprit = index
        raise


def _exception(kind: str, message: str) -> Failure:
    # Paddle puts C++ and Python stacks first and the reason last.
    message = message.rpartition("Error Message Summary:")[2]
    message = re.split(r"(?m)^\s*\w*Error: ", message)[-1]
    message = re.sub(r"\(at \S+\)|at [(\[]/\S+|-{4,}", "", message)
    message = " ".join(re.sub(r"\S*/site-packages/", "", message).split())[:400]
    cause = re.sub(r"\S*[/\d]\S*", "#", re.split(r"\[Hint|But received", message)[0])[:80].strip()
    return Failure(Verdict.ERROR, f"{kind}: {message}", f"{kind}: {cause}")


def _death(status: int) -> Failure:
    if status >= 0:
        return Failure(Verdict.CRASH, f"the worker exited with status {status}", "exit")
    name = next((s.name for s in signal.Signals if s == -status), f"signal {-status}")
    return Failure(Verdict.CRASH, f"the worker was killed by {name}", "signal")


class Worker:
    def __init__(self, connection: socket.socket, log: IO[bytes], wait: Callable[[], int]) -> None:
        self.pid = 0
        self.patience: float | None = None  # seconds that one request may work or sleep
        self.tiny = True  # whether its case needs next to no memory
        self._channel, self._log, self._wait = Channel(connection), log, wait
        self._status: int | None = None
        # What came before is no evidence on this worker. Its forks share its log.
        self._log_start, self._oom_kills = os.fstat(log.fileno()).st_size, oom_kills()
        self.allow(START_SECONDS)

    def allow(self, seconds: float) -> None:
        """Give the coming requests this long, together."""
        self._allowed, self._deadline = seconds, time.monotonic() + seconds

    def ask(self, command: str, **arguments: Any) -> Any:
        with contextlib.suppress(OSError):  # a dead worker is reported by `reply`
            self._channel.send([command, arguments])
        return self.reply()

    def _await_answer(self, patience: float) -> None:
        """Time spent waiting for a core does not count, so a busy machine makes no hang."""
        spent, used = 0.0, None
        while time.monotonic() < self._deadline:
            if select.select([self._channel.socket], [], [], _GLANCE)[0]:
                return
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(self.pid)
                before, used = used, sum(process.cpu_times()[:2])
                asleep = process.status() == psutil.STATUS_SLEEPING
                spent += _GLANCE if asleep or before is None else min(used - before, _GLANCE)
            if spent > patience:
                self.close()
                raise Failure(Verdict.TIMEOUT, f"it hangs: no answer in {patience:g} s", HANG)

    def reply(self) -> Any:
        if self.patience and self.alive:
            self._await_answer(self.patience)
        self._channel.socket.settimeout(max(self._deadline - time.monotonic(), 0.001))
        try:
            answer = self._channel.receive()
        except TimeoutError:
            self.close()
            raise Failure(
                Verdict.TIMEOUT, f"no answer in {self._allowed:g} s (--timeout)", "timeout"
            ) from None
        except (EOFError, OSError):
            status = self.close()
            if status == -signal.SIGKILL and oom_kills() > self._oom_kills:
                raise OutOfMemory("the kernel killed the worker") from None
            if status == -signal.SIGABRT or status > 0:
                self._require_memory_to_spare(self.output(self._log_start))
            raise _death(status) from None
        if "unsupported" in answer:
            raise Failure(Verdict.UNSUPPORTED, answer["unsupported"])
        if "misdeclared" in answer:
            raise BadDeclaration(answer["misdeclared"])
        if "error" in answer:
            self._require_memory_to_spare(" ".join(answer["error"]))
            raise _exception(*answer["error"])
        return answer["value"]

    def _require_memory_to_spare(self, complaint: str) -> None:
        """A failed allocation is the build's fault only if it cannot have needed so much."""
        if sign := _NO_MEMORY.search(complaint):
            spare = min(available_memory(), addresses_left(self.pid))
            if not self.tiny or spare < _AMPLE_BYTES:
                raise OutOfMemory(f"the worker said {sign[0]}")

    def output(self, start: int = 0) -> str:
        """The end of what the process printed."""
        start = max(start, os.fstat(self._log.fileno()).st_size - 8000)
        return os.pread(self._log.fileno(), 8000, start).decode(errors="replace")

    def pin(self, cores: Sequence[int]) -> None:
        if hasattr(os, "sched_setaffinity"):
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                for thread in psutil.Process(self.pid).threads():
                    os.sched_setaffinity(thread.id, cores)

    def signal(self, number: int) -> None:
        if self.pid and self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def close(self) -> int:
        """End the process and all it started; return its exit status."""
        if self._status is None:
            self.signal(signal.SIGKILL)
            self._channel.socket.close()
            self._status = self._wait()
        return self._status

    @property
    def alive(self) -> bool:
        return self._status is None

    @contextlib.contextmanager
    def fork(self) -> Iterator[Worker]:
        """A copy of this process: as separate as a new one, without the wait for the import."""

        def wait() -> int:
            self.allow(60)
            try:
                return int(self.reply())
            except (Failure, OutOfMemory):
                return self.close()

        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):
            self._channel.send(["fork", {}])
            sendfds(self._channel.socket, [theirs.fileno()])
        child = Worker(ours, self._log, wait)
        try:
            child.pid = child.reply()
            yield child
        finally:
            child.close()


@contextlib.contextmanager
def launch(python: Path, env: Mapping[str, str], config: Mapping[str, Any]) -> Iterator[Worker]:
    """Start a worker. Its first `reply` comes once the framework is imported."""
    ours, theirs = socket.socketpair()
    boot = Path(rnnbench_worker.__file__).with_name("boot.py")
    # A worker is killed when it is done with, and cannot tidy up after itself.
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with tempfile.TemporaryFile() as log, scratch, ours:
        with theirs:
            process = subprocess.Popen(
                [python, boot, json.dumps({**config, "socket": theirs.fileno()})],
                env={**env, "TMPDIR": scratch.name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        worker = Worker(ours, log, process.wait)
        worker.pid = process.pid
        try:
            yield worker
        finally:
            worker.close()
