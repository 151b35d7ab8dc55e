"""Why two builds may differ: their operators' times, their packages and their flags."""

from __future__ import annotations

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.steps import LoadedModel
from rnnbench.records.base import encode
from rnnbench.records.build import BuildRecord
from rnnbench.records.comparison import OperatorTimes, Profile
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure

_TURNS, _STEPS, _SHOWN = 5, 2, 8

_Value = str | bool | None
# Operators by their names before 3.0.
_RENAMED = {
    "elementwise_add": "add",
    "elementwise_mul": "multiply",
    "elementwise_sub": "subtract",
    "lookup_table": "embedding",
    "mul": "matmul",
    "reduce_mean": "mean",
    "reduce_sum": "sum",
    "reshape2": "reshape",
    "transpose2": "transpose",
}


def _common_name(name: str) -> str:
    """An underscore at the end marks the same operator, working in place."""
    if name == "_grad":
        return "backward of a converted function or a PyLayer"
    stem, gradient = re.subn("_grad$", "", name.rstrip("_").removeprefix("onednn_op."))
    return _RENAMED.get(stem, stem) + "_grad" * gradient


def matched(rows: Iterable[OperatorTimes]) -> list[OperatorTimes]:
    """One row for an operator under all its names. Those that differ most come first."""
    base: dict[str, float] = defaultdict(float)
    new: dict[str, float] = defaultdict(float)
    for row in rows:
        base[_common_name(row.name)] += row.base_seconds or 0
        new[_common_name(row.name)] += row.new_seconds or 0
    return [
        OperatorTimes(name=name, base_seconds=base[name] or None, new_seconds=new[name] or None)
        for name in sorted(base, key=lambda name: -abs(new[name] - base[name]))
    ]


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
    rows = (
        OperatorTimes(name=name, base_seconds=before.get(name), new_seconds=after.get(name))
        for name in sorted({*before, *after})
    )
    return Profile(operators=tuple(matched(rows)[:_SHOWN]))


def environment(base: BuildRecord, new: BuildRecord) -> dict[str, tuple[_Value, _Value]]:
    """Each property, package or flag that differs, with its two values."""

    def flat(build: BuildRecord) -> dict[str, _Value]:
        described = encode(build)
        described.update(described.pop("gpu") or {}, peers=None)
        return {**described.pop("packages"), **described.pop("flags"), **described}

    before, after = flat(base), flat(new)
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: (before.get(name), after.get(name)) for name in names}
