"""Other ways to run a benchmark, in which a slowdown may show that its usual settings hide."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.records.settings import Settings
from rnnbench.targets.host import usable_cores
from rnnbench.targets.room import how_many_fit

_GROWTH = 4


class Condition(NamedTuple):
    name: str
    case: Benchmark
    settings: Settings
    threshold: float = 0.1


def _representatives(timed: Sequence[Benchmark]) -> list[Benchmark]:
    """Each workload's training: in its unit implementation, if that is among them."""
    training = sorted((c for c in timed if c.train), key=lambda c: c.name != c.workload.unit)
    return list({case.workload.name: case for case in reversed(training)}.values())[::-1]


def _other_size(case: Benchmark, name: str, settings: Settings) -> int:
    """Larger, if two of those fit in memory. A smaller one shows how the time scales too."""
    size = case.dims(settings)[name]
    larger = dataclasses.replace(case, own_dims={name: size * _GROWTH})
    return size * _GROWTH if how_many_fit(larger, settings) > 1 else max(size // _GROWTH, 1)


def conditions(timed: Sequence[Benchmark], settings: Settings) -> Iterator[Condition]:
    for case in _representatives(timed) if settings.size != "tiny" else ():
        dims, grows = case.dims(settings), case.workload.grows
        resized = (
            {"batch": 1} if dims.get("batch", 1) > 1 else {},
            {grows: _other_size(case, grows, settings)} if grows else {},
        )
        for own in filter(None, resized):
            ((name, size),) = own.items()
            yield Condition(f"at {name} {size}", dataclasses.replace(case, own_dims=own), settings)
        if settings.device.gpu:
            continue
        # By luck alone, that heap makes one process a tenth slower than its twin.
        yield Condition("with glibc's own heap", case, replace(settings, steady_heap=False), 0.2)
        if settings.threads == 1 < len(usable_cores()):
            yield Condition("on 2 threads", case, replace(settings, threads=2), 0.2)
