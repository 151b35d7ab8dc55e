"""What the harness can ask of a worker."""

from __future__ import annotations

import ctypes
import gc
import random
import time
from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Dims, Model
from rnnbench_workloads.registry import Registry
from rnnbench_workloads.worker.frameworks import FRAMEWORKS


class Commands:
    def __init__(self, config: dict[str, Any]) -> None:
        self.framework = FRAMEWORKS[config["framework"]](config["threads"])
        self.registry = Registry(config["plugins"])
        self.model = Model()

    def describe(self) -> dict[str, Any]:
        return self.framework.describe()

    def _seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        self.framework.prepare(seed)

    def load(
        self, workload: str, implementation: str, variant: str, train: bool, dims: Dims, seed: int
    ) -> float:
        """Build a model; return the seconds that took."""
        declared = self.registry.workloads[workload]
        builders = {**declared.implementations, **declared.forward_only, "floor": declared.floor}
        build = builders[implementation]
        assert build is not None
        self._seed(seed)
        inputs = declared.inputs(dims, variant, np.random.RandomState(seed))
        start = time.perf_counter()
        self.model = build(inputs, train)
        seconds = time.perf_counter() - start
        gc.freeze()  # a full collection of the framework's own objects would land in one step
        return seconds

    def step(self) -> float:
        self.framework.synchronize()
        start = time.perf_counter()
        self.model.step()
        self.framework.synchronize()
        return time.perf_counter() - start

    def rewind(self) -> None:
        self.model.rewind()

    def results(self) -> dict[str, Any]:
        model = self.model
        return {"tensors": model.results(), "declared": dict(model.declared), "path": model.path}

    def fault(self, name: str, implementation: str, control: bool) -> Arrays:
        self._seed(0)
        return self.registry.faults[name].implementations[implementation](control)

    def profile(self, steps: int) -> dict[str, float]:
        from rnnbench_workloads.worker.profiler import operator_seconds

        return operator_seconds(self.step, steps)

    def trial(self, family: str, spec: dict[str, Any], implementation: str) -> Arrays:
        from rnnbench_workloads.fuzz import FAMILIES

        self._seed(0)
        return FAMILIES[family].run(spec, implementation)

    def release_free_memory(self) -> None:
        """What the C library merely keeps for later would otherwise look like a leak."""
        gc.collect()
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)

    def allocator_peak(self) -> int | None:
        return self.framework.allocator_peak()
