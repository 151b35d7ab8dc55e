"""Finds the declarations: ours by folder, a user's by file or package."""

from __future__ import annotations

import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from types import ModuleType
from typing import Iterable, Iterator, Sequence

import rnnbench_workloads
from rnnbench_workloads import faults
from rnnbench_workloads.declare import Fault, Workload, implementations_of

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_MACHINERY = ("runners", "reference", "faults", "models", "modes")


def load_plugin(module: str, location: str) -> ModuleType:
    """Import `module`, whose top-level file is `location`, without exposing its neighbours."""
    top = module.partition(".")[0]
    if top not in sys.modules:
        spec = importlib.util.spec_from_file_location(top, location)
        if spec is None or spec.loader is None:
            raise ImportError(f"{os.path.basename(location)} is not a Python file")
        sys.modules[top] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[top])
        except BaseException:
            del sys.modules[top]
            raise
    return importlib.import_module(module)


def _built_in() -> Iterator[ModuleType]:
    for found in pkgutil.iter_modules(rnnbench_workloads.__path__):
        if found.ispkg and found.name not in _MACHINERY:
            yield importlib.import_module(f"rnnbench_workloads.{found.name}")
    for found in pkgutil.iter_modules(faults.__path__):
        yield importlib.import_module(f"{faults.__name__}.{found.name}")


class Registry:
    def __init__(self, plugins: Iterable[Sequence[str]] = ()) -> None:
        self.workloads: dict[str, Workload] = {}
        self.faults: dict[str, Fault] = {}
        self.sources: dict[str, str] = {}  # workload name: the file that declares it
        for module in _built_in():
            self.add(module)
        for name, location in plugins:
            self.add(load_plugin(name, location))

    def declarations(self) -> list[Workload | Fault]:
        return [*self.workloads.values(), *self.faults.values()]

    def add(self, module: ModuleType) -> int:
        """Take every declaration at the top level of `module`; return how many there were."""
        found = [v for v in vars(module).values() if isinstance(v, (Workload, Fault))]
        for declared in found:
            parts = [declared.name, *implementations_of(declared)]
            if isinstance(declared, Workload):
                parts += filter(None, declared.variants)
            for part in parts:
                if not _NAME.fullmatch(part) or part == "faults":
                    raise ValueError(f"{part!r} is no valid name: use a-z, 0-9 and _")
            if isinstance(declared, Workload):
                first: object = self.workloads.setdefault(declared.name, declared)
                self.sources.setdefault(declared.name, str(module.__file__))
            else:
                first = self.faults.setdefault(declared.name, declared)
            if first is not declared:
                raise ValueError(f"{declared.name!r} is declared twice: rename one")
        return len(found)
