"""What the harness can ask of a worker."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import random
import re
import sys
import time
from typing import Any, Mapping

import numpy as np

from rnnbench_worker.clock import heap_in_use, make_headroom, own_seconds, steady_heap, timed
from rnnbench_worker.frameworks import FRAMEWORKS
from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import (
    Arrays,
    Dims,
    Misdeclared,
    Model,
    Unsupported,
    implementations_of,
)
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.modes.helpers import outputs_of
from rnnbench_workloads.modes.program import as_module
from rnnbench_workloads.registry import Registry
from rnnbench_workloads.runners.graph import Graph

_SENDABLE = (np.ndarray, np.generic, int, float, str, list, tuple, dict, type(None))


def _named_arrays(found: Any, origin: str) -> Arrays:
    if not isinstance(found, Mapping):
        raise Misdeclared(f"{origin} returned a {type(found).__name__}: return a dict of arrays")
    for name, value in found.items():
        if not isinstance(value, _SENDABLE):
            kind = type(value).__name__
            raise Misdeclared(f"{origin} gave {name} as a {kind}: return a NumPy array")
        if getattr(value, "dtype", None) == np.dtype(object):
            raise Misdeclared(f"{origin} gave {name} as an array of objects: use one of numbers")
    return {str(name): value for name, value in found.items()}


class Commands:
    def __init__(self, config: dict[str, Any]) -> None:
        kind = FRAMEWORKS[config["framework"]]
        self.framework, self.import_seconds = timed(lambda: kind(config["threads"]))
        self.registry = Registry(config["plugins"])
        self.model = Model()
        self.batches: list[Arrays] = []

    def describe(self) -> dict[str, Any]:
        return self.framework.describe()

    def files(self) -> list[str]:
        """The framework's folder, and whatever else has been imported, such as a patch of it."""
        loaded = (
            getattr(own, "__dict__", {}).get("__file__") for own in list(sys.modules.values())
        )
        ours = re.compile(r"/rnnbench_(worker|workloads|kernels)/")
        others = sorted(file for file in loaded if isinstance(file, str) and not ours.search(file))
        return [*getattr(self.framework.module, "__path__", ()), *others]

    def gpu_problem(self) -> str:
        self._seed(0)
        return self.framework.gpu_problem()

    def open_device(self) -> None:
        self._seed(0)
        self.framework.open_device()

    def unknown_flags(self, names: list[str]) -> list[str]:
        return paddle_api.unknown_flags(names)

    def _seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)
        self.framework.prepare(seed)

    def load(
        self, workload: str, implementation: str, variant: str, phase: str, dims: Dims, seed: int
    ) -> dict[str, Any]:
        """Build a model; return the seconds that took, and how it is to be checked."""
        declared = self.registry.workloads[workload]
        own = implementations_of(declared).get(implementation)
        build = own or declared.floor
        assert build is not None
        self._seed(seed)
        self.batches = declared.rotation(dims, variant, np.random.RandomState(seed))
        export, first = own and phase == "export" and own.export, self.batches[0]
        self.model, seconds = timed(
            lambda: export(first) if export else build(first, phase == "train")
        )
        if self.framework.gpu and isinstance(self.model, Graph):
            self.model.keep_results_on_the_device()
        gc.freeze()  # a full collection of the framework's own objects would land in one step
        learns = bool(getattr(self.model, "learns", True))  # a plug-in's need not be a `Model`
        start = {"seconds": seconds, "import_seconds": self.import_seconds}
        return {**start, "batches": len(self.batches), "learns": learns}

    def feed(self, batch: int) -> None:
        self.model.feed(self.batches[batch])

    def digest(self) -> str:
        return str(getattr(self.model, "digest", str)())

    def step(self) -> float:
        self.framework.synchronize()
        start = time.perf_counter()
        self.model.step()
        self.framework.synchronize()
        return time.perf_counter() - start

    def steady_heap(self) -> None:
        steady_heap()

    def heap_in_use(self) -> int | None:
        return heap_in_use()

    def make_headroom(self) -> int:
        return make_headroom()

    def load_numba(self) -> None:
        """That takes a second, which every fork of this process is then spared."""
        with contextlib.suppress(Exception):  # the fixed layers say what is wrong with it
            importlib.import_module("numba").njit(lambda: 0)()

    def shared_step(self) -> float:
        return own_seconds(self.step)

    def rewind(self) -> None:
        self.model.rewind()

    def results(self) -> dict[str, Any]:
        model = self.model
        return {
            "tensors": _named_arrays(model.results(), "results()"),
            "declared": {name: [int(n) for n in shape] for name, shape in model.declared.items()},
            "path": ", compiled by ".join([str(model.path), *paddle_api.compilers]),
        }

    def fault(self, name: str, implementation: str, control: bool) -> Arrays:
        self._seed(0)
        run = self.registry.faults[name].implementations[implementation]
        return _named_arrays(run(control), "the implementation")

    def remedy(self, name: str, implementation: str, text: str) -> Arrays:
        self._seed(0)
        remedy = self.registry.faults[name].remedies[implementation]
        with as_module(text, {}) as module:
            return _named_arrays(remedy.trial(getattr(module, remedy.code.__name__)), "the remedy")

    def profile(self, steps: int) -> dict[str, float]:
        from rnnbench_worker.profiler import operator_seconds

        return operator_seconds(self.step, steps)

    def trial(self, family: str, spec: dict[str, Any], ours: bool) -> Arrays:
        self._seed(0)
        return FAMILIES[family].program(FAMILIES[family].complete(spec), ours)()

    def predict(self, files: list[str], inputs: list[Any], offsets: Any, passes: bool) -> list[Any]:
        """A saved model's outputs. `offsets` say where each sequence starts, in one of 1.x."""
        inference = importlib.import_module("paddle.inference")
        config = inference.Config(*files)
        config.disable_glog_info()
        if not passes:
            config.switch_ir_optim(False)
            getattr(config, "disable_mkldnn", int)()
        predictor = inference.create_predictor(config)
        names = predictor.get_input_names()
        if len(names) != len(inputs):
            raise Unsupported(f"it takes {len(names)} inputs, and the model took {len(inputs)}")
        for n, handle in enumerate(map(predictor.get_input_handle, names)):
            handle.reshape(inputs[n].shape)
            handle.copy_from_cpu(np.array(inputs[n], order="C"))
            if offsets and offsets[n]:
                handle.set_lod(offsets[n])
        predictor.run()
        return outputs_of(predictor)

    def release_free_memory(self) -> None:
        """What the C library merely keeps for later would otherwise look like a leak."""
        gc.collect()
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)

    def allocator_peak(self) -> int | None:
        return self.framework.allocator_peak()
