"""One asv class for each workload, with its implementations, phases and variants as parameter."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.measuring.measure import measure
from rnnbench.settings import Settings
from rnnbench.storage.files import read_json, write_json
from rnnbench.storage.tracks import TRACKS, Track, parameter
from rnnbench.text import file_name

_SETTINGS = Settings.from_environment()
_CASES = {case.id: case for case in cases.benchmarks(_SETTINGS) if case.framework == "paddle"}


def _measured(folder: str, case_id: str) -> Any:
    """asv asks for each value in a process of its own. All must come from one checked run."""
    path = Path(folder, file_name(case_id) + ".json")
    if not path.exists():
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(os.environ.get("RNNBENCH_TARGET"), _SETTINGS))
            spec = os.environ.get("RNNBENCH_REFERENCE")
            reference = stack.enter_context(Build(spec, _SETTINGS)) if spec else None
            write_json(path, asdict(measure(build, _CASES[case_id], reference=reference)))
    return read_json(path)


def _setup_cache(self: object) -> str:
    """asv gives this a new folder for each commit, and removes it afterwards."""
    return os.getcwd()


def _method(workload: str, track: Track) -> Callable[[object, str, str], float]:
    def track_value(self: object, folder: str, case: str) -> float:
        value = track.read(_measured(folder, f"{workload}/{case}"))
        return math.nan if value is None else value

    vars(track_value).update(unit=track.unit, pretty_name=f"{workload}: {track.title}")
    return track_value


def _class(name: str) -> type:
    own = [case for case in _CASES.values() if case.workload.name == name]
    version = cases.definition_version(own[0].workload, _SETTINGS)
    # Results under other settings must not join these, even if asv.conf.json does not name them.
    default = _SETTINGS.record() == Settings().record()
    members: dict[str, object] = {
        "params": [[parameter(case.id) for case in own]],
        "param_names": ["case"],
        "version": version
        if default
        else f"{version}-{_SETTINGS.size}-{_SETTINGS.device}-{_SETTINGS.threads}",
        "timeout": 6 * _SETTINGS.timeout,
        "setup_cache": _setup_cache,
        "__module__": __name__,
    }
    return type(
        name, (), {**members, **{key: _method(name, track) for key, track in TRACKS.items()}}
    )


globals().update({name: _class(name) for name in {c.workload.name for c in _CASES.values()}})
