"""Starts the audit in each Python process of a script. The harness puts it on `PYTHONPATH`.

Neither Paddle nor NumPy is imported here: a script may set their variables first.
"""

import importlib
import importlib.abc
import importlib.util
import json
import os
import sys
from typing import Any, Callable


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action, self._looking = name, action, False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name or self._looking:
            return None
        self._looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._looking = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: Any) -> None:
            execute(module)
            sys.meta_path.remove(self)
            self._action()

        spec.loader.exec_module = execute_and_act
        return spec


def _ours(module: str) -> Any:
    return importlib.import_module("rnnbench_worker.audit." + module)


def _start(site: str) -> None:
    with open(os.path.join(site, "config.json")) as file:
        config = json.load(file)
    for name, location in config["packages"].items():
        spec: Any = importlib.util.spec_from_file_location(name, location)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    vars(_ours("calls")).update(folder=config["folder"], keeps_data=config["keeps_data"])
    if config["steps"]:
        sys.addaudithook(_ours("originals").on_event)
    sys.meta_path[:0] = [
        _AfterImport("paddle", lambda: _ours("watchers").start(config["steps"])),
        _AfterImport("rnnbench_kernels.nn", lambda: _ours("watchers").watch_fixed_layers()),
    ]


if __name__ == "sitecustomize":
    _site = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != _site]
    if hasattr(sys, "addaudithook"):  # the script may start an older Python
        _start(_site)
    _self = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)  # the one that this has hidden
    except ImportError:
        sys.modules[__name__] = _self
