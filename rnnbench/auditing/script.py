"""Runs the script in the build's interpreter, and names the call in which it dies or hangs."""

from __future__ import annotations

import contextlib
import json
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from msgspec.structs import replace

from rnnbench.auditing import events
from rnnbench.auditing.events import Event
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench_worker import boot
from rnnbench_worker.audit import calls

_FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGILL)


@dataclass(frozen=True)
class Script:
    script: str
    arguments: Sequence[str] = ()
    module: bool = False
    steps: int | None = None
    keeps_data: bool = False


@dataclass(frozen=True)
class Run:
    events: list[Event]
    exit_status: int  # minus the signal's number, if one ended it
    stopped: bool  # by `steps`


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With its data loaders. It shares our process group, so that the terminal stays its own."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for child in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
    process.kill()
    process.wait()


def _unfinished(seen: Sequence[Event]) -> Event | None:
    return events.open_call(seen, seen[0].process) if seen else None


def _hangs(process: subprocess.Popen[bytes], folder: Path, timeout: float) -> bool:
    """Wait until it ends, or has spent `timeout` in one watched call."""
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
            return False
        quiet = time.time() - (folder / calls.LOG).stat().st_mtime
        if quiet > timeout and _unfinished(events.read(folder)):
            return True


def _last_place(folder: Path) -> Event:
    """From Python's own report of a fatal signal."""
    text = (folder / calls.STACK).read_text(errors="replace")
    stack = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', text)]
    return Event(event="enter", subject="the script", places=tuple(calls.users_places(stack)))


def _ending(call: Event, verdict: Verdict, what: str) -> Event:
    detail = f"{what}; {call.detail}" if call.detail else what
    return replace(call, event="result", verdict=verdict, detail=detail)


def run(script: Script, build: Build, folder: Path) -> Run:
    python, environment = build.script_interpreter()
    config = {**asdict(script), "folder": str(folder), "packages": build.packages}
    for name in (calls.LOG, calls.STACK):
        (folder / name).touch()
    command = [str(python), boot.__file__, json.dumps({**config, "entry": "audit.boot"})]
    process, timeout = subprocess.Popen(command, env=environment), build.settings.timeout
    try:
        hung = _hangs(process, folder, timeout)
    except KeyboardInterrupt as stop:
        if type(stop) is not KeyboardInterrupt:
            raise
        hung = False  # Ctrl-C reached the script too, and what it has shown is still wanted
        process.wait()
    finally:
        if process.poll() is None:
            _kill(process)
    seen, status = events.read(folder), process.returncode
    call = _unfinished(seen)
    if hung and call:
        what = f"the call had not returned after {timeout:g} s. If it is only slow, raise --timeout"
        seen.append(_ending(call, Verdict.TIMEOUT, what))
    elif -status in _FATAL:
        what = f"the call kills the process with {signal.Signals(-status).name}"
        seen.append(_ending(call or _last_place(folder), Verdict.CRASH, what))
    return Run(seen, status, any(event.event == "stopped" for event in seen))
