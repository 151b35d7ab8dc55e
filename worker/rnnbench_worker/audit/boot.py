"""Runs a user's script as Python would, and starts watching once it has imported Paddle.

Neither Paddle nor NumPy is imported here: a script may set their variables first.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import os
import runpy
import sys
import traceback
from typing import Any

from rnnbench_worker.audit import calls

_finishers: list[Any] = []


class _AfterPaddle(importlib.abc.MetaPathFinder):
    def __init__(self, config: dict[str, Any]) -> None:
        self._config, self._looking = config, False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "paddle" or self._looking:
            return None
        self._looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._looking = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            sys.meta_path.remove(self)
            watchers = importlib.import_module("rnnbench_worker.audit.watchers")
            _finishers.append(watchers.start(self._config))

        spec.loader.exec_module = execute_and_watch
        return spec


def _show_as_the_scripts(error: BaseException) -> None:
    """Its traceback, without our frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not calls.is_scaffolding(frame.filename)]
    sys.stderr.writelines(report.format())


def main(config: dict[str, Any]) -> None:
    calls.folder, calls.keeps_data = config["folder"], config["keeps_data"]
    sys.meta_path.insert(0, _AfterPaddle(config))
    sys.argv = [config["script"], *config["arguments"]]
    script = os.path.realpath(config["script"])
    try:
        if config["module"]:
            sys.path.insert(0, os.getcwd())
            runpy.run_module(config["script"], run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, os.path.dirname(script))
            runpy.run_path(config["script"], run_name="__main__")
    except Exception as error:
        _show_as_the_scripts(error)
        sys.exit(1)
    finally:
        for finish in _finishers:
            finish()
