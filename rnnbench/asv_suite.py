"""The benchmarks that a plain `asv run` finds in a history. It measures into the same store."""

from __future__ import annotations

import os
from pathlib import Path

from rnnbench.asv.tracks import Track, asv_classes, asv_version
from rnnbench.catalogue import cases
from rnnbench.catalogue.definitions import version_of
from rnnbench.measuring.measure import REFERENCE
from rnnbench.operations.survey import Plan, survey
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import Place
from rnnbench.results.store import Store
from rnnbench.targets.build import Build
from rnnbench.targets.environment import flags_of
from rnnbench.targets.options import settings_from_environment
from rnnbench.targets.series import ready

_SETTINGS = settings_from_environment()


def _result(case: cases.Case) -> Outcome:
    release = os.environ["RNNBENCH_RELEASE"]
    point = ready(Place.of_release(release).under(flags_of(_SETTINGS)), release)
    store = Store(Path(os.environ["RNNBENCH_RESULTS"]), _SETTINGS)
    with Build.yardstick(os.environ.get("RNNBENCH_REFERENCE", REFERENCE), _SETTINGS) as reference:
        return survey(point, store, Plan([case], reference=reference))[0]


def _version(case: cases.Case, track: Track) -> str | None:
    if track.version or not isinstance(case, cases.Benchmark):
        return track.version
    return asv_version(case.workload.name, version_of(case.workload, _SETTINGS))


def classes(module: str) -> dict[str, type]:
    return asv_classes(module, cases.everything(_SETTINGS), _result, _version, _SETTINGS)
