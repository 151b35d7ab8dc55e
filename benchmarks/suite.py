"""One asv class for each workload, with its implementations, phases and variants as parameter."""

from __future__ import annotations

import contextlib
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.measuring.measure import Measurement, measure
from rnnbench.settings import Settings
from rnnbench.storage.files import read_json, write_json
from rnnbench.storage.logbook import Logbook
from rnnbench.storage.places import SUITE, Place
from rnnbench.storage.tracks import asv_classes
from rnnbench.targets import tools
from rnnbench.text import file_name

_SETTINGS = Settings.from_environment()


def _keep_for_the_pages(result: Measurement, build: Build) -> None:
    """asv's files have no room for quartiles, or for the build's record."""
    if commit := os.environ.get("ASV_COMMIT"):
        root = Path(os.environ["ASV_CONF_DIR"])
        depth = int(tools.run(["git", "rev-list", "--count", commit], cwd=root))
        subject = tools.run(["git", "show", "--no-patch", "--format=%s", commit], cwd=root).strip()
        place = Place(SUITE, commit[:8], build.describe()["version"], depth, subject)
        Logbook(root / "results", place, _SETTINGS).add(result, [build])


def _measured(folder: str, case: cases.Benchmark) -> Any:
    """asv asks for each value in a process of its own. All must come from one checked run."""
    path = Path(folder, file_name(case.id) + ".json")
    if not path.exists():
        with contextlib.ExitStack() as stack:
            build = stack.enter_context(Build(os.environ.get("RNNBENCH_TARGET"), _SETTINGS))
            spec = os.environ.get("RNNBENCH_REFERENCE")
            reference = stack.enter_context(Build(spec, _SETTINGS)) if spec else None
            result = measure(build, case, reference=reference)
            _keep_for_the_pages(result, build)
            write_json(path, asdict(result))
    return read_json(path)


def _setup_cache(self: object) -> str:
    """asv gives this a new folder for each commit, and removes it afterwards."""
    return os.getcwd()


def _version(case: cases.Benchmark, track: str) -> str:
    version = cases.definition_version(case.workload, _SETTINGS)
    # Results under other settings must not join these, even if asv.conf.json does not name them.
    if _SETTINGS.record() == Settings().record():
        return version
    return f"{version}-{_SETTINGS.size}-{_SETTINGS.device}-{_SETTINGS.threads}"


_CASES = [case for case in cases.benchmarks(_SETTINGS) if case.framework == "paddle"]
globals().update(
    asv_classes(__name__, _CASES, _measured, _version, _SETTINGS, setup_cache=_setup_cache)
)
