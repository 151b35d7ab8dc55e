"""An asv environment that builds nothing: a commit names a build, and our cache provides it.

It has one name for all builds, so one graph spans them although their Pythons differ.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from asv import environment, util

from rnnbench.settings import Settings
from rnnbench.storage import asv_results, reports
from rnnbench.storage.files import read_report
from rnnbench.storage.places import conditions


class Builds(environment.Environment):  # type: ignore[misc]
    tool_name = "rnnbench"

    def __init__(self, conf: Any, *_: Any) -> None:
        book = os.environ.get("RNNBENCH_LOGBOOK")
        report = read_report(Path(book)) if book else {}
        self._machine = report.get("machine") or reports.machine()
        self._settings = report.get("settings") or Settings.from_environment().record()
        self._commit = ""
        self._requirements: dict[str, str] = {}  # asv reads this before it sets it
        self._build = {"RNNBENCH_RESULTS": str(Path(conf.results_dir).absolute().parent)}
        super().__init__(conf, "any", {}, {})

    @property
    def name(self) -> str:
        return conditions(self._machine, self._settings)

    @property
    def env_vars(self) -> dict[str, str]:
        return asv_results.variables(self._settings)

    @property
    def installed_commit_hash(self) -> str:
        return self._commit

    def create(self) -> None:
        pass

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self._commit = commit_hash
        self._build["RNNBENCH_RELEASE"] = repo.get_name_from_hash(commit_hash)

    def run(self, args: list[str], **options: Any) -> Any:
        env = {**options.pop("env", os.environ), **self._build}
        return util.check_output([sys.executable, *args], env=env, **options)
