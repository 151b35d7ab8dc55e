"""Finished work survives kills, broken outputs, and later results that say less."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
import venv
from collections import Counter

import pytest

from helpers import PLUGIN, SUPPORT
from rnnbench.asv.files import ResultFile, result_paths
from rnnbench.results import archive

TALLIED = ("--plugin", str(SUPPORT / "tallied.py"), "-k", "faults/n[0-9]*")
NAP = ("--plugin", PLUGIN, "-k", "nap/eager/forward")
OLD = "1.8.5"  # the release that starts fastest
WHOLE = ["wrong" if number % 3 == 1 else "pass" for number in range(12)]


@pytest.fixture
def tally(tmp_path, monkeypatch):
    monkeypatch.setenv("TALLY", str(tmp_path / "tally"))
    (tmp_path / "tally").touch()
    return lambda: (tmp_path / "tally").read_text().split()


def shell(folder, *arguments, then="", **env):
    line = shlex.join([sys.executable, "-m", "rnnbench", *arguments])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", f"{line} {then}"],
        cwd=folder,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    return done


def verdicts(report):
    return [result["verdict"] for result in report["results"]]


@pytest.mark.parametrize(
    ("command", "number"),
    [
        pytest.param("run", signal.SIGINT, marks=pytest.mark.slow),
        pytest.param("run", signal.SIGTERM, marks=pytest.mark.slow),
        ("run", signal.SIGKILL),
        ("check", 9),
    ],
)
def test_killed_at_random_and_resumed(cli, tally, tmp_path, command, number):
    rng, arguments = random.Random(f"{command} {number}"), (command, OLD, *TALLIED)
    with subprocess.Popen(
        [sys.executable, "-m", "rnnbench", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        moment = rng.randint(3, 7)
        while len(tally()) < moment and process.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.05))
        process.send_signal(number)
        assert ("--resume" in process.stderr.read()) == (number != signal.SIGKILL)
    assert process.returncode in (128 + number, -signal.SIGKILL)
    in_hand = tally()[-1]
    if command == "run":
        (stored,) = archive.read(tmp_path / "results").reports
        assert (stored.status, len(stored.results) >= len(set(tally())) - 1) == (3, True)
    assert verdicts(cli(*arguments, "--resume", status=1).report) == WHOLE
    assert len(archive.read(tmp_path / "results").reports) == (command != "check")
    assert {case for case, runs in Counter(tally()).items() if runs > 1} <= {in_hand}


@pytest.mark.slow
def test_a_full_disk_under_json_costs_nothing(cli, tally, tmp_path):
    arguments = ("run", OLD, *TALLIED, *NAP, "--quick")
    done = shell(tmp_path, *arguments, "--json", "/dev/full", "--junit", "junit.xml")
    assert (done.returncode, "No space" in done.stderr, "4 new faults" in done.stdout) == (3, 1, 1)
    assert (tmp_path / "junit.xml").exists()
    (stored,) = archive.read(tmp_path / "results").reports
    again = cli(*arguments, "--resume", status=1).report
    assert again["results"][0]["step_seconds"] == list(stored.results[0].step_seconds)
    assert (len(tally()), len(archive.read(tmp_path / "results").reports)) == (12, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ("compare", OLD, OLD, *TALLIED, *NAP, "--budget", "2"),
        ("rank", OLD, *NAP, "--budget", "1"),
        ("fuzz", "2.6.2", "--cases", "12"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_long_command_resumes_and_has_every_output(cli, tally, tmp_path, arguments):
    first = shell(tmp_path, *arguments, "--json", "first.json", "--junit", "/dev/full")
    assert "--resume" in first.stderr
    runs = len(tally())
    again = cli(*arguments, "--resume", "--junit", "a.xml", "--markdown", "a.md", status=(0, 1, 3))
    assert "Resuming" in again.stderr
    assert again.report["results"] == json.loads((tmp_path / "first.json").read_text())["results"]
    assert len(tally()) == runs
    for name in ("a.xml", "a.md"):
        assert again.report["results"][0]["id"] in (tmp_path / name).read_text()


def test_results_are_not_taken_from_another_build_or_other_settings(cli, tally, tmp_path):
    shell(tmp_path, "check", OLD, *TALLIED, "--json", "/dev/full")
    cli("check", OLD, *TALLIED, "--resume", status=1, env={"FLAGS_check_nan_inf": "1"})
    assert len(tally()) == 24


@pytest.mark.parametrize(
    ("then", "env", "status"),
    [
        ("| head -1", {}, 0),
        pytest.param("2>&1 | true", {}, 0, marks=pytest.mark.slow),
        pytest.param("> /dev/full", {}, 3, marks=pytest.mark.slow),
        pytest.param(
            "", {"PYTHONIOENCODING": "ascii", "TOY_SECONDS": "0"}, 0, marks=pytest.mark.slow
        ),
    ],
)
def test_a_terminal_that_fails_costs_nothing(tmp_path, then, env, status):
    done = shell(tmp_path, "run", OLD, *NAP, "--quick", "--json", "a.json", then=then, **env)
    assert done.returncode == status, done.stderr
    assert verdicts(json.loads((tmp_path / "a.json").read_text())) == ["pass"]
    assert len(archive.read(tmp_path / "results").reports) == 1
    assert (tmp_path / "results" / "site" / "index.html").exists()
    assert not env or " us " in done.stdout


@pytest.mark.parametrize(("redirect", "kept"), [(">>", "earlier\n"), (">", "")])
def test_json_on_standard_output_joins_the_log(tmp_path, redirect, kept):
    (tmp_path / "log").write_text("earlier\n")
    shell(tmp_path, "list", "-k", "bilstm/onnx", "--json", "/dev/stdout", then=f"{redirect} log")
    log = (tmp_path / "log").read_text()
    assert log.startswith(kept)
    report, end = json.JSONDecoder().raw_decode(log, len(kept))
    assert report["results"][0]["id"] in log[end:]


def test_a_target_without_paddle_costs_no_other(cli, tmp_path):
    venv.create(tmp_path / "empty")
    done = cli("check", OLD, "empty", "2.6.2", *NAP, status=2)
    assert verdicts(done.report) == ["pass", "pass"]
    assert "has no Paddle" in done.report["unavailable"]["empty"]


@pytest.mark.slow
def test_a_baseline_is_not_lost_to_its_own_update(cli, broken, tally, tmp_path):
    def update(target, *cases, status):
        files = ("--baseline", "f.json", "--json", "f.json")
        cli("check", target, *TALLIED[:2], *cases, *files, status=status, report=False)

    cli("check", OLD, *TALLIED, "--json", "f.json", status=1, report=False)
    before = (tmp_path / "f.json").read_text()
    update(broken("no_such_sabotage"), *TALLIED[2:], status=3)
    assert (tmp_path / "f.json").read_text() == before
    update(OLD, "-k", "faults/n0", status=0)
    update(OLD, *TALLIED[2:], status=0)  # the faults that were not run in between are still known


def stored(results):
    """The nap's time and ratio, as the pages and as asv have them."""
    columns = [column for line in archive.read(results).series() for column in line.ordered()]
    (column,) = (c for c in archive.read(results).columns() if c.label == OLD)
    (path,) = result_paths(results / "paddle")
    rows = ResultFile.read(path).rows()
    in_asv = [
        rows[f"suite.nap.track_{name}"].values["'eager/forward'"] for name in ("time", "ratio")
    ]
    assert in_asv[0] in [column.results["nap/eager/forward"].seconds for column in columns]
    return column.verdict("nap/eager/forward"), *in_asv


