"""asv's own site for each history, made from checked copies so that no bad file stops it."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from asv.results import Results

from rnnbench.asv import grid, project, timeline, viewer, writer
from rnnbench.asv.files import INDEX, Index, ResultFile, result_paths
from rnnbench.records.place import History
from rnnbench.results.archive import Archive
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, RnnbenchError, UsageError
from rnnbench.support.files import write_json, write_text
from rnnbench.support.progress import log

TITLES = {
    History.RELEASES: "Paddle's releases",
    History.BUILDS: "Other builds of Paddle",
    History.SUITE: "The fixed layers, by commit",
}


def _write_inert(path: Path, data: Any) -> None:
    """asv's scripts put the machine's details into the page as markup."""
    write_text(path, json.dumps(data).replace("<", "(").replace(">", ")").replace('\\"', "'"))


def _copy_result(path: Path, folder: Path, commits: Collection[str]) -> None:
    stored, copy = ResultFile.read(path), folder / path.parent.name / path.name
    if stored.commit not in commits:
        raise UsageError(f"{path} is for a commit that this history lacks")
    _write_inert(copy, stored.data)
    try:
        Results.load(str(copy), machine_name=path.parent.name)
    except Exception:  # asv's loader lets through whatever a malformed file causes
        copy.unlink()
        raise UsageError(f"{path} is not a whole asv result") from None
    _write_inert(copy.with_name("machine.json"), stored.machine)


def _our_commits(results: Path, scratch: Path) -> tuple[Path, list[str]]:
    root = results.absolute().parent
    config = {"version": 1, "project": "rnnbench", "repo": str(root), "branches": ["HEAD"]}
    write_json(scratch / "asv.conf.json", {**config, "results_dir": History.SUITE.value})
    return scratch / "asv.conf.json", tools.run(["git", "rev-list", "HEAD"], cwd=root).split()


def _is_about(history: History, implementation: str) -> bool:
    if history is History.SUITE:
        return implementation == "fixed"
    return implementation not in ("fixed", "torch", "jax", "onnx")


def _publish(archive: Archive, results: Path, history: History, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if history is History.SUITE:
            config, commits = _our_commits(results, scratch)
        else:
            places = archive.places(history)
            config = project.prepare(scratch, history, places)
            commits = list(map(timeline.commit_hash, places))
        for path in result_paths(results / history):
            try:
                _copy_result(path, scratch / history, commits)
            except UsageError as error:
                archive.problems.append(str(error))
        if not result_paths(scratch / history):
            raise CannotRun("it has no usable results")
        index = Index(scratch / history / INDEX)
        if history is History.SUITE and (results / history / INDEX).exists():
            index.add_missing(Index.read(results / history / INDEX))  # as `asv run` left it
        else:
            writer.complete_index(index, archive, history)
        _write_inert(index.path, index.data)
        project.asv(config, "publish", "--no-pull", f"--html-dir={scratch / 'html'}")
        grid.redraw(scratch / "html", partial(_is_about, history))
        about_build = "regressions.html#" if history is History.SUITE else "index.html?from="
        viewer.adapt(scratch / "html", f"../../{about_build}")
        try:
            viewer.bring_scripts(scratch / "html")
        except CannotRun as error:
            log.info("asv's site will load its scripts from the network: %s", error)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(scratch / "html", target)


def write(archive: Archive, results: Path, output: Path) -> dict[str, str]:
    """Return each site's title by its folder. What went wrong is added to `archive.problems`."""

    def attempt(history: History) -> bool:
        try:
            _publish(archive, results, history, output / "asv" / history)
        except RnnbenchError as error:
            archive.problems.append(f"asv's site for {results / history}: {error}")
            return False
        return True

    present = [history for history in TITLES if (results / history).is_dir()]
    with ThreadPoolExecutor() as pool:
        made = zip(present, pool.map(attempt, present), strict=True)
        return {f"asv/{history}": TITLES[history] for history, done in made if done}
