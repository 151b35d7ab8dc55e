"""One asv class for each workload, with its implementations, phases and variants as parameter."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from rnnbench.asv.tracks import Track, asv_classes, asv_version
from rnnbench.catalogue import cases
from rnnbench.catalogue.definitions import version_of
from rnnbench.catalogue.keys import key_of, may_use_kernels
from rnnbench.measuring import twins
from rnnbench.measuring.measure import REFERENCE, measure
from rnnbench.records.base import decode, encode
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.settings import DEFAULTS
from rnnbench.results.store import Placed, Store
from rnnbench.support import tools
from rnnbench.support.files import read_json, write_json
from rnnbench.support.text import digest, file_name
from rnnbench.targets.build import Build
from rnnbench.targets.environment import flags_of
from rnnbench.targets.kernels import kernels_at
from rnnbench.targets.options import settings_from_environment

_SETTINGS, _TARGET = settings_from_environment(), os.environ.get("RNNBENCH_TARGET")


def _place(root: Path, commit: str, build: Build) -> Place:
    depth = int(tools.run(["git", "rev-list", "--count", commit], cwd=root))
    subject = tools.run(["git", "show", "--no-patch", "--format=%s", commit], cwd=root).strip()
    paddle = build.describe().version or ""
    place = Place(
        history=History.SUITE, label=commit[:8], version=paddle, position=depth, title=subject
    )
    return place.under(build.spec.flags)


def _anchors(case: cases.Benchmark, yardstick: str, root: Path) -> list[Placed]:
    """The commits that git still has, and that were timed beside the yardstick. Newest first.

    The rest are timed beside one of these, so that errors do not add up commit by commit.
    """
    commits = tools.run(["git", "rev-list", "--all", "--reflog"], cwd=root).split()
    store, version = Store(root / "results", _SETTINGS), version_of(case.workload, _SETTINGS)
    present = {commit[:8] for commit in commits}
    found = (
        (place, own)
        for place, own in store.ratios(case.id.group, version, yardstick)
        if own.id == case.id and own.key and own.reference_step_seconds
        if place.history is History.SUITE and place.label[:8] in present
    )
    return sorted(found, key=lambda placed: placed[1].date or "", reverse=True)


def _beside_a_twin(
    build: Build, case: cases.Benchmark, here: Place, anchors: list[Placed], root: Path
) -> Measurement | None:
    """None if no anchor can be run again as it was, on this very Paddle."""
    for place, anchor in anchors:
        with contextlib.ExitStack() as stack:
            kernels = kernels_at(root, place.label[:8], stack) if may_use_kernels(case) else None
            twin = stack.enter_context(Build(_TARGET, _SETTINGS, kernels))
            if key_of(build.identity(), case, _SETTINGS, twin.spec.kernels) != anchor.key:
                continue
            if place == here and build.key(case) == anchor.key:
                return twins.again(measure(build, case, None), anchor)
            if not (result := measure(build, case, twin, beside=case)).reference_note:
                return twins.through(result, anchor)
    return None


def _measure(build: Build, case: cases.Benchmark, yardstick: Build) -> Outcome:
    """It is also kept for the pages: asv's files have no room for quartiles or the build's record.

    The store sets the time at the pace of those before it, so asv compares their ratios.
    """
    if not (commit := os.environ.get("ASV_COMMIT")):
        return measure(build, case, yardstick)
    root = Path(os.environ["ASV_CONF_DIR"])
    place = _place(root, commit, build)
    result = _beside_a_twin(build, case, place, _anchors(case, yardstick.name, root), root)
    result = replace(result or measure(build, case, yardstick), key=build.key(case))
    return Store(root / "results", _SETTINGS).add(place, result, build.record)


def _measured(folder: str, case: cases.Benchmark) -> Measurement:
    """asv asks for each value in a process of its own. All must come from one checked run."""
    path = Path(folder, file_name(case.id) + ".json")
    if not path.exists():
        name = os.environ.get("RNNBENCH_REFERENCE") or REFERENCE
        with Build(_TARGET, _SETTINGS) as build, Build.yardstick(name, _SETTINGS) as yardstick:
            write_json(path, encode(_measure(build, case, yardstick)))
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
