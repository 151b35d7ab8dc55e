"""A result is reused only while the build's files and the case's code are as they were."""

import os
import shutil

import pytest

import fake_paddle
from helpers import git

PLUGIN = """
import os

import numpy as np

from rnnbench_workloads import Fault

OFFSET = 0


def run(control):
    import paddle

    with open(os.environ["TALLY"], "a") as file:
        file.write(".")
    return {"n": np.float32([2 if control else paddle.maths.FACTOR + OFFSET])}


FAULT = Fault("two", "", "", "", "", lambda control: {"n": [2.0]}, {"eager": run})
"""
CASE = ("--plugin", "two.py", "-k", "faults/two")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def verdicts(done):
    return [result["verdict"] for result in done.report["results"]]


@pytest.fixture(autouse=True)
def tally(tmp_path, monkeypatch):
    """Write the plug-in, and count how often its case is run."""
    monkeypatch.setenv("RNNBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TALLY", str(tmp_path / "tally"))
    (tmp_path / "two.py").write_text(PLUGIN)
    return lambda: len((tmp_path / "tally").read_text())


@pytest.fixture
def history(cli, tmp_path):
    fake_paddle.wheel(tmp_path / "wheels")
    command = ("history", "--wheels", "wheels", "--verdicts")
    return lambda: verdicts(cli(*command, *CASE, status=(0, 1)))


def test_a_history_is_reused_until_its_plug_in_is_edited(history, tally, tmp_path):
    assert history() == ["pass"]
    runs = tally()
    assert (history(), tally()) == (["pass"], runs)
    edit(tmp_path / "two.py", "OFFSET = 0", "OFFSET = 10")
    assert history() == ["wrong"]


def test_a_history_follows_a_module_that_its_plug_in_imports(history, tmp_path):
    beside = "import sys\nsys.path.insert(0, os.path.dirname(__file__))\nfrom offset import OFFSET"
    edit(tmp_path / "two.py", "OFFSET = 0", beside)
    (tmp_path / "offset.py").write_text("OFFSET = 0\n")
    assert history() == ["pass"]
    edit(tmp_path / "offset.py", "0", "10")
    assert history() == ["wrong"]


def test_a_history_follows_a_built_in_workload(cli, repository, tmp_path, monkeypatch):
    monkeypatch.undo()  # this needs a real Paddle, from the usual cache
    copy = tmp_path / "copy" / "rnnbench_workloads"
    shutil.copytree(repository / "workloads" / copy.name, copy)
    path = [str(copy.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(path))
    command = ("history", "2.6.2..2.6.2", "--verdicts", "-k", "sparse_bpr/eager/forward")
    assert verdicts(cli(*command)) == ["pass"]
    with (copy / "sparse_bpr" / "eager.py").open("a") as file:
        file.write("\n\ndef build(*arguments):\n    raise RuntimeError('edited')\n")
    assert verdicts(cli(*command, status=(0, 1))) == ["error"]


@pytest.fixture
def commits(tmp_path):
    """Two commits, and a script outside them. Its FACTOR goes into the wheel of the second."""
    repo = tmp_path / "repo"
    repo.mkdir()
    git(repo, "init")
    for tag, factor in (("old", "2"), ("new", "$FACTOR")):
        (repo / "pick.sh").write_text(f"PICKED={factor}\n")
        git(repo, "add", ".")
        git(repo, "commit", "-m", tag)
        git(repo, "tag", tag)
    for factor in "23":
        fake_paddle.wheel(tmp_path / factor, factor)
    (tmp_path / "options.sh").write_text("FACTOR=2\n")
    script = tmp_path / "build.sh"
    script.write_text(
        f'#!/bin/sh\n. "{tmp_path}/options.sh"\n. ./pick.sh\n'
        f'cp "{tmp_path}/$PICKED"/*.whl "$RNNBENCH_WHEEL_DIR"\n'
    )
    script.chmod(0o755)
    return ("--repo", repo, "--build", script, *CASE)


EDITS = {"build.sh": (". ./pick.sh", "FACTOR=3; . ./pick.sh"), "options.sh": ("=2", "=3")}


@pytest.mark.parametrize(
    ("script", "forget"), [("build.sh", False), ("build.sh", True), ("options.sh", False)]
)
def test_a_history_follows_its_build_script(cli, commits, tmp_path, script, forget):
    command = ("history", "new..new", "--verdicts", *commits)
    assert verdicts(cli(*command)) == ["pass"]
    edit(tmp_path / script, *EDITS[script])
    if forget:
        shutil.rmtree(tmp_path / "results" / "runs")
    assert verdicts(cli(*command, status=(0, 1))) == ["wrong"]


def test_a_history_of_commits_is_reused_while_nothing_changes(cli, commits, tally):
    command = ("history", "new..new", "--verdicts", *commits)
    assert verdicts(cli(*command)) == ["pass"]
    runs = tally()
    assert (verdicts(cli(*command)), tally()) == (["pass"], runs)


@pytest.mark.parametrize("script", EDITS)
def test_a_bisection_follows_its_build_script(cli, commits, tmp_path, script):
    def search():
        (result,) = cli("bisect", "old", "new", *commits, status=(0, 1)).report["results"]
        return result["change"], result["first_bad"]

    assert search() == ("none", None)
    edit(tmp_path / script, *EDITS[script])
    assert search() == ("verdict", git(tmp_path / "repo", "rev-parse", "new"))


@pytest.fixture
def stopped(cli, tmp_path):
    """The folder of a Paddle whose check passed, but could not write its report."""
    paddle = fake_paddle.install(tmp_path / "env")
    done = cli("check", "env", *CASE, "--junit", "/dev/full", status=3)
    assert verdicts(done) == ["pass"]
    return paddle


def test_resuming_follows_a_paddle_that_was_edited_in_place(cli, stopped):
    edit(stopped / "maths.py", "2", "3")
    shutil.rmtree(stopped / "__pycache__", ignore_errors=True)  # Python goes by whole seconds
    assert verdicts(cli("check", "env", *CASE, "--resume", status=(0, 1))) == ["wrong"]


def test_resuming_measures_nothing_again_while_nothing_changes(cli, stopped, tally):
    runs = tally()
    assert (verdicts(cli("check", "env", *CASE, "--resume")), tally()) == (["pass"], runs)
