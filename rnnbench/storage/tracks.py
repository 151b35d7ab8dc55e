"""The values that asv tracks for each benchmark. In all of them, lower is better."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Result = Mapping[str, Any]  # a `Measurement`, as JSON


class Track(NamedTuple):
    title: str
    unit: str
    read: Callable[[Result], float | None]


def _fault_level(result: Result) -> int | None:
    """Never 0, since asv judges by ratios; and a second fault is a step up from a known one."""
    if result["verdict"] == "unsupported":
        return None
    return 1 if result["verdict"] == "pass" else 2 if result["known"] else 3


def _when(verdict: str, name: str) -> Callable[[Result], float | None]:
    return lambda result: result.get(name) if result["verdict"] == verdict else None


def _memory(name: str) -> Callable[[Result], float | None]:
    return lambda result: result.get("memory", {}).get(name)


# A wrong result's time has a graph of its own, so that it can never show as an improvement.
TRACKS = {
    "track_correctness": Track("1 right, 2 known fault, 3 new fault", "level", _fault_level),
    "track_time": Track("time", "seconds", _when("pass", "seconds")),
    "track_time_when_wrong": Track("time of WRONG results", "seconds", _when("wrong", "seconds")),
    "track_ratio": Track(
        "time over the reference build's", "ratio", _when("pass", "reference_ratio")
    ),
    "track_host_memory": Track("peak host memory", "bytes", _memory("host_peak")),
    "track_gpu_memory": Track("peak GPU memory", "bytes", _memory("gpu_peak")),
}


def parameter(case_id: str) -> str:
    """The id without its workload, which names the asv class."""
    return case_id.partition("/")[2]
