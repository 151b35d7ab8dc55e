"""What pytest-benchmark times a benchmark beside: its twin on a published release, if that runs.

A saved run names its yardstick, and a run that is compared with it takes the same one.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from msgspec.structs import replace

from rnnbench.catalogue.cases import Benchmark
from rnnbench.catalogue.keys import code_and_inputs, may_use_kernels
from rnnbench.measuring.measure import measure
from rnnbench.records.base import Record
from rnnbench.records.measurement import Measurement
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.text import digest, without_password
from rnnbench.targets import releases
from rnnbench.targets.build import Build
from rnnbench.targets.kernels import kernels_at, tree_at
from rnnbench.targets.worker import Failure

_REPOSITORY = Path(__file__).parents[1]
SAVE_AGAIN = "Save a new run with --benchmark-autosave"


class Yardstick(Record, frozen=True, kw_only=True):
    target: str
    commit: str | None  # whose kernels it runs on; without one, the working tree's
    implementation: str
    key: str = ""  # of its packages, variables, code and inputs


def _head() -> str | None:
    """None outside a git checkout of ours."""
    try:
        tree_at(_REPOSITORY, "HEAD")
        return tools.run(["git", "rev-parse", "HEAD"], cwd=_REPOSITORY).strip()
    except CannotRun:
        return None


def _key(build: Build, case: Benchmark) -> str:
    try:
        described = build.describe(case.implementation.framework)
    except Failure:  # a peer that is not installed
        return ""
    return digest(described, code_and_inputs(case, build.settings, build.spec.kernels))


class Yardsticks:
    """Those of one build. They stay started until `stack` closes."""

    def __init__(self, build: Build, stack: contextlib.ExitStack) -> None:
        self._build, self._stack = build, stack
        self._named = os.environ.get("RNNBENCH_REFERENCE")
        offered = releases.one_each(releases.offered(build.settings.device.gpu))
        self._releases = [release.name for release in offered]
        self._started: dict[tuple[str, str | None], Build] = {}

    def _target(self) -> str:
        if self._named:
            return without_password(self._named)
        own = releases.release_name(self._build.record.version or "")
        return own if own in self._releases else self._releases[-1]

    def _choices(self, case: Benchmark) -> list[Yardstick]:
        commit, names = _head() if may_use_kernels(case) else None, (case, case.unit or case)
        return [
            Yardstick(target=self._target(), commit=commit, implementation=name)
            for name in dict.fromkeys(own.name for own in names)
        ]

    def _start(self, yardstick: Yardstick) -> Build:
        if yardstick.target not in ([self._target()] if self._named else self._releases):
            raise UsageError(
                f"the saved run was timed beside {yardstick.target}: set RNNBENCH_REFERENCE to that"
            )
        target, commit = name = self._named or yardstick.target, yardstick.commit
        if name not in self._started:
            try:
                kernels = kernels_at(_REPOSITORY, commit, self._stack) if commit else None
            except CannotRun as error:
                raise CannotRun(
                    f"the yardstick needs the kernels of commit {commit}: {error}. Fetch it"
                ) from None
            build = Build.without_flags(target, self._build.settings, kernels)
            self._started[name] = self._stack.enter_context(build)
        return self._started[name]

    def measure(self, case: Benchmark, saved: Yardstick | None) -> tuple[Measurement, Yardstick]:
        for yardstick in [saved] if saved else self._choices(case):
            reference, beside = self._start(yardstick), case.done_by(yardstick.implementation)
            key = _key(reference, beside or case)
            if saved and key != saved.key:  # a change that reaches both sides would cancel
                raise UsageError(
                    "the yardstick is not what it was in the saved run: a workload, a setting or a "
                    f"package has changed. {SAVE_AGAIN}, or declare both versions of an "
                    "implementation and use `rnnbench rank`"
                )
            result = measure(self._build, case, reference, beside)
            if not result.reference_note:
                break
        return result, replace(yardstick, key=key)
