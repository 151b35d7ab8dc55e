"""The log that the watchers write from inside the script."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from rnnbench.records.base import Record
from rnnbench.records.verdict import Verdict
from rnnbench_worker.audit.calls import LOG


class Event(Record, frozen=True, kw_only=True):
    event: str  # started, enter, leave, raised, result or stopped
    process: int = 0
    kind: str = "other"
    subject: str = ""
    places: tuple[tuple[str, int | None], ...] = ()  # from the inside out
    traits: frozenset[str] = frozenset()
    replay: Mapping[str, Any] | None = None
    verdict: Verdict = Verdict.UNSUPPORTED
    detail: str = ""
    tensors: tuple[str, ...] = ()  # those that are wrong


def read(folder: Path) -> list[Event]:
    *whole, _unfinished = (folder / LOG).read_bytes().split(b"\n")
    return [msgspec.json.decode(line, type=Event) for line in whole]


def open_call(events: Iterable[Event], process: int) -> Event | None:
    """The innermost watched call that has not returned."""
    entered = []
    for event in events:
        if event.process == process and event.event == "enter":
            entered.append(event)
        elif event.process == process and event.event == "leave":
            entered.pop()
    return entered[-1] if entered else None
