"""Why two builds may differ: their operators' times, their packages and their flags."""

from __future__ import annotations

import statistics

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.steps import LoadedModel
from rnnbench.records.base import encode
from rnnbench.records.build import BuildRecord
from rnnbench.records.comparison import OperatorTimes, Profile
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

_TURNS, _STEPS, _SHOWN = 5, 2, 8

_Value = str | bool | None


def operators(base: Build, new: Build, case: Benchmark) -> Profile:
    """The builds take turns here too, though in spells of several steps."""
    settings = base.settings
    try:
        with base.worker() as first, new.worker() as second:
            turns: list[list[dict[str, float]]] = [[], []]
            for worker in (first, second):
                LoadedModel(worker, case, settings).meet_every_shape()
            for _ in range(_TURNS):
                for worker, profiles in zip((first, second), turns, strict=True):
                    worker.allow(settings.timeout)
                    profiles.append(worker.ask("profile", steps=_STEPS))
    except Failure as failure:
        return Profile(note=f"not measured: {failure}")
    if not all(profiles[0] for profiles in turns):
        return Profile(note="not measured: a build's profiler recorded no operator")
    before, after = (
        {name: statistics.median(p.get(name, 0.0) for p in profiles) for name in profiles[0]}
        for profiles in turns
    )
    names = sorted({*before, *after}, key=lambda n: -abs(after.get(n, 0) - before.get(n, 0)))
    rows = [
        OperatorTimes(name=name, base_seconds=before.get(name), new_seconds=after.get(name))
        for name in names[:_SHOWN]
    ]
    return Profile(operators=tuple(rows))


def environment(base: BuildRecord, new: BuildRecord) -> dict[str, tuple[_Value, _Value]]:
    """Each property, package or flag that differs, with its two values."""

    def flat(build: BuildRecord) -> dict[str, _Value]:
        described = encode(build)
        described.update(described.pop("gpu") or {}, peers=None)
        return {**described.pop("packages"), **described.pop("flags"), **described}

    before, after = flat(base), flat(new)
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: (before.get(name), after.get(name)) for name in names}
