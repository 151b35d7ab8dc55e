"""Keeps each result of a command on disk as it is made, so that `--resume` can go on from there.

A journal is a file in the cache, with one line of JSON for each result, under the result's key.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from rnnbench import __version__
from rnnbench.records.base import SCHEMA, decode, encode
from rnnbench.records.settings import Settings
from rnnbench.support.progress import log
from rnnbench.support.text import digest
from rnnbench.targets import cache
from rnnbench.targets.environment import flags_of

_Result = TypeVar("_Result")


def _lock(path: Path) -> FileLock | None:
    """None if a command that is still running has it."""
    lock = FileLock(cache.root() / "locks" / path.stem, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock


class Journal:
    """The front end makes one, the operation opens it, and the front end discards it at the end."""

    def __init__(self, resume: bool = False) -> None:
        self.resume = resume
        self.token = uuid.uuid4().hex[:8]  # stays the same when the command is resumed
        self.kept = 0  # results that are on disk
        self._entries: dict[str, Any] = {}
        self._held: FileLock | None = None
        self._command = ""
        self._writing = threading.Lock()

    def _attempts(self) -> list[Path]:
        """The journals of this same command, the most advanced first."""
        found = (cache.root() / "journals").glob(f"{self._command}-*.jsonl")
        return sorted(found, key=lambda path: -path.stat().st_size)

    def open(self, settings: Settings, *arguments: object) -> None:
        """`arguments` are all else that tells this command from another."""
        self._command = digest(__version__, os.getcwd(), settings, flags_of(settings), arguments)
        with contextlib.suppress(OSError):
            for path in self._attempts() if self.resume else ():
                if lock := _lock(path):
                    self.token, self._held = path.stem.rpartition("-")[2], lock
                    self._read(path)
                    log.warning("Resuming, with %d results from before", self.kept)
                    break

    def _read(self, path: Path) -> None:
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError):  # cut short by a kill
                entry = json.loads(line)
                if entry["schema"] == SCHEMA:
                    self._entries[entry["key"]] = entry["result"]
        self.kept = len(self._entries)

    def _append(self, key: str, result: object) -> None:
        path = cache.root() / "journals" / f"{self._command}-{self.token}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._held = self._held or _lock(path)
        with path.open("a") as file:
            # The line break comes first, to close a line that was cut short.
            file.write("\n" + json.dumps({"schema": SCHEMA, "key": key, "result": result}))
            file.flush()
            os.fsync(file.fileno())
        self.kept += 1

    def recall(self, key: object, kind: type[_Result], measure: Callable[[], _Result]) -> _Result:
        """The result kept under `key`, or else a new one, which is first put on disk."""
        name = digest(key)
        with contextlib.suppress(KeyError, ValueError):
            return decode(self._entries[name], kind)
        result = measure()
        try:
            with self._writing:
                self._append(name, encode(result))
        except OSError as error:
            if self.kept == len(self._entries):  # the first that could not be kept
                log.warning("No --resume will be possible: %s. Set RNNBENCH_CACHE", error)
        self._entries[name] = encode(result)
        return result

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._held:
                self._held.release()

    def discard(self) -> None:
        """Once the results have been delivered. Abandoned attempts at the same command go too."""
        self.close()
        self.kept = 0
        with contextlib.suppress(OSError):
            for path in self._attempts() if self._command else ():
                if lock := _lock(path):
                    path.unlink()
                    lock.release()
                    Path(lock.lock_file).unlink(missing_ok=True)