@pytest.mark.slow
def test_a_later_timeout_replaces_no_pass(cli, tmp_path):
    job = ("history", OLD, *NAP, "--size", "tiny")
    cli(*job, "--reference", "none")
    before = stored(tmp_path / "results")
    assert before[0] == "pass"
    slow = {"env": {"TOY_SECONDS": "1"}, "status": 1}
    assert verdicts(cli(*job, "--reference", OLD, "--timeout", 0.3, **slow).report) == ["timeout"]
    assert stored(tmp_path / "results") == before
    cli(*job, "--reference", "none", "--timeout", 0.3, "--results", "later", **slow)
    cli("merge", "later", report=False)
    assert stored(tmp_path / "results") == before
    cli("merge", "results", "--results", "later", report=False)
    assert stored(tmp_path / "later") == before


@pytest.mark.slow
def test_a_newer_time_and_an_older_ratio_both_stand(cli, tmp_path):
    job = ("run", OLD, *NAP, "--quick")
    ratio = cli(*job, "--reference", OLD).report["results"][0]["reference_ratio"]
    shutil.copytree(tmp_path / "results", tmp_path / "older")
    newer = cli(*job, env={"TOY_SECONDS": "0.02"}).report["results"][0]["seconds"]
    assert stored(tmp_path / "results") == ("pass", newer, ratio)
    min((tmp_path / "results" / "runs").rglob("*.json")).unlink()
    cli("merge", "older", report=False)
    assert stored(tmp_path / "results") == ("pass", newer, ratio)
