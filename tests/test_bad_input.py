"""Broken files and plug-ins get a message, and never the status of a verdict."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")
OLD = "1.8.5"  # the release that starts fastest
PLUGIN = """
import sys
import numpy as np
from rnnbench_workloads import Expect, Implementation, Model, Workload

def fail(*_):
    raise RuntimeError("planted")

def giving(results):
    return lambda *_: type("M", (Model,), dict(step=lambda _: 0, results=lambda _: results))()

ONE = {{"y": np.ones(1, np.float32)}}
SOUND = dict(
    summary="", sizes={{"tiny": {{"n": 1}}}}, inputs=lambda *_: {{}}, reference=lambda *_: ONE,
    implementations={{"eager": giving(ONE)}},
)
FIRST = Workload("own", **{{**SOUND, **dict({change})}})
SECOND = Workload("own_sound", **SOUND)
"""


@pytest.fixture
def with_plugin(cli, tmp_path):
    def run(change, command="check", *more, status):
        (tmp_path / "plugin.py").write_text(PLUGIN.format(change=change))
        chosen = ("--plugin", "plugin.py", "-k", "own*/forward", "--size", "tiny")
        return cli(command, OLD, *chosen, *more, status=status)

    return run


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ('sizes={"tiny": 4}', "whole numbers"),
        ('sizes={"tiny": {"n": 1.5}}', "whole numbers"),
        ("footprint=fail", "the footprint of own failed: RuntimeError: planted"),
        ("footprint=lambda d: 'big'", "the footprint of own failed"),
        ("name=sys.exit(0)", "SystemExit"),
        ("variants='ab'", "variants must list"),
        ("implementations=[fail]", "loading the plug-in"),
        ("implementations={'a': Implementation(fail, 'theano')}", "framework must be"),
        ("implementations={'a': Implementation(fail, precision='float16')}", "precision must"),
    ],
)
def test_a_broken_declaration_is_refused_before_any_work(with_plugin, change, words):
    assert words in with_plugin(change, status=2).stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("reference=fail", "the reference of own/forward failed"),
        ("reference=lambda *_: sys.exit(0)", "SystemExit"),
        ("reference=lambda *_: {'y': 'one'}", "not an array of numbers"),
        ("reference=lambda *_: {'y': Expect(np.ones(1), np.ones(3))}", "the reference of"),
        ("inputs=fail", "the inputs of own failed"),
        ("implementations={'eager': giving([1.0])}", "results() returned a list"),
        ("implementations={'eager': giving({'y': [1.0]})}", "return a NumPy array"),
    ],
)
def test_a_case_that_is_broken_costs_only_itself(with_plugin, change, words):
    done = with_plugin(change, status=2)
    assert words in done.stderr
    assert list(done.report["unchecked"]) == ["own/eager/forward"]
    assert done.results["own_sound/eager/forward"]["verdict"] == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("command", [("run", "--quick"), ("history",), ("compare", OLD)])
def test_no_command_loses_results_to_a_reference_that_raises(with_plugin, command):
    brief = {"history": ("--reference", "none"), "compare": ("--budget", 1)}.get(command[0], ())
    done = with_plugin("reference=fail", *command, *brief, status=2)
    assert list(done.results) == ["own_sound/eager/forward"]


@pytest.mark.slow
def test_work_that_raises_costs_only_the_throughput(with_plugin):
    done = with_plugin("work=fail", "rank", "--budget", 1, status=2)
    assert "the work of own failed" in done.stderr
    assert [result["seconds"] > 0 for result in done.report["results"]] == [True, True]


def test_a_numpy_integer_is_a_dimension(with_plugin):
    done = with_plugin('sizes={"tiny": {"n": np.int64(4)}}', status=0)
    assert done.report["results"][0]["signature"]["inputs"]["n"] == 4


def test_what_an_implementation_declares_counts_and_its_name_does_not(with_plugin):
    wide = "Implementation(giving({'y': np.ones(1) + 1e-6}), 'numpy', ['forward'], 'float64')"
    done = with_plugin(f"implementations={{'torch': {wide}}}", "check", "-k", "own", status=1)
    assert "got 1, expected 1" in done.results["own/torch/forward"]["detail"]
    assert (list(done.report["build"]["peers"]), len(done.results)) == (["numpy"], 2)


def test_a_baseline_with_null_tensors(cli, tmp_path):
    baseline = json.loads((RELEASED / "baseline.json").read_text())
    baseline["results"][0]["signature"]["tensors"] = None
    (tmp_path / "f.json").write_text(json.dumps(baseline))
    assert "results[0].signature.tensors" in cli("check", "--baseline", "f.json", status=2).stderr


@pytest.mark.parametrize("arguments", [["~nouser/venv"], ["--plugin", "~nouser/plugin.py"]])
def test_the_home_of_nobody(cli, arguments):
    assert "~nouser" in cli("check", *arguments, status=2).stderr


@pytest.mark.slow
def test_a_null_entry_in_asvs_index(cli, tmp_path):
    shutil.copytree(RELEASED / "results", tmp_path / "results")
    index = tmp_path / "results" / "paddle" / "benchmarks.json"
    index.write_text('{"version": 2, "suite.bilstm.track_time": null}')
    done = cli("run", "2.6.2", "--quick", "-k", "bilstm/eager/forward")
    assert "benchmarks.json is not in asv's format" in done.stdout
    assert (tmp_path / "results" / "site" / "asv" / "paddle" / "index.json").exists()
    assert "null" in index.read_text()


@pytest.mark.parametrize("field", ["seconds", "build_seconds", "host_growth_per_step"])
def test_a_nan_in_a_file_to_merge(cli, tmp_path, field):
    shutil.copytree(RELEASED / "results", tmp_path / "theirs")
    (path,) = tmp_path.glob("theirs/runs/*/1.8.5*")
    path.write_text(path.read_text().replace(f'"{field}":', f'"{field}": NaN, "was":', 1))
    said = cli("merge", "theirs", status=3, report=False).stdout
    assert path.name in said
    assert field in said
    assert len(list(tmp_path.glob("results/runs/*/*.json"))) == 2


def test_a_cache_marker_that_is_a_list(cli, tmp_path):
    (tmp_path / "builds" / "one").mkdir(parents=True)
    (tmp_path / "builds" / "one.use").touch()
    (tmp_path / "builds" / "one" / "ready.json").write_text("[]")
    assert "one" in cli("cache", "show", report=False, env={"RNNBENCH_CACHE": str(tmp_path)}).stdout


@pytest.mark.parametrize(
    "bug",
    [
        "cases.everything = lambda *_: 1 / 0",
        "cases.everything = lambda *_: sys.exit(0)",
        "cases.everything = lambda *_: input()",
        "sys.modules['click'] = None",
    ],
)
def test_a_bug_of_ours_is_no_verdict(tmp_path, bug):
    code = f"import sys; from rnnbench.catalogue import cases; {bug}; import rnnbench.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, "check"],
        env={"TMPDIR": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    (log,) = tmp_path.glob("rnnbench-*.log")
    assert str(log) in done.stderr
    assert "Traceback" in log.read_text()
