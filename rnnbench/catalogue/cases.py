"""Benchmarks and fault cases by id, and choosing among them."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import TypeVar

import numpy as np

from rnnbench.catalogue import plugins
from rnnbench.catalogue.plugins import declared_code
from rnnbench.catalogue.sweeps import Sweep, sweeps
from rnnbench.records.case_id import CaseId
from rnnbench.records.settings import Settings
from rnnbench.support.errors import UsageError
from rnnbench_workloads import Fault, Implementation, Work, Workload
from rnnbench_workloads.declare import PHASES, Arrays, implementations_of


@dataclass(frozen=True)
class Benchmark:
    workload: Workload
    name: str  # of the implementation
    implementation: Implementation
    phase: str
    variant: str = ""
    own_dims: Mapping[str, int] = field(default_factory=dict)  # in place of the settings'

    @property
    def id(self) -> CaseId:
        return CaseId.of(self.workload.name, self.name, self.phase, self.variant)

    @property
    def train(self) -> bool:
        return self.phase == "train"

    @property
    def built_in(self) -> bool:
        return plugins.registry().workloads.get(self.workload.name) is self.workload

    def done_by(self, name: str) -> Benchmark | None:
        """The same work in another implementation, if there is one."""
        other = implementations_of(self.workload).get(name)
        if other is None or self.phase not in other.all_phases:
            return None
        return replace(self, name=name, implementation=other)

    @property
    def unit(self) -> Benchmark | None:
        """The same work in the implementation that ratios are taken against."""
        return self.done_by(self.workload.unit)

    @property
    def floor(self) -> Benchmark | None:
        if self.workload.floor is None:
            return None
        floor = Implementation(self.workload.floor, "numpy")
        return replace(self, name="floor", implementation=floor)

    def dims(self, settings: Settings) -> dict[str, int]:
        if settings.size not in self.workload.sizes:
            raise UsageError(f"{self.workload.name} has no size {settings.size}: choose another")
        sizes = self.workload.sizes[settings.size]
        given = {**settings.dims, **self.own_dims}
        return {name: given.get(name, int(value)) for name, value in sizes.items()}

    def inputs(self, settings: Settings) -> Arrays:
        rng = np.random.RandomState(settings.seed)
        with declared_code(f"the inputs of {self.workload.name}"):
            return self.workload.inputs(self.dims(settings), self.variant, rng)

    def rotation(self, settings: Settings) -> list[Arrays]:
        rng = np.random.RandomState(settings.seed)
        with declared_code(f"the inputs of {self.workload.name}"):
            return self.workload.rotation(self.dims(settings), self.variant, rng)

    def footprint(self, settings: Settings) -> int:
        estimate = self.workload.footprint
        with declared_code(f"the footprint of {self.workload.name}"):
            return int(estimate(self.dims(settings))) if estimate else 0

    def work(self, settings: Settings) -> Work | None:
        if self.workload.work is None:
            return None
        with declared_code(f"the work of {self.workload.name}"):
            done = self.workload.work(self.inputs(settings), self.train)
            return Work(int(done.items), str(done.unit), int(done.flops))


@dataclass(frozen=True)
class FaultCase:
    fault: Fault
    name: str  # of the implementation
    implementation: Implementation

    @property
    def id(self) -> CaseId:
        return CaseId.of("faults", self.fault.name, self.name)

    @property
    def built_in(self) -> bool:
        return plugins.registry().faults.get(self.fault.name) is self.fault


Case = Benchmark | FaultCase | Sweep
AnyCase = TypeVar("AnyCase", bound=Case)


def _suits(implementation: Implementation, settings: Settings) -> bool:
    return settings.device.gpu or not implementation.gpu_only


def benchmarks(settings: Settings) -> list[Benchmark]:
    def of(workload: Workload) -> Iterator[Benchmark]:
        for variant in workload.variants:
            for phase in PHASES:
                for name, implementation in implementations_of(workload).items():
                    if phase in implementation.all_phases and _suits(implementation, settings):
                        yield Benchmark(workload, name, implementation, phase, variant)

    declared = plugins.registry(settings.plugins).workloads.values()
    return [benchmark for workload in declared for benchmark in of(workload)]


def fault_cases(settings: Settings) -> list[FaultCase]:
    return [
        FaultCase(fault, name, implementation)
        for fault in plugins.registry(settings.plugins).faults.values()
        for name, implementation in implementations_of(fault).items()
        if _suits(implementation, settings)
    ]


def everything(settings: Settings) -> list[Case]:
    return [*benchmarks(settings), *fault_cases(settings), *sweeps()]


def on_paddle(cases: Sequence[AnyCase]) -> list[AnyCase]:
    return [case for case in cases if case.implementation.framework == "paddle"]


def select(cases: Sequence[AnyCase], globs: Sequence[str]) -> list[AnyCase]:
    """A glob matches whole ids. One that matches none may name their first parts: `bilstm`."""
    if not globs:
        return list(cases)
    ids: list[str] = [case.id for case in cases]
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


def usual(every: Sequence[Case]) -> list[Case]:
    """What runs without `-k`. The sweeps of our own layers are slow, and say nothing of Paddle."""
    return [case for case in every if not (case.id.is_sweep and case.implementation.kernels)]


def about_paddle(settings: Settings, globs: Sequence[str]) -> list[Case]:
    """The chosen cases. The peers' are among them only if a glob or `--peers` asks for them."""
    if globs:
        return select(everything(settings), globs)
    chosen = usual(everything(settings))
    return chosen if settings.peers else on_paddle(chosen)
