"""Users' own workloads and cases, from files and entry points."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
from importlib.metadata import entry_points
from pathlib import Path

from rnnbench.errors import UsageError
from rnnbench_workloads.registry import Registry, load_plugin

ENTRY_POINTS = "rnnbench.plugins"


@functools.cache
def locate(files: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each plug-in as a module name and its top-level file, so that any worker can load it."""
    found = {}
    for file in files:
        path = Path(file).expanduser().resolve()
        path = path / "__init__.py" if path.is_dir() else path
        if not path.is_file():
            raise UsageError(f"--plugin {file}: no such file or package. Check the path")
        found["rnnbench_plugin_" + hashlib.sha256(bytes(path)).hexdigest()[:12]] = str(path)
    for entry in entry_points(group=ENTRY_POINTS):
        spec = importlib.util.find_spec(entry.module.partition(".")[0])
        if spec is None or spec.origin is None:
            raise UsageError(f"the plug-in {entry.value} is registered but absent: reinstall it")
        found[entry.module] = spec.origin
    return list(found.items())


@functools.cache
def registry(files: tuple[str, ...] = ()) -> Registry:
    declared = Registry()
    for module, location in locate(files):
        try:
            count = declared.add(load_plugin(module, location))
        except Exception as error:
            raise UsageError(
                f"the plug-in {location} failed to load: {type(error).__name__}: {error}. "
                "Its top level may import only NumPy and rnnbench_workloads"
            ) from error
        if not count:
            raise UsageError(f"{location} declares nothing: add a Workload or a Fault to it")
    return declared
