"""Peak memory and growth per step, in a worker of their own so that polling slows no timing."""

from __future__ import annotations

import contextlib
import time

from rnnbench.catalogue.cases import Benchmark
from rnnbench.checking.steps import LoadedModel
from rnnbench.measuring import nvml
from rnnbench.measuring.footprint import Footprint
from rnnbench.measuring.statistics import slope
from rnnbench.records.measurement import Memory
from rnnbench.targets.build import Build
from rnnbench.targets.cards import NotMeasured

_FEWEST_STEPS, _MOST_STEPS = 6, 1000


def measure_memory(build: Build, case: Benchmark, seconds: float = 0.5) -> Memory:
    framework, host_note = case.implementation.framework, "peak resident size"
    device: list[int | None] = []
    with contextlib.ExitStack() as stack:
        try:
            meter, gpu_note = stack.enter_context(nvml.meter(build.describe(framework).gpu)), ""
        except NotMeasured as reason:
            meter, gpu_note = None, f"not measured: {reason}"
        worker = stack.enter_context(build.worker(framework))
        if meter:
            worker.ask("open_device")
        gpu_before = meter.read(worker.pid) if meter else None
        before = Footprint(worker.pid).resident()
        model = LoadedModel(worker, case, build.settings)
        if meter:
            stack.enter_context(meter.watching(worker.pid))
        model.meet_every_shape()
        host = Footprint(worker.pid)
        if not host.forget_peak():
            host_note += ", set-up included"
        deadline = time.monotonic() + seconds
        while len(device) < _FEWEST_STEPS or (
            len(device) < _MOST_STEPS and time.monotonic() < deadline
        ):
            model.step()
            worker.ask("release_free_memory")
            host.read(model)
            device.append(meter.read(worker.pid) if meter else None)
            if len(device) <= _FEWEST_STEPS:  # or a leak's peak would tell how fast the steps are
                host_peak = host.peak()
            if host.overgrown and len(device) > 2:
                break
        allocator_peak = worker.ask("allocator_peak")
    gpu_peak = None
    if meter:
        try:
            gpu_peak, gpu_note = meter.peak()
        except NotMeasured as reason:
            gpu_note = f"not measured: {reason}"
    settled = len(device) // 3  # allocators fill their pools in the first steps
    readings = [reading for reading in device[settled:] if reading is not None][-60:]
    return Memory(
        host_before=before,
        host_peak=host_peak,
        host_growth_per_step=host.growth,
        host_note=host_note if host_peak else "not measured: this system has no /proc/PID/status",
        gpu_before=gpu_before,
        gpu_peak=gpu_peak,
        gpu_allocator_peak=allocator_peak,
        gpu_growth_per_step=slope(readings) if gpu_peak and len(readings) > 1 else None,
        gpu_note=gpu_note,
        steps=len(device),
    )
