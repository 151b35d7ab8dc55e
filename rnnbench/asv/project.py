"""Makes a folder of results an asv project, and runs asv on it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from rnnbench.asv import timeline, writer
from rnnbench.asv.files import INDEX, Index
from rnnbench.records.place import History, Place
from rnnbench.records.report import Verdicts
from rnnbench.results import archive
from rnnbench.support import tools
from rnnbench.support.errors import UsageError
from rnnbench.support.files import write_json, write_text

_GENERATED = ".asv"
_SUITE = "from rnnbench.asv_suite import classes\n\nglobals().update(classes(__name__))\n"


def lock(results: Path) -> FileLock:
    """Held while asv's files change, since shards may share a folder."""
    write_text(results / _GENERATED / ".gitignore", "*\n")
    return FileLock(results / _GENERATED / "lock")


def configuration(results: Path, history: History) -> Path:
    return results / f"{history}.conf.json"


def prepare(results: Path, history: History, places: Iterable[Place]) -> Path:
    """Write what asv needs beside the results themselves; return the configuration's path."""
    write_text(results / _GENERATED / "benchmarks" / "__init__.py", "")
    write_text(results / _GENERATED / "benchmarks" / "suite.py", _SUITE)
    timeline.write_repository(results / _GENERATED / f"{history}.git", history, places)
    settings = {
        "version": 1,
        "project": "PaddlePaddle",
        "project_url": "https://github.com/PaddlePaddle/Paddle",
        "repo": f"{_GENERATED}/{history}.git",
        "branches": [timeline.BRANCH],
        "plugins": [".rnnbench.asv.plugin"],
        "environment_type": "rnnbench",
        "launch_method": "forkserver",  # a new interpreter for each value takes far longer
        "benchmark_dir": f"{_GENERATED}/benchmarks",
        "results_dir": history.value,
        "html_dir": f"{_GENERATED}/{history}-html",
    }
    write_json(configuration(results, history), settings)
    return configuration(results, history)


def refresh(results: Path, changed: Iterable[Verdicts] = ()) -> list[str]:
    """Write the asv results of `changed`, and all that asv's own commands need beside them.

    Return the files that were unreadable, and so were left alone.
    """
    with lock(results):
        stored = archive.read(results)
        problems = writer.write_results(results, stored, changed)
        for history in (History.RELEASES, History.BUILDS):
            if (results / history).is_dir() and (places := stored.places(history)):
                prepare(results, history, places)
                try:
                    index = Index.read(results / history / INDEX)
                    writer.complete_index(index, stored, history)
                    index.save()
                except UsageError as error:
                    problems.append(str(error))
    return problems


def asv(config: Path, *arguments: str) -> None:
    tools.run([sys.executable, "-m", "asv", *arguments, "--config", config], cwd=config.parent)
