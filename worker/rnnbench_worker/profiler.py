"""Seconds per operator, from whichever profiler the build has."""

from __future__ import annotations

import collections
import ctypes
import json
import os
import re
import tempfile
from typing import Callable, Iterator

from rnnbench_workloads import paddle_api

_Timings = Iterator["tuple[str, float]"]


def _traced(run: Callable[[], None], file: str) -> _Timings:
    module = paddle_api.require("profiler")
    devices = [module.ProfilerTarget.CPU] + [module.ProfilerTarget.GPU] * paddle_api.on_gpu()
    with module.Profiler(targets=devices, on_trace_ready=lambda _: None) as profiler:
        run()
    profiler.export(file, "json")
    with open(file) as trace:
        events = json.load(trace, strict=False)["traceEvents"]
    for event in events:
        if event.get("cat") in ("Operator", "Kernel") and "dur" in event:
            yield event["name"].rpartition("[")[0] or event["name"], event["dur"] * 1e-6


def _printed(run: Callable[[], None], file: str) -> _Timings:
    """The older profiler only prints a table, from C++."""
    profiler = paddle_api.require("fluid.profiler.profiler")
    console = os.dup(1)
    with open(file, "w+") as table:
        os.dup2(table.fileno(), 1)
        try:
            with profiler("All" if paddle_api.on_gpu() else "CPU", "total", file + ".raw"):
                run()
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(console, 1)
        table.seek(0)
        for name, total in re.findall(r"(?m)^thread\d+::(\S+)\s+\d+\s+([\d.e+-]+)", table.read()):
            yield name, float(total) * 1e-3


def _plain_name(name: str) -> str:
    """One name for an operator across releases and modes."""
    name = re.sub(r"^pd_op\.| dygraph$| trace_op$|_v2(?=$|_| )", "", name)
    name = re.sub(r"GradNode\w*| grad_node| node_creation", "_grad", name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("Global_", "")).lower()


def operator_seconds(step: Callable[[], object], steps: int) -> dict[str, float]:
    def run() -> None:
        for _ in range(steps):
            step()

    read = _traced if paddle_api.find("profiler.Profiler") else _printed
    seconds: dict[str, float] = collections.defaultdict(float)
    with tempfile.TemporaryDirectory() as folder:
        for name, spent in read(run, os.path.join(folder, "profile.json")):
            seconds[_plain_name(name)] += spent / steps
    return dict(seconds)
