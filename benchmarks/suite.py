"""One asv class for each workload, with its implementations, phases and variants as parameter."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from rnnbench.asv.tracks import Track, asv_classes, asv_version
from rnnbench.catalogue import cases
from rnnbench.catalogue.definitions import version_of
from rnnbench.measuring.measure import REFERENCE, measure
from rnnbench.records.base import decode, encode
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.settings import DEFAULTS
from rnnbench.results.store import Store
from rnnbench.support import tools
from rnnbench.support.files import read_json, write_json
from rnnbench.support.text import digest, file_name
from rnnbench.targets.build import Build
from rnnbench.targets.environment import flags_of
from rnnbench.targets.options import settings_from_environment

_SETTINGS = settings_from_environment()


def _keep_for_the_pages(result: Measurement, build: Build) -> Outcome:
    """asv's files have no room for quartiles, or for the build's record.

    The store also sets the time at the pace of those before it, so asv compares their ratios.
    """
    if commit := os.environ.get("ASV_COMMIT"):
        root = Path(os.environ["ASV_CONF_DIR"])
        depth = int(tools.run(["git", "rev-list", "--count", commit], cwd=root))
        subject = tools.run(["git", "show", "--no-patch", "--format=%s", commit], cwd=root).strip()
        paddle = build.describe().version or ""
        place = Place(
            history=History.SUITE, label=commit[:8], version=paddle, position=depth, title=subject
        )
        store = Store(root / "results", _SETTINGS)
        return store.add(place.under(build.spec.flags), result, build.record)
    return result


def _measured(folder: str, case: cases.Benchmark) -> Measurement:
    """asv asks for each value in a process of its own. All must come from one checked run."""
    path = Path(folder, file_name(case.id) + ".json")
    if not path.exists():
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(os.environ.get("RNNBENCH_TARGET"), _SETTINGS))
            name = os.environ.get("RNNBENCH_REFERENCE") or REFERENCE
            result = measure(build, case, stack.enter_context(Build.yardstick(name, _SETTINGS)))
            write_json(path, encode(_keep_for_the_pages(result, build)))
    return decode(read_json(path), Measurement)


def _setup_cache(self: object) -> str:
    """asv gives this a new folder for each commit, and removes it afterwards."""
    return os.getcwd()


def _version(case: cases.Benchmark, track: Track) -> str:
    version = asv_version(case.workload.name, version_of(case.workload, _SETTINGS))
    if flags := flags_of(_SETTINGS):
        version += f"-{digest(flags)}"
    # Results under other settings must not join these, even if asv.conf.json does not name them.
    if _SETTINGS.conditions == DEFAULTS.conditions:
        return version
    return f"{version}-{_SETTINGS.size}-{_SETTINGS.device}-{_SETTINGS.threads}"


_CASES = cases.on_paddle(cases.benchmarks(_SETTINGS))
globals().update(
    asv_classes(__name__, _CASES, _measured, _version, _SETTINGS, setup_cache=_setup_cache)
)
