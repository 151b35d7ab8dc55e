"""Runs the script in the build's interpreter, and names the call in which it dies or hangs."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rnnbench.auditing import events, keeper
from rnnbench.auditing.events import Event
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench_worker.audit import calls, notebook, originals, sitecustomize

_FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGILL)
_GLANCE = 0.1  # seconds
_FOR_OTHER_RANKS = 20.0  # seconds in which they may reach the last step too


@dataclass(frozen=True)
class Script:
    script: str
    arguments: Sequence[str] = ()
    module: bool = False
    steps: int | None = None
    keeps_data: bool = False

    @property
    def command(self) -> list[str]:
        runner = [notebook.__file__] if self.script.endswith(".ipynb") else []
        return [*(["-m"] if self.module else runner), self.script, *self.arguments]


@dataclass(frozen=True)
class Run:
    events: list[Event]
    exit_status: int  # minus the signal's number, if one ended it
    stopped: bool  # by `steps`
    restored: Sequence[str]  # files


def _prepare(script: Script, build: Build, folder: Path) -> Path:
    """Return the folder to put on the script's path."""
    (site := folder / "site").mkdir()
    (site / "sitecustomize.py").write_bytes(Path(sitecustomize.__file__).read_bytes())
    packages = {k: v for k, v in build.packages.items() if k != "rnnbench_kernels"}
    config = {"folder": str(folder), "steps": script.steps, "keeps_data": script.keeps_data}
    (site / "config.json").write_text(json.dumps({**config, "packages": packages}))
    for name in (calls.LOG, calls.STACK):
        (folder / name).touch()
    if script.steps:
        (folder / originals.FOLDER).mkdir()
    return site


def _all_have_stopped(folder: Path) -> bool:
    marker = folder / calls.STOPPED
    if not marker.exists():
        return False
    seen = events.read(folder)
    ranks, stopped = ({e.rank for e in seen if e.event == own} for own in ("result", "stopped"))
    return ranks - {""} <= stopped or time.time() - marker.stat().st_mtime > _FOR_OTHER_RANKS


def _hangs(process: subprocess.Popen[bytes], folder: Path, timeout: float) -> bool:
    """Wait until it ends, has taken its steps, or has spent `timeout` in one watched call."""
    looked = time.time()
    while not _all_have_stopped(folder):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GLANCE)
            return False
        if time.time() - max((folder / calls.LOG).stat().st_mtime, looked) > timeout:
            alive, looked = {own.pid for own in keeper.processes(str(folder))}, time.time()
            if any(call.process in alive for call in events.open_calls(events.read(folder))):
                return True
    return False


def _last_place(text: str) -> Event:
    """From Python's own report of a fatal signal."""
    stack = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', text)]
    return Event(event="enter", subject="the script", places=tuple(calls.users_places(stack)))


def _ending(call: Event, verdict: Verdict, what: str) -> Event:
    if call.event == "check":
        return events.result(call, Verdict.UNSUPPORTED, f"our check of the call {what}")
    return events.result(call, verdict, "; ".join(filter(None, [f"the call {what}", call.detail])))


def run(script: Script, build: Build, folder: Path) -> Run:
    python, environment = build.script_interpreter()
    path = filter(None, [str(_prepare(script, build, folder)), environment.get("PYTHONPATH")])
    environment |= {"PYTHONPATH": os.pathsep.join(path), keeper.MARK: str(folder)}
    timeout, hung, restored, status = build.settings.timeout, False, [], 0
    keeping = [sys.executable, "-m", keeper.__name__, str(folder)]
    with subprocess.Popen(keeping, stdin=subprocess.PIPE, start_new_session=True) as guard:
        process = subprocess.Popen([str(python), *script.command], env=environment)
        try:
            hung = _hangs(process, folder, timeout)
        except KeyboardInterrupt as stop:
            if type(stop) is not KeyboardInterrupt:
                raise
            process.wait()  # Ctrl-C reached the script too, and what it has shown is still wanted
        finally:
            stopped = (folder / calls.STOPPED).exists()
            if stopped or process.poll() is None:
                restored = keeper.cut_short(str(folder))
            status = process.wait() * (not stopped)
            guard.communicate(b"done")
    seen, stack = events.read(folder), (folder / calls.STACK).read_text(errors="replace")
    calls_left = events.open_calls(seen)
    if hung:
        what = f"had not returned after {timeout:g} s. If it is only slow, raise --timeout"
        seen += [_ending(call, Verdict.TIMEOUT, what) for call in calls_left]
    elif stack or -status in _FATAL:
        cause = signal.Signals(-status).name if -status in _FATAL else stack.split("\n")[0]
        what = f"kills the process with {cause.removeprefix('Fatal Python error: ')}"
        seen += [_ending(call, Verdict.CRASH, what) for call in calls_left or [_last_place(stack)]]
    return Run(seen, status, stopped, restored)
