"""The values that asv tracks for each case, and the asv classes that give them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rnnbench.catalogue.cases import AnyCase
from rnnbench.records.measurement import RELEASED_HASHES, Measurement
from rnnbench.records.metrics import METRICS, TIME, Metric, Unit
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict


class Track(NamedTuple):
    title: str
    unit: str
    read: Callable[[Outcome], float | None]
    version: str | None = None  # if it does not follow the workload's
    fails: bool = False  # on a new fault. The others have a value that shows it


class NewFault(Exception):
    pass


def _track(metric: Metric, *verdicts: Verdict) -> Track:
    def read(result: Outcome) -> float | None:
        if isinstance(result, Measurement) and result.verdict in verdicts:
            return metric.read(result)
        return None

    return Track(metric.title, metric.unit.value, read, fails=verdicts == (Verdict.PASS,))


# A wrong result's time has a graph of its own, so that it can never show as an improvement.
TRACKS = {
    # A verdict on a build of Paddle stays true when a workload's definition changes.
    "track_correctness": Track(
        "1 right, 2 fails, 3 silently wrong",
        "level",
        lambda r: r.verdict.meaning.level or None,
        "1",
    ),
    **{
        f"track_{m.name}": _track(m, *Verdict) if m.unit is Unit.BYTES else _track(m, Verdict.PASS)
        for m in METRICS
    },
    "track_time_when_wrong": _track(TIME, Verdict.WRONG)._replace(title="time of WRONG results"),
}


def asv_version(workload: str, version: str) -> str:
    """The name that stored files have for this version, so that its line goes on unbroken."""
    return RELEASED_HASHES.get((workload, version), version)


def asv_classes(
    module: str,
    every: Sequence[AnyCase],
    result_of: Callable[..., Outcome],
    version_of: Callable[[AnyCase, Track], str | None],
    settings: Settings,
    **members: object,
) -> dict[str, type]:
    """A class for each workload. `result_of` takes what `setup_cache` gave, if any, and a case.

    A track for which `version_of` gives None is left out.
    """
    groups: dict[str, dict[str, AnyCase]] = defaultdict(dict)
    for case in every:
        groups[case.id.family][case.id.within_family] = case

    def method(group: str, track: Track, version: str) -> Callable[..., float]:
        def track_value(self: object, *arguments: str) -> float:
            result = result_of(*arguments[:-1], groups[group][arguments[-1]])
            if track.fails and result.fails(strict=False):  # so that asv exits 2
                raise NewFault(f"{result.id}: {result.verdict}\n{result.detail}\n{result.rerun}")
            value = track.read(result)
            return math.nan if value is None else value

        title = f"{group}: {track.title}"
        vars(track_value).update(unit=track.unit, pretty_name=title, version=version)
        return track_value

    def asv_class(group: str) -> type:
        first = next(iter(groups[group].values()))
        methods = {
            name: method(group, track, version)
            for name, track in TRACKS.items()
            if (version := version_of(first, track))
        }
        shape = {"params": [list(groups[group])], "param_names": ["case"], "__module__": module}
        return type(group, (), {"timeout": 6 * settings.timeout, **shape, **members, **methods})

    return {group: asv_class(group) for group in groups}
