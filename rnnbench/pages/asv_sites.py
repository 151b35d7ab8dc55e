"""asv's own site for each history, made from checked copies so that no bad file stops it."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from asv.results import Results

from rnnbench.errors import CannotRun, RnnbenchError, UsageError
from rnnbench.history import project
from rnnbench.storage import asv_results, timeline
from rnnbench.storage.archive import Archive
from rnnbench.storage.files import write_json, write_text
from rnnbench.storage.places import BUILDS, RELEASES, SUITE
from rnnbench.targets import tools

TITLES = {
    RELEASES: "Paddle's releases",
    BUILDS: "Other builds of Paddle",
    SUITE: "The fixed layers, by commit",
}


def _write_inert(path: Path, data: Any) -> None:
    """asv's scripts put the machine's details into the page as markup."""
    write_text(path, json.dumps(data).replace("<", "(").replace(">", ")").replace('\\"', "'"))


def _copy_result(path: Path, folder: Path, commits: Collection[str]) -> None:
    stored = asv_results.read(path)
    copy = folder / path.parent.name / path.name
    try:
        if stored["commit_hash"] not in commits:
            raise UsageError(f"{path} is for a commit that this history lacks")
        _write_inert(copy, stored)
        loaded = Results.load(str(copy), machine_name=path.parent.name)
        for name in loaded.get_all_result_keys():
            values = loaded.get_result_value(name, loaded.get_result_params(name))
            sum(value for value in values if value is not None)
        _write_inert(copy.with_name("machine.json"), {**stored["params"], "version": 1})
    except UsageError:
        raise
    except Exception:  # asv's loader lets through whatever a malformed file causes
        copy.unlink(missing_ok=True)
        raise UsageError(f"{path} is not a whole asv result") from None


def _our_commits(results: Path, scratch: Path) -> tuple[Path, list[str]]:
    root = results.absolute().parent
    config = {"version": 1, "project": "rnnbench", "repo": str(root), "branches": ["HEAD"]}
    write_json(scratch / "asv.conf.json", {**config, "results_dir": SUITE})
    return scratch / "asv.conf.json", tools.run(["git", "rev-list", "HEAD"], cwd=root).split()


def _publish(archive: Archive, results: Path, history: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if history == SUITE:
            config, commits = _our_commits(results, scratch)
        else:
            places = [place for place in archive.places() if place.history == history]
            config = project.prepare(scratch, history, places)
            commits = list(map(timeline.commit_hash, places))
        for path in sorted((results / history).glob("*/*.json")):
            try:
                if path.name != "machine.json":
                    _copy_result(path, scratch / history, commits)
            except UsageError as error:
                archive.problems.append(str(error))
        index = asv_results.read(results / history / asv_results.INDEX)
        if not (index and any((scratch / history).glob("*/*.json"))):
            raise CannotRun("it has no usable results, or no index of them")
        _write_inert(scratch / history / asv_results.INDEX, index)
        project.asv(config, "publish", "--no-pull", f"--html-dir={scratch / 'html'}")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(scratch / "html", target)


def write(archive: Archive, results: Path, output: Path) -> dict[str, str]:
    """Return each site's title by its folder. What went wrong is added to `archive.problems`."""

    def attempt(history: str) -> bool:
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
