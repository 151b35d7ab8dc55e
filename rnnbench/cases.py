"""Benchmarks and fault cases by id, and choosing among them."""

from __future__ import annotations

import difflib
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import psutil

import rnnbench_workloads
from rnnbench import plugins
from rnnbench.errors import UsageError
from rnnbench.settings import Settings
from rnnbench_workloads import Fault, Workload

_FRAMEWORKS = {"torch": "torch", "onnx": "onnxruntime", "floor": "numpy"}
_FRAMEWORK_BYTES = 600 * 2**20


@dataclass(frozen=True)
class Benchmark:
    workload: Workload
    implementation: str
    phase: str
    variant: str = ""

    @property
    def id(self) -> str:
        parts = (self.workload.name, self.implementation, self.phase, self.variant)
        return "/".join(filter(None, parts))

    @property
    def group(self) -> str:
        """Shared by the implementations that do the same work."""
        return "/".join(filter(None, (self.workload.name, self.phase, self.variant)))

    @property
    def train(self) -> bool:
        return self.phase == "train"

    @property
    def framework(self) -> str:
        return _FRAMEWORKS.get(self.implementation, "paddle")

    def dims(self, settings: Settings) -> dict[str, int]:
        if settings.size not in self.workload.sizes:
            raise UsageError(f"{self.workload.name} has no size {settings.size}: choose another")
        sizes = self.workload.sizes[settings.size]
        return {name: settings.dims.get(name, value) for name, value in sizes.items()}


@dataclass(frozen=True)
class FaultCase:
    fault: Fault
    implementation: str
    framework = "paddle"

    @property
    def id(self) -> str:
        return f"faults/{self.fault.name}/{self.implementation}"


Case = Benchmark | FaultCase
AnyCase = TypeVar("AnyCase", bound=Case)


def benchmarks(settings: Settings) -> list[Benchmark]:
    def of(workload: Workload) -> Iterator[Benchmark]:
        for variant in workload.variants:
            for name in [*workload.implementations, *workload.forward_only]:
                yield Benchmark(workload, name, "forward", variant)
            for name in workload.implementations:
                yield Benchmark(workload, name, "train", variant)

    declared = plugins.registry(tuple(settings.plugins)).workloads.values()
    return [benchmark for workload in declared for benchmark in of(workload)]


def fault_cases(settings: Settings) -> list[FaultCase]:
    declared = plugins.registry(tuple(settings.plugins)).faults.values()
    return [FaultCase(fault, name) for fault in declared for name in fault.implementations]


def everything(settings: Settings) -> list[Case]:
    return [*benchmarks(settings), *fault_cases(settings)]


def select(cases: Sequence[AnyCase], globs: Sequence[str]) -> list[AnyCase]:
    """A glob matches whole ids. One that matches none may name their first parts: `bilstm`."""
    if not globs:
        return list(cases)
    ids = [case.id for case in cases]
    chosen: set[str] = set()
    for glob in globs:
        found = [i for i in ids if fnmatchcase(i, glob)]
        found = found or [i for i in ids if fnmatchcase(i, glob.rstrip("/") + "/*")]
        if not found:
            near = [i for i in ids if glob in i][:3] or difflib.get_close_matches(glob, ids, 3, 0.4)
            hint = f"Did you mean {', '.join(near)}? " if near else ""
            raise UsageError(f"{glob!r} matches no id here. {hint}`rnnbench list` shows them all")
        chosen.update(found)
    return [case for case in cases if case.id in chosen]


def require_room(cases: Sequence[Case], settings: Settings, workers: int = 1) -> None:
    """Refuse unknown dimensions, and sizes that cannot fit in memory."""
    sized = [case for case in cases if isinstance(case, Benchmark)]
    names = {name for case in sized for name in case.dims(settings)}
    for name in set(settings.dims) - names:
        choices = ", ".join(sorted(names)) or "none"
        raise UsageError(f"--dim {name}: the dimensions of the chosen workloads are {choices}")
    for case in sized:
        require_memory(case, settings, workers)


def require_memory(case: Benchmark, settings: Settings, workers: int) -> None:
    footprint, free = case.workload.footprint, available_memory()
    need = workers * ((footprint(case.dims(settings)) if footprint else 0) + _FRAMEWORK_BYTES)
    if need > free:
        raise UsageError(
            f"{case.workload.name} needs about {need / 2**30:,.1f} GiB at this size and "
            f"{free / 2**30:.1f} GiB are free: lower --size or --dim"
        )


def available_memory() -> int:
    free: int = psutil.virtual_memory().available
    try:
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return free


def definition_version(workload: Workload, settings: Settings) -> str:
    """Changes with the workload's own files and with the shared code that they run through."""
    source = Path(plugins.registry(tuple(settings.plugins)).sources[workload.name])
    shared = Path(rnnbench_workloads.__file__).parent
    files = sorted(source.parent.rglob("*.py")) if source.name == "__init__.py" else [source]
    for pattern in ("runners/*.py", "reference/*.py", "paddle_api.py"):
        files += sorted(shared.glob(pattern))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]
