"""A new option of a layer takes one edit, and a new fault one file: tried on a copy of them."""

import json
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import paddle
lstm = paddle.nn.LSTM(2, 3, gain=2.0)
lstm(paddle.ones([2, 4, 2]))[0].sum().backward()
"""
# A Paddle whose layers take the option. With BROKEN, a gain other than 1 spoils the output.
PATCH = """
import os
from studies.patching import after_import, wrap

def add_gain(paddle):
    def make(original, layer, *given, gain=1.0, **named):
        original(layer, *given, **named)
        layer.gain = gain

    def forward(original, layer, *given):
        out, states = original(layer, *given)
        return out * (layer.gain if os.environ.get("BROKEN") else 1), states

    for kind in (paddle.nn.LSTM, paddle.nn.GRU, paddle.nn.SimpleRNN):
        wrap(kind, "__init__", make)
        kind.__init__.__dict__.pop("__wrapped__", None)
        wrap(kind, "forward", forward)

after_import(add_gain)
"""
FAULT = """
from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("layers", {"cell": "gru"}, control={"cell": "lstm"})
FAULT = Fault(
    "novel", "A GRU is right.", "It is not.", "", "an LSTM",
    triggers=[Trigger("layers", lambda o: o["cell"] == "gru")],
    **EXAMPLE.case(),
)
"""


@pytest.fixture
def package(tmp_path, repository, monkeypatch):
    copy = tmp_path / "copy" / "rnnbench_workloads"
    shutil.copytree(repository / "workloads" / "rnnbench_workloads", copy)
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    return copy


def test_a_new_option_is_swept_fuzzed_audited_and_reproducible(cli, package, tmp_path):
    from studies.patching import environment_with

    file, place = package / "models" / "layer.py", '    "eval_mode": (False, True),\n'
    file.write_text(file.read_text().replace(place, place + '    "gain": Argument(1.0, 2.0),\n'))
    (tmp_path / "patch").mkdir()
    (tmp_path / "patch" / "with_gain.py").write_text(PATCH)
    target = environment_with(tmp_path / "build", str(tmp_path / "patch"), "import with_gain")
    broken, sweep = {"BROKEN": "1"}, "sweep/layers/static"

    detail = cli("check", target, "-k", sweep, env=broken, status=1).results[sweep]["detail"]
    assert "'gain': 2.0}" in detail
    script = cli("repro", sweep, "--options", json.dumps({"gain": 2.0}), report=False).stdout
    assert "gain=2.0" in script

    drawing = "import random; from rnnbench.checking.fuzz import draw; rng = random.Random(0)\n"
    drawing += "print([draw(rng, lambda *_: True) for _ in range(50)])"
    drawn = subprocess.run([sys.executable, "-c", drawing], capture_output=True, text=True).stdout
    assert "'gain': 2.0" in drawn

    (tmp_path / "train.py").write_text(SCRIPT)
    cli("audit", "--target", target, "--capture", "calls.py", "train.py")
    replay = "check", target, "--plugin", "calls.py", "-k", "captured_*"
    cli(*replay)
    cli(*replay, env=broken, status=1)


def test_a_new_fault_is_checked_explained_and_reproducible(cli, package):
    (package / "faults" / "novel.py").write_text(FAULT)
    assert cli("check", "-k", "faults/novel").results["faults/novel/eager"]["verdict"] == "pass"
    assert "It is not." in cli("explain", "novel", report=False).stdout
    assert "paddle.nn.GRU(" in cli("repro", "novel", report=False).stdout
