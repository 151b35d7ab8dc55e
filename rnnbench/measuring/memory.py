"""Peak memory and growth per step, in a worker of their own so that polling slows no timing."""

from __future__ import annotations

import contextlib
import re
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from rnnbench.build import Build
from rnnbench.cases import Benchmark
from rnnbench.checking.check import load
from rnnbench.measuring import nvml
from rnnbench.measuring.statistics import slope

_FEWEST_STEPS, _MOST_STEPS = 6, 60


@dataclass
class Memory:
    """In bytes. None is not zero: the notes say why a figure is missing."""

    host_before: int | None = None  # the framework imported, no model yet
    host_peak: int | None = None
    host_growth_per_step: float | None = None
    host_note: str = "peak resident size"
    gpu_peak: int | None = None
    gpu_allocator_peak: int | None = None
    gpu_growth_per_step: float | None = None
    gpu_note: str = ""
    steps: int = 0


def _resident(pid: int) -> int:
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0  # it has died, which the next request will report


def _high_water(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return None


def _forget_high_water(pid: int) -> bool:
    try:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def measure_memory(build: Build, case: Benchmark, seconds: float = 0.5) -> Memory:
    memory = Memory()
    with contextlib.ExitStack() as stack:
        try:
            meter = stack.enter_context(nvml.meter(build.describe(case.framework)["gpu"]))
        except nvml.NotMeasured as reason:
            meter, memory.gpu_note = None, f"not measured: {reason}"
        worker = stack.enter_context(build.worker(case.framework))
        memory.host_before = _resident(worker.pid)
        load(worker, case, build.settings)
        if meter:
            stack.enter_context(meter.watching(worker.pid))
        worker.ask("step")  # may compile, which is no part of a step's needs
        if not _forget_high_water(worker.pid):
            memory.host_note += ", set-up included"
        host: list[int] = []
        device = []
        deadline = time.monotonic() + seconds
        while len(host) < _FEWEST_STEPS or (
            len(host) < _MOST_STEPS and time.monotonic() < deadline
        ):
            worker.allow(build.settings.timeout)
            worker.ask("step")
            worker.ask("release_free_memory")
            host.append(_resident(worker.pid))
            device.append(meter.read(worker.pid) if meter else None)
        memory.steps, memory.host_peak = len(host), _high_water(worker.pid)
        if memory.host_peak is None:
            memory.host_note = "not measured: this system has no /proc/PID/status"
        memory.gpu_allocator_peak = worker.ask("allocator_peak")
    settled = len(host) // 3  # allocators fill their pools in the first steps
    memory.host_growth_per_step = slope(host[settled:])
    if meter:
        try:
            memory.gpu_peak, memory.gpu_note = meter.peak()
        except nvml.NotMeasured as reason:
            memory.gpu_note = f"not measured: {reason}"
        readings = [reading for reading in device[settled:] if reading is not None]
        if memory.gpu_peak and len(readings) > 1:
            memory.gpu_growth_per_step = slope(readings)
    return memory
