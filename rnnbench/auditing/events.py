"""The log that the watchers write from inside the script."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from rnnbench.records.base import Record
from rnnbench.records.verdict import Verdict
from rnnbench_worker.audit.calls import LOG


class Export(Record, frozen=True, kw_only=True):
    files: tuple[str, str]  # the graph and the weights
    arrays: str  # a file of its inputs, and then its outputs
    inputs: int
    served: bool = False  # the outputs are the script's predictor's, and not the eager model's
    offsets: list[Any] = []  # noqa: RUF012


class Event(Record, frozen=True, kw_only=True):
    # result, raised, exported, exchange or stopped; or enter (the script's call) or check (ours),
    # and then leave
    event: str
    process: int = 0
    thread: int = 0
    rank: str = ""
    step: int = 1
    kind: str = "other"
    subject: str = ""
    places: tuple[tuple[str, int | None], ...] = ()  # from the inside out
    made_at: tuple[str, int | None] | None = None
    traits: frozenset[str] = frozenset()
    replay: Mapping[str, Any] | None = None
    verdict: Verdict = Verdict.UNSUPPORTED
    detail: str = ""
    tensors: tuple[str, ...] = ()  # those that are wrong
    error: float | None = None  # as a share of the right value
    remedy: str | None = None
    export: Export | None = None
    projections: Mapping[str, tuple[float, float]] | None = None  # before and after an exchange


def result(call: Event, verdict: Verdict, detail: str, **more: Any) -> Event:
    return msgspec.structs.replace(call, event="result", verdict=verdict, detail=detail, **more)


def read(folder: Path) -> list[Event]:
    *whole, _unfinished = (folder / LOG).read_bytes().split(b"\n")
    return [msgspec.convert(json.loads(line), Event) for line in whole]


def open_calls(events: Iterable[Event]) -> list[Event]:
    """Of each thread, the innermost watched call or check that has not returned."""
    entered: dict[object, list[Event]] = defaultdict(list)
    for event in events:
        own = entered[event.process, event.thread]
        if event.event in ("enter", "check"):
            own.append(event)
        elif event.event == "leave" and own:
            own.pop()
    return [own[-1] for own in entered.values() if own]
