"""What pytest-benchmark times a benchmark beside: its twin on a published release, if that runs.

A saved run names its yardstick, and a run that is compared with it takes the same one.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from rnnbench.catalogue import plugins
from rnnbench.catalogue.cases import Benchmark
from rnnbench.catalogue.definitions import version_of
from rnnbench.measuring.measure import measure
from rnnbench.records.base import Record
from rnnbench.records.measurement import Measurement
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.text import without_password
from rnnbench.targets import releases
from rnnbench.targets.build import Build
from rnnbench.targets.kernels import kernels_at, tree_at

_REPOSITORY = Path(__file__).parents[1]
SAVE_AGAIN = "Save a new run with --benchmark-autosave"


class Yardstick(Record, frozen=True, kw_only=True):
    target: str
    commit: str | None  # whose kernels it runs on, if it needs any
    implementation: str
    workload: str  # its version, or a digest of its plug-in


def _head() -> str | None:
    """None outside a git checkout of ours."""
    try:
        tree_at(_REPOSITORY, "HEAD")
        return tools.run(["git", "rev-parse", "HEAD"], cwd=_REPOSITORY).strip()
    except CannotRun:
        return None


class Yardsticks:
    """Those of one build. They stay started until `stack` closes."""

    def __init__(self, build: Build, stack: contextlib.ExitStack) -> None:
        self._build, self._stack = build, stack
        self._named = os.environ.get("RNNBENCH_REFERENCE")
        offered = releases.one_each(releases.offered(build.settings.device.gpu))
        self._releases = [release.name for release in offered]
        self._started: dict[tuple[str, str | None], Build] = {}

    def _workload(self, case: Benchmark) -> str:
        settings = self._build.settings
        if case.built_in:
            return version_of(case.workload, settings)
        return plugins.source_digest(plugins.registry(settings.plugins).sources[case.workload.name])

    def _target(self) -> str:
        if self._named:
            return without_password(self._named)
        own = releases.release_name(self._build.record.version or "")
        return own if own in self._releases else self._releases[-1]

    def _choices(self, case: Benchmark) -> list[Yardstick]:
        """A twin must not change with the benchmark, as a peer or uncommitted kernels would."""
        own, commit = case.implementation, _head() if case.implementation.kernels else None
        twin = Yardstick(
            target=self._target(),
            commit=commit,
            implementation=case.name,
            workload=self._workload(case),
        )
        unit = replace(twin, commit=None, implementation=(case.unit or case).name)
        steady = own.framework == "paddle" and (commit or not own.kernels)
        return [twin, unit] if steady and twin != unit else [unit]

    def _require_unchanged(self, case: Benchmark, saved: Yardstick) -> None:
        if saved.workload != self._workload(case):
            raise UsageError(
                f"{case.workload.name} has been edited since the saved run, and its yardstick with "
                f"it. {SAVE_AGAIN}, or declare both versions and use `rnnbench rank`"
            )
        if saved.target not in ([self._target()] if self._named else self._releases):
            raise UsageError(
                f"the saved run was timed beside {saved.target}: set RNNBENCH_REFERENCE to that"
            )

    def _start(self, yardstick: Yardstick) -> Build:
        target, commit = key = self._named or yardstick.target, yardstick.commit
        if key not in self._started:
            try:
                kernels = kernels_at(_REPOSITORY, commit, self._stack) if commit else None
            except CannotRun as error:
                raise CannotRun(
                    f"the yardstick needs the kernels of commit {commit}: {error}. Fetch it"
                ) from None
            build = Build.without_flags(target, self._build.settings, kernels)
            self._started[key] = self._stack.enter_context(build)
        return self._started[key]

    def measure(self, case: Benchmark, saved: Yardstick | None) -> tuple[Measurement, Yardstick]:
        if saved:
            self._require_unchanged(case, saved)
        for yardstick in [saved] if saved else self._choices(case):
            beside = case.done_by(yardstick.implementation)
            result = measure(self._build, case, self._start(yardstick), beside)
            if not result.reference_note:
                break
        return result, yardstick
