"""The JSON document that every command writes."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import psutil

from rnnbench import __version__
from rnnbench.build import Build
from rnnbench.settings import Settings
from rnnbench.storage.files import SCHEMA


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


def machine() -> dict[str, str]:
    """With the keys of asv's machine.json."""
    return {
        "machine": os.environ.get("RNNBENCH_MACHINE") or platform.node() or "unnamed",
        "os": " ".join([platform.system(), *platform.libc_ver()]).strip(),
        "arch": platform.machine(),
        "cpu": _processor(),
        "num_cpu": str(os.cpu_count()),
        "ram": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
    }


def build_record(build: Build) -> dict[str, Any]:
    others = {name: found for name, found in build.descriptions.items() if name != "paddle"}
    return {"target": build.label, **build.descriptions.get("paddle", {}), "peers": others}


def report(
    command: str,
    settings: Settings,
    records: Sequence[dict[str, Any]],
    results: Sequence[Any],
    **more: Any,
) -> dict[str, Any]:
    """`records` describe the builds, each as `build_record` does."""
    return {
        "schema": SCHEMA,
        "command": command,
        "rnnbench": __version__,
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "machine": machine(),
        "settings": settings.record(),
        "build": records[-1] if records else None,
        "builds": records,
        **more,
        "results": [asdict(result) for result in results],
    }
