"""A target made ready to run: it hands out workers, and knows what they are made of."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rnnbench import plugins, targets
from rnnbench.cases import Case
from rnnbench.errors import CannotRun, UsageError
from rnnbench.settings import Settings, without_password
from rnnbench.targets import Target, loader
from rnnbench.text import printable
from rnnbench.worker import Failure, Worker, launch

_THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")]


def _visible_devices(device: str) -> str:
    if device == "cpu":
        return ""
    index = int(device.partition(":")[2] or 0)
    offered = os.environ.get("CUDA_VISIBLE_DEVICES")
    if offered is None:
        return str(index)
    if not offered or index >= len(offered.split(",")):
        raise UsageError(f"CUDA_VISIBLE_DEVICES={offered} hides {device}: unset it, or use another")
    return offered.split(",")[index]


def _environment(target: Target, settings: Settings) -> dict[str, str]:
    env = {
        **os.environ,
        **dict.fromkeys(_THREAD_VARIABLES, str(settings.threads)),
        "CUDA_VISIBLE_DEVICES": _visible_devices(settings.device),
        "FLAGS_allocator_strategy": "auto_growth",  # the old default takes 92% of the card
        "NVIDIA_TF32_OVERRIDE": "0",  # TF32's rounding is far above the tolerances
        "RNNBENCH_DEVICE": "gpu" if settings.gpu else "cpu",
    }
    if target.managed:
        for name in ("PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE"):
            env.pop(name, None)
    for name, path in target.search_paths.items():
        env[name] = os.pathsep.join(filter(None, [*path, env.get(name)]))
    return env


def _package_file(name: str) -> str:
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.origin is not None
    return spec.origin


class Build(contextlib.AbstractContextManager["Build"]):
    """`spec` is the target as the user named it. `kernels` replaces our own `rnnbench_kernels`."""

    def __init__(self, spec: str | None, settings: Settings, kernels: Path | None = None) -> None:
        self.spec, self.settings = spec, settings
        self._packages = {
            "rnnbench_workloads": _package_file("rnnbench_workloads"),
            "rnnbench_kernels": str(kernels or _package_file("rnnbench_kernels")),
        }
        self._stack = contextlib.ExitStack()
        self._own: Target | None = None
        self._targets: dict[str, Target] = {}
        self._parents: dict[str, Worker] = {}
        self._absent: dict[str, Failure] = {}
        self.descriptions: dict[str, dict[str, Any]] = {}

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def label(self) -> str:
        if self.spec:
            return without_password(self.spec)
        described = self.descriptions.get("paddle")
        return str(described["version"]) if described else "default"

    def describe(self, framework: str = "paddle") -> dict[str, Any]:
        """Install and start what is needed; return the build's record."""
        if framework in self._absent:
            raise self._absent[framework]
        if framework not in self.descriptions:
            self.descriptions[framework] = self._find(framework)
        return self.descriptions[framework]

    def prepare(self, cases: Sequence[Case]) -> None:
        """Fail now, and not case by case, if these need a Paddle that cannot be had."""
        if any(case.framework == "paddle" for case in cases):
            self.describe()

    def _candidates(self, framework: str) -> Iterator[Target]:
        if self.spec or framework == "paddle":
            self._own = self._own or targets.resolve(self.spec, self.settings, self._stack)
            yield self._own
        if framework != "paddle":
            yield Target(Path(sys.executable))
            if self.settings.peers:
                yield targets.install_peers(self._stack)

    def _find(self, framework: str) -> dict[str, Any]:
        for target in self._candidates(framework):
            self._targets[framework] = target
            parent = self._start_parent(framework)
            if parent:
                return self._interview(parent, framework)
        if framework == "paddle":
            raise UsageError(
                f"{self.label} has no Paddle. Install paddlepaddle into it, or name a release, "
                "as in `rnnbench check 3.3.1`"
            )
        remedy = "`--peers` installs it"
        self._absent[framework] = Failure("unsupported", f"{framework} is not installed; {remedy}")
        raise self._absent[framework]

    def _interview(self, parent: Worker, framework: str) -> dict[str, Any]:
        try:
            described: dict[str, Any] = parent.ask("describe")
        except Failure as failure:
            raise CannotRun(f"{self.label} starts but cannot describe itself: {failure}") from None
        if self.settings.gpu:
            parent.close()  # CUDA does not survive a fork, and this process would hold memory
            if "problem" in described["gpu"]:
                raise CannotRun(
                    f"--device {self.settings.device}: {described['gpu']['problem']}. "
                    f"Use a CUDA build of {framework} on a machine with a GPU, or --device cpu"
                )
        return described

    def _start_parent(self, framework: str) -> Worker | None:
        target = self._targets[framework]
        while True:
            worker = self._stack.enter_context(self._launch(framework))
            try:
                worker.reply()
            except Failure as failure:
                worker.close()
                if failure.verdict == "unsupported":
                    return None
                if loader.mend(target, failure.detail + "\n" + worker.output(), self._stack):
                    continue
                said = printable(worker.output()).strip().splitlines()[-1:]
                reason = (
                    failure.detail if failure.verdict == "error" else [failure.detail, *said][-1]
                )
                raise CannotRun(
                    f"{self.label} cannot import {framework}: {reason}. Install what is missing, "
                    f"until `{target.python} -c 'import {framework}'` works (Python 3.7 or later)"
                ) from None
            self._parents[framework] = worker
            return worker

    def _launch(self, framework: str) -> contextlib.AbstractContextManager[Worker]:
        config = {
            "framework": framework,
            "threads": self.settings.threads,
            "packages": self._packages,
            "plugins": plugins.locate(tuple(self.settings.plugins)),
        }
        target = self._targets[framework]
        return launch(target.python, _environment(target, self.settings), config)

    def launch(self, framework: str) -> contextlib.AbstractContextManager[Worker]:
        """Start a process of its own and return at once; await it with `await_import`."""
        self.describe(framework)
        return self._launch(framework)

    def await_import(self, worker: Worker) -> None:
        """Nothing of a case has run yet, so a failure here is no verdict."""
        try:
            worker.reply()
        except Failure as failure:
            raise CannotRun(
                f"{self.label} started before, and now does not: {failure}. Was it changed?"
            ) from None

    @contextlib.contextmanager
    def worker(self, framework: str = "paddle", fresh: bool = False) -> Iterator[Worker]:
        """A worker that has run nothing yet. A `fresh` one also has its own memory layout."""
        self.describe(framework)
        with contextlib.ExitStack() as stack:
            if fresh or self.settings.gpu:
                worker = stack.enter_context(self._launch(framework))
                self.await_import(worker)
            else:
                if not self._parents[framework].alive:
                    self._start_parent(framework)
                worker = stack.enter_context(self._parents[framework].fork())
            worker.allow(self.settings.timeout)
            yield worker
