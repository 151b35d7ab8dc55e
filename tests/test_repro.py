"""Repro scripts: they stand alone, and fail and pass where `check` does."""

import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest

from helpers import PLUGIN, case
from rnnbench.catalogue import cases
from rnnbench.checking import record, repro
from rnnbench.records.settings import Settings
from rnnbench.targets.resolve import resolve

FAULTS = cases.fault_cases(Settings())
TINY = Settings(size="tiny")

# Imports Paddle once, and runs each script in a fork of that. Prints their exit statuses.
TOGETHER = """
import os, sys, paddle
for script in sys.argv[1:]:
    child = os.fork()
    if not child:
        os.dup2(os.open(script + ".log", os.O_WRONLY | os.O_CREAT), 2)
        sys.argv = [script]
        code = open(script).read()
        __file__, namespace = script, vars(sys.modules["__main__"])
        try:
            exec(compile(code, script, "exec"), namespace)
        except SystemExit as stop:
            os._exit(stop.code)
        finally:
            os._exit(2)
    print("status", os.waitpid(child, 0)[1] / 256, flush=True)
"""


def statuses(python, scripts, folder):
    files = [folder / f"script_{number}.py" for number in range(len(scripts))]
    for file, text in zip(files, scripts.values(), strict=True):
        file.write_text(text)
    (folder / "together.py").write_text(TOGETHER)
    said = subprocess.run([python, folder / "together.py", *files], capture_output=True, text=True)
    found = [float(line[7:]) for line in said.stdout.splitlines() if line.startswith("status")]
    return dict(zip(scripts, found, strict=True))


def run(python, script):
    return subprocess.run([python, script], capture_output=True, text=True)


def test_every_script_is_short_and_needs_only_paddle_and_numpy(tmp_path):
    lines = []
    for number, fault_case in enumerate(FAULTS):
        script = repro.of_case(fault_case)
        assert "rnnbench_w" not in script
        (tmp_path / f"{number}.py").write_text(script)
        lines.append(script.count("\n"))
    assert sorted(lines)[len(lines) // 2] < 130
    lint = ["ruff", "check", "--isolated", "--select=F821", "--target-version=py37", tmp_path]
    assert subprocess.run([sys.executable, "-m", *lint]).returncode == 0


@pytest.mark.parametrize(
    "release", ["1.8.5", pytest.param("2.6.2", marks=pytest.mark.slow), "3.3.1"]
)
def test_a_faults_script_agrees_with_the_record_and_its_control_passes(release, tmp_path):
    recorded = {}
    for result in (r for r in record.results() if release in r.releases):
        recorded.setdefault(result.id, set()).add(result.verdict.faulty)
    steady = [
        c
        for c in FAULTS
        if len(recorded.get(c.id, ())) == 1
        and not (c.implementation.kernels or c.fault.varies or c.fault.hangs_after)
    ]
    faulty = [c for c in steady if True in recorded[c.id]]
    scripts = {(c.id, False): repro.of_case(c) for c in steady}
    scripts.update({(c.id, True): repro.of_case(c, control=True) for c in faulty[::4]})
    with ExitStack() as leases:
        found = statuses(resolve(release, Settings(), leases).python, scripts, tmp_path)
    assert {key for key, status in found.items() if status} == {(c.id, False) for c in faulty}
    assert {2, 3}.isdisjoint(found.values())


def test_a_sweeps_failure_gets_a_script_that_fails_on_that_build_alone(broken, cli, tmp_path):
    target, sweep = broken("nesterov_ignored"), "sweep/optimisers/eager"
    detail = cli("check", target, "-k", sweep, status=1).results[sweep]["detail"]
    (command,) = (line for line in detail.splitlines() if line.startswith("for a script: "))
    cli(*shlex.split(command)[4:], "-o", "printed.py", report=False)
    cli("repro", sweep, "--target", target, "-o", "found.py", report=False)
    for script in (tmp_path / "printed.py", tmp_path / "found.py"):
        assert "use_nesterov=True" in script.read_text()
        assert run(f"{target}/bin/python", script).returncode == 1
    assert run(sys.executable, tmp_path / "found.py").returncode == 0


@pytest.mark.parametrize("options", ["{", "[1]", '{"colour": 1}', '{"layers": 9}'])
def test_options_that_are_no_model_are_refused(cli, options):
    said = cli("repro", "sweep/layers/eager", "--options", options, status=2, report=False).stderr
    assert "copy it from `check`" in said


def test_a_benchmark_and_a_plug_ins_fault_get_scripts(tmp_path):
    right = ["bilstm/static/train", "dynamic_rnn/eager/export", "sparse_bpr/static/train"]
    wrong = ["bilstm/eager/train/ragged", "sparse_bpr/eager/train"]
    scripts = {name: repro.of_benchmark(case(name), TINY) for name in right + wrong}
    scripts["toy"] = repro.of_case(case("faults/toy/eager", PLUGIN))
    found = statuses(sys.executable, scripts, tmp_path)
    assert found == {**dict.fromkeys([*right, "toy"], 0), **dict.fromkeys(wrong, 1)}
