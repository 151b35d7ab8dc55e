"""The values that asv tracks for each benchmark. In all of them, lower is better."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rnnbench.cases import AnyCase
from rnnbench.settings import Settings

Result = Mapping[str, Any]  # a `Measurement`, as JSON

# Never 0, since asv judges by ratios.
LEVELS = {"pass": 1, "error": 2, "crash": 2, "timeout": 2, "wrong": 3, "flaky": 3}


class Track(NamedTuple):
    title: str
    unit: str
    read: Callable[[Result], float | None]


def _when(verdict: str, name: str) -> Callable[[Result], float | None]:
    return lambda result: result.get(name) if result["verdict"] == verdict else None


def _memory(name: str) -> Callable[[Result], float | None]:
    return lambda result: result.get("memory", {}).get(name)


# A wrong result's time has a graph of its own, so that it can never show as an improvement.
TRACKS = {
    "track_correctness": Track(
        "1 right, 2 fails, 3 silently wrong", "level", lambda result: LEVELS.get(result["verdict"])
    ),
    "track_time": Track("time", "seconds", _when("pass", "seconds")),
    "track_time_when_wrong": Track("time of WRONG results", "seconds", _when("wrong", "seconds")),
    "track_ratio": Track(
        "time over the reference build's", "ratio", _when("pass", "reference_ratio")
    ),
    "track_host_memory": Track("peak host memory", "bytes", _memory("host_peak")),
    "track_gpu_memory": Track("peak GPU memory", "bytes", _memory("gpu_peak")),
}


def verdict_version(track: str) -> str | None:
    """A verdict on a build of Paddle stays true when a workload's definition changes."""
    return "1" if track == "track_correctness" else None


def parameter(case_id: str) -> str:
    """The id without its first part, which names the asv class."""
    return case_id.partition("/")[2]


def asv_classes(
    module: str,
    every: Sequence[AnyCase],
    result_of: Callable[..., Result],
    version_of: Callable[[AnyCase, str], str | None],
    settings: Settings,
    **members: object,
) -> dict[str, type]:
    """A class for each workload. `result_of` takes what `setup_cache` gave, if any, and a case.

    A track for which `version_of` gives None is left out.
    """
    groups: dict[str, dict[str, AnyCase]] = defaultdict(dict)
    for case in every:
        groups[case.id.partition("/")[0]][parameter(case.id)] = case

    def method(group: str, track: Track, version: str) -> Callable[..., float]:
        def track_value(self: object, *arguments: str) -> float:
            value = track.read(result_of(*arguments[:-1], groups[group][arguments[-1]]))
            return math.nan if value is None else value

        title = f"{group}: {track.title}"
        vars(track_value).update(unit=track.unit, pretty_name=title, version=version)
        return track_value

    def asv_class(group: str) -> type:
        first = next(iter(groups[group].values()))
        methods = {
            name: method(group, track, version)
            for name, track in TRACKS.items()
            if (version := version_of(first, name))
        }
        shape = {"params": [list(groups[group])], "param_names": ["case"], "__module__": module}
        return type(group, (), {"timeout": 6 * settings.timeout, **shape, **members, **methods})

    return {group: asv_class(group) for group in groups}
