"""Where people train, and that the audit does no harm there."""

import json
import subprocess
import sys
import time

import psutil
import pytest

from rnnbench.auditing import keeper

WRONG = """
def train():
    x = paddle.randn([4, 4, 3]).transpose([1, 0, 2])
    return x[:, [0, 3]].sum()
"""
STEP = """
model = nn.Linear(2, 2)
sgd = paddle.optimizer.SGD(0.1, model.parameters())
def step():
    model(paddle.ones([2])).sum().backward()
    sgd.step()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_is_audited(audit, method):
    source = WRONG + (
        "if __name__ == '__main__':\n    import multiprocessing\n"
        f"    child = multiprocessing.get_context({method!r}).Process(target=train)\n"
        "    child.start(); child.join()"
    )
    assert [found["line"] for found in audit("train.py", source=source, status=1).wrong] == [4]


def test_ranks_share_one_report(audit):
    source = """
        paddle.distributed.init_parallel_env()
        rank = paddle.distributed.get_rank()
        model = paddle.DataParallel(nn.Linear(3, 2))
        sgd = paddle.optimizer.SGD(0.1, model.parameters())
        while True:
            x = (paddle.randn([4, 4, 3]) + rank).transpose([1, 0, 2])
            model(x[:, [0, 3]] if rank else x).square().mean().backward()
            sgd.step()
            sgd.clear_grad()
    """
    launch = "-m", "paddle.distributed.launch", "--nproc_per_node", 2, "train.py"
    done = audit(
        "--steps", 2, *launch, source=source, status=1, env={"PADDLE_DISTRI_BACKEND": "gloo"}
    )
    assert [(found["line"], found["ranks"]) for found in done.wrong] == [(8, [1])]
    right = {result["subject"]: result for result in done.results if result["verdict"] == "pass"}
    assert right["SGD"]["ranks"] == [0, 1]
    assert right["the ranks' exchange"]["detail"] == "the gradients of 2 ranks"


def test_a_notebook_is_audited_by_cell(audit, tmp_path):
    cells = [
        ("markdown", "# Title"),
        ("code", "import paddle"),
        ("code", WRONG),
        ("code", "train()"),
    ]
    notebook = {"cells": [{"cell_type": kind, "source": [text]} for kind, text in cells]}
    (tmp_path / "model.ipynb").write_text(json.dumps(notebook))
    (found,) = audit("model.ipynb", status=1).wrong
    assert (found["file"], found["line"], found["called_from"]) == (
        "model.ipynb[2]",
        4,
        ["model.ipynb[3]:1"],
    )
    (tmp_path / "model.ipynb").write_text("{")
    assert "is no notebook" in audit("model.ipynb", status=2).stderr


def test_the_script_runs_as_under_python(audit, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/sitecustomize.py").write_text("import sys; sys.customised = True")
    source = (
        "\nimport sys; print(__file__, sys.argv, sys.path, sys.customised, paddle.ones([1]) + 1)"
    )
    env = {"PYTHONPATH": str(tmp_path / "lib")}
    done = audit("train.py", source=source, env=env)
    alone = subprocess.check_output([sys.executable, "train.py"], cwd=tmp_path, env=env, text=True)
    assert done.stdout.startswith(alone)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_that_is_cut_short_leaves_every_file_as_it_was(audit, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "old").mkdir()
    for name in ("log", "best", "moved", "old/epoch", "model.pdiparams", "by_shell"):
        (out / name).write_text(name)
    (out / "latest").symlink_to("best")
    before = contents(out)
    source = STEP + (
        "import os, shutil\n"
        "log = open('out/log', 'w'); shutil.rmtree('out/old'); os.rename('out/moved', 'moved')\n"
        "os.remove('out/latest'); os.system('echo >out/by_shell')\n"
        "paddle.jit.save(model, 'out/model', [paddle.static.InputSpec([2])])\n"
        "while True: paddle.save(model.state_dict(), 'out/best'); step()"
    )
    done = audit("--steps", 3, "train.py", source=source)
    assert contents(out).items() >= before.items()
    assert (out / "latest").is_symlink()
    assert len(done.report["restored"]) == len(before)


def test_a_run_that_ends_by_itself_keeps_what_it_wrote(audit, tmp_path):
    (tmp_path / "log").write_text("old")
    audit("--steps", 3, "train.py", source=STEP + "step(); open('log', 'w').write('new')")
    assert (tmp_path / "log").read_text() == "new"


def test_the_script_dies_with_the_audit(tmp_path):
    (tmp_path / "log").write_text("old")
    (tmp_path / "train.py").write_text(
        "import os, subprocess, time; open('log', 'w'); subprocess.Popen(['sleep', '600'])\n"
        f"print(os.environ[{keeper.MARK!r}], flush=True); time.sleep(600)"
    )
    command = [sys.executable, "-m", "rnnbench", "audit", "--steps", "1", "train.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        folder = process.stdout.readline().strip()
        assert len(keeper.processes(folder)) == 2
        others = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    deadline = time.monotonic() + 60
    while (tmp_path / "log").read_text() != "old" and time.monotonic() < deadline:
        time.sleep(0.1)
    assert others and not keeper.processes(folder)
    assert (tmp_path / "log").read_text() == "old"


def test_running_a_converted_function_again_repeats_nothing_outside(audit, tmp_path):
    source = """
        import os, numpy as np
        count = np.memmap("count.bin", "uint8", "w+", shape=8)
        def counted(x):
            count[0] += 1
            return x + 1
        def making(x):
            os.mkdir("made")
            return x + 1
        for function in (counted, making):
            paddle.jit.to_static(function, full_graph=True)(paddle.ones([1]))
    """
    done = audit("train.py", source=source, status=3)
    assert done.report["script_status"] == 0
    assert (tmp_path / "count.bin").read_bytes()[0] == 1
    assert "would repeat what the script does outside: os.mkdir" in str(done.results)


@pytest.mark.slow
def test_a_baseline_accepts_a_finding_only_when_asked(audit, tmp_path):
    baseline = "--baseline", "accepted.json"
    audit(*baseline, "--accept", "train.py", source=WRONG + "train()")
    moved = "\n\n" + WRONG + "train()\n"
    assert "(accepted)" in audit(*baseline, "train.py", source=moved).stdout
    more = moved + "paddle.randn([4, 4, 3]).transpose([1, 0, 2])[:, [1, 2]]"
    done = audit(*baseline, "train.py", source=more, status=1)
    assert [found["accepted"] for found in done.wrong] == [True, False]
    assert done.stdout.count("Call contiguous()") == 1
    (tmp_path / "report.json").replace(tmp_path / "accepted.json")
    audit(*baseline, "train.py", status=1)
