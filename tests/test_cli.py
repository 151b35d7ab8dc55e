import json
import os
import pty
import signal
import subprocess
import sys
import time
import venv

import psutil
import pytest

from helpers import PLUGIN

ONE = ("-k", "bilstm/eager/forward")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "-k", "bilstn/eager/train"], "Did you mean bilstm/eager/train"),
        (["check", "--size", "huge"], "tiny, standard, large"),
        (["check", "--dim", "batch=0"], "NAME=N"),
        (["check", "--dim", "colour=3"], "batch, hidden"),
        (["run", "--dim", "batch=99999999999"], "GiB are free"),
        (["check", "--threads", "0"], "--threads must be"),
        (["check", "--timeout", "nan"], "--timeout must be"),
        (["check", "--device", "tpu"], "cpu, gpu or gpu:N"),
        (["check", "3.3.1", "./nowhere"], "is no target"),
        (["check", "/bin/true"], "is no target"),
        (["check", "2.4.9"], "2.4.1, 2.4.2, 2.5.0rc0"),
        (["check", "--plugin", "absent.py"], "no such file"),
        (["check", "--baseline", PLUGIN], "not whole JSON"),
        (["run", "--results", "/proc/results"], "cannot write in /proc/results"),
        (["check", "--junit", "."], "is a folder"),
        (["compare", "3.3.1", "3.3.1", "--threshold", "3"], "write 0.03 or 3%"),
        (["bisect", "1.8.5", "2.4.2"], "follows one id"),
        (["bisect", "a", "b", *ONE, "--repo", "."], "one of --onto and --build"),
        (["repro", "output_dependent_memory"], "needs one case"),
    ],
)
def test_wrong_usage_is_explained(cli, arguments, words):
    assert words in cli(*arguments, status=2, report=False).stderr


def test_a_target_without_paddle(cli, tmp_path):
    venv.create(tmp_path / "empty")
    assert "has no Paddle" in cli("check", "empty", status=2).stderr


def test_a_build_that_cannot_start_is_no_verdict(cli, broken):
    done = cli("check", broken("no_such_sabotage"), sys.executable, *ONE, status=3)
    assert "cannot import paddle" in done.stderr
    assert [result["verdict"] for result in done.report["results"]] == ["pass"]
    assert len(done.report["unavailable"]) == 1


def test_a_gpu_run_never_falls_back_to_the_cpu(cli):
    assert "--device gpu:99" in cli("run", "--device", "gpu:99", *ONE, status=3).stderr


def test_nothing_supported_is_no_pass(cli):
    assert "Not measured" in cli("check", "-k", "*/fluid/*", status=3).stdout


def test_list(cli):
    assert {"bilstm/eager/train", "faults/sparse_adamw/eager", "1.7.0"} <= cli(
        "list"
    ).results.keys()


def test_run_goes_on_after_a_crash_and_stores_everything(cli, broken, tmp_path):
    done = cli("run", broken("segfault"), "--quick", *ONE, "-k", "sparse_bpr/eager", status=1)
    crashed, right, wrong, _exported = done.report["results"]
    assert (crashed["verdict"], crashed["seconds"]) == ("crash", None)
    assert right["verdict"] == "pass"
    low, high = right["quartiles"]
    assert 0 < low <= high
    assert right["seconds"] > low / 2  # it is a mean, so a stall can lift it above both
    assert right["memory"]["host_peak"] > 0
    assert (wrong["verdict"], wrong["known"]) == ("wrong", True)
    assert "WRONG" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    build = done.report["build"]
    assert len(build["commit"]) == 40
    assert build["packages"]["paddlepaddle"] == build["version"]
    assert build["flags"]["OMP_NUM_THREADS"] == "1"
    (stored,) = (tmp_path / "results" / "runs").rglob("*.json")
    assert json.loads(stored.read_text()) == done.report
    assert (tmp_path / "results" / "site" / "workload-sparse_bpr.html").exists()


@pytest.mark.slow
def test_run_lays_a_leak_at_the_right_door(cli, broken):
    chosen = ("-k", "*/eager/forward", "-k", "bilstm/eager/train")  # enough for two lanes
    results = cli("run", broken("leak"), "--quick", *chosen).report["results"]
    leaks = {r["id"]: r["memory"]["host_growth_per_step"] > 2**20 for r in results}
    assert leaks == {
        "bilstm/eager/forward": True,
        "bilstm/eager/train": True,
        "dynamic_rnn/eager/forward": False,
        "sparse_bpr/eager/forward": False,
    }


def test_the_rerun_command_reruns(cli, broken):
    target = broken("raises")
    first = cli("check", target, *ONE, "--dim", "batch=2", "--seed", 7, status=1)
    assert "<script>[bold]$x$" in first.stdout
    again = cli(*first.report["results"][0]["rerun"].split()[1:], status=1)
    assert again.report["results"] == first.report["results"]


def test_a_terminal_gets_colour_and_progress():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "rnnbench", "check", *ONE]
    subprocess.run(
        command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}, check=True
    )
    shown = os.read(screen, 2**16).decode(errors="replace")
    assert "\x1b[32m" in shown
    assert "0/1" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_behind(broken, tmp_path, number):
    command = [
        sys.executable,
        "-m",
        "rnnbench",
        "run",
        broken("hang"),
        "--quick",
        *ONE,
        "--json",
        "out.json",
    ]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=default
    ) as process:
        while len(workers := psutil.Process(process.pid).children(recursive=True)) < 2:
            time.sleep(0.2)
        time.sleep(0.5)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (128 + number, -signal.SIGKILL)
    assert [w for w in psutil.wait_procs(workers, 5)[1] if w.status() != psutil.STATUS_ZOMBIE] == []
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_a_reference_that_fails_costs_only_the_ratio(cli, broken):
    done = cli("run", "--quick", "-k", "bilstm/eager/forward", "--reference", broken("segfault"))
    (result,) = done.report["results"]
    assert (result["verdict"], result["reference_ratio"]) == ("pass", None)
    assert result["seconds"] > 0
    assert "SIGSEGV" in result["reference_note"]
