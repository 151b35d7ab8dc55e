"""Makes a folder of results an asv project, and runs asv on it."""

from __future__ import annotations

import os
import re
import shutil
import site
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from rnnbench.errors import CannotRun
from rnnbench.storage import asv_results, timeline
from rnnbench.storage.archive import Archive
from rnnbench.storage.files import read_json, write_json, write_text
from rnnbench.storage.logbook import Logbook
from rnnbench.storage.places import BUILDS, RELEASES, Place
from rnnbench.targets import tools

_GENERATED = ".asv"
_SUITE = "from rnnbench.history.suite import classes\n\nglobals().update(classes(__name__))\n"


def lock(results: Path) -> FileLock:
    """Held while asv's files change, since shards may share a folder."""
    write_text(results / _GENERATED / ".gitignore", "*\n")
    return FileLock(results / _GENERATED / "lock")


def configuration(results: Path, history: str) -> Path:
    return results / f"{history}.conf.json"


def prepare(results: Path, history: str, places: Iterable[Place]) -> Path:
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
        "plugins": [".rnnbench.history.plugin"],
        "environment_type": "rnnbench",
        "launch_method": "forkserver",  # a new interpreter for each value takes far longer
        "benchmark_dir": f"{_GENERATED}/benchmarks",
        "results_dir": history,
        "html_dir": f"{_GENERATED}/{history}-html",
    }
    write_json(configuration(results, history), settings)
    return configuration(results, history)


def refresh(results: Path, stored: Archive) -> list[Path]:
    """`prepare` each history of Paddle's builds that has asv results."""
    places = stored.places()
    with lock(results):
        return [
            prepare(results, history, own)
            for history in (RELEASES, BUILDS)
            if (results / history).is_dir() and (own := [p for p in places if p.history == history])
        ]


def asv(config: Path, *arguments: str, env: Mapping[str, str] | None = None) -> None:
    tools.run([sys.executable, "-m", "asv", *arguments, "--config", config], env, config.parent)


def record(book: Logbook, results: Path) -> None:
    """`asv run` on the book's build. It works on copies, as asv does not write atomically."""
    report, history = book.read(), book.place.history
    missing = asv_results.lacking(report, results / history)
    if not missing:
        return
    file, machine = asv_results.location(report), asv_results.machine_record(report["machine"])
    with tempfile.TemporaryDirectory() as scratch, lock(results):
        copy, folder = Path(scratch, history), results / history
        index: dict[str, Any] = asv_results.read(folder / asv_results.INDEX)
        (copy / file).parent.mkdir(parents=True)
        if (folder / file).exists():
            shutil.copy(folder / file, copy / file)
        # asv keeps its machines in the home folder, and asks about one that it does not know.
        write_json(Path(scratch, ".asv-machine.json"), {machine["machine"]: machine, "version": 1})
        env = {
            "HOME": scratch,
            "PYTHONUSERBASE": site.getuserbase(),
            "RNNBENCH_LOGBOOK": str(book.path.absolute()),
            "RNNBENCH_PLUGINS": os.pathsep.join(
                str(Path(plugin).expanduser().absolute()) for plugin in book.settings.plugins
            ),
        }
        asv(
            prepare(Path(scratch), history, [book.place]),
            *("run", f"{timeline.commit_hash(book.place)}^!", "--show-stderr"),
            f"--machine={machine['machine']}",
            *(f"--bench=^{re.escape(name)}$" for name in missing),
            env=env,
        )
        if still := asv_results.lacking(report, copy):
            raise CannotRun(f"asv did not record {still[0]}: run again without -k")
        index.update(asv_results.read(copy / asv_results.INDEX))
        write_json(folder / asv_results.INDEX, index)
        for name in (file.with_name("machine.json"), file):
            write_json(folder / name, read_json(copy / name), indent=None, allow_nan=True)
