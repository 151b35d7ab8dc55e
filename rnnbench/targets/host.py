"""This machine: its description and its cores."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
from pathlib import Path

import psutil

from rnnbench.records.build import Machine
from rnnbench.records.settings import Conditions, Device
from rnnbench.support.errors import CannotRun
from rnnbench.targets.cards import card_of


def processor_in(cpuinfo: str) -> str:
    """With the generation, since a hypervisor may call every one just "AMD EPYC"."""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", cpuinfo, re.M))
    name: str = fields.get("model name") or platform.processor() or "unknown"
    if {"cpu family", "model"} <= set(fields):
        return f"{name} (family {fields['cpu family']}, model {fields['model']})"
    return name


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    return processor_in(path.read_text() if path.exists() else "")


@functools.cache
def _card(device: Device) -> str | None:
    with contextlib.suppress(CannotRun):  # a report is still written, to say so
        return str(card_of(device) or "") or None
    return None


def machine(device: Device) -> Machine:
    card = _card(device)
    return Machine(
        machine=os.environ.get("RNNBENCH_MACHINE") or platform.node() or "unnamed",
        os=" ".join([platform.system(), *platform.libc_ver()]).strip(),
        arch=platform.machine(),
        cpu=_processor(),
        num_cpu=str(os.cpu_count()),
        ram=f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        gpu=card,
    )


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def timing_cores(conditions: Conditions) -> list[int]:
    """The last ones, as the first takes most interrupts. CUDA's own threads need room too."""
    return usable_cores() if conditions.device.gpu else usable_cores()[-conditions.threads :]
