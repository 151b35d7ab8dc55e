"""Paddle 2.4.2's real GPU host code, on the stand-ins."""

import json

import pytest

from helpers import case
from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.checking.steps import LoadedModel
from rnnbench.records.settings import Device, Settings
from rnnbench.targets import build as builds
from rnnbench_worker.commands import Commands
from rnnbench_workloads import paddle_api

TARGET = "paddlepaddle-gpu==2.4.2"
ON_GPU = Settings(device=Device("gpu"))


@pytest.mark.parametrize(
    ("kept", "cause"), [(2, "cannot add two matrices on the card"), (1, "cannot load cuDNN")]
)
def test_libraries_that_do_not_work_give_no_verdict(cli, driver, cuda, kept, cause, tmp_path):
    path = {"LD_LIBRARY_PATH": ":".join(map(str, [driver, *cuda[:kept]]))}
    done = cli("check", TARGET, "--device", "gpu", status=3, env=path)
    assert cause in done.stderr
    assert "is not set up for this card, so there are no verdicts" in done.stderr
    assert not done.results
    assert not (tmp_path / "results").exists()


@pytest.fixture
def dry(state, driver, cuda, monkeypatch, tmp_path):
    """A build that is let past the proof that it can compute."""
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, [driver, *cuda])))
    monkeypatch.setenv("STAND_IN_LOG", str(tmp_path / "log"))
    monkeypatch.setattr(builds, "_gpu_problem", lambda *_: "")
    with builds.Build(TARGET, ON_GPU) as build:
        yield build


def on_gpu(case_id):
    (found,) = cases.select(cases.everything(ON_GPU), [case_id])
    return found


def calls_in_a_step(build, case_id, log):
    with build.worker() as worker:
        model = LoadedModel(worker, on_gpu(case_id), build.settings)
        model.step()
        model.feed(0)
        log.write_text("")
        worker.ask("step")
        calls = [json.loads(line) for line in log.read_text().splitlines()]
        return calls, worker.ask("results")["tensors"]


@pytest.mark.parametrize(
    "case_id",
    [
        "bilstm/cudnn/forward",
        "bilstm/cudnn/train",
        "bilstm/cudnn/train/ragged",
        "bilstm/static/train",
        "bilstm/eager/train",
    ],
)
def test_a_step_reaches_cudnn_and_leaves_its_results_on_the_card(dry, case_id, tmp_path):
    calls, results = calls_in_a_step(dry, case_id, tmp_path / "log")
    passes = ["ForwardTraining", "BackwardData", "BackwardWeights"]
    ending = "Ex" if "ragged" in case_id else ""
    sizes = {"lstm": 1, "hidden": 64, "layers": 1, "directions": 2, "steps": 128, "batch": 32}
    assert [call for call in calls if "bytes" not in call] == [
        {"call": name + ending, **sizes}
        for name in (passes if "train" in case_id else ["ForwardInference"])
    ]
    lengths = 32 * 4  # cuDNN wants them on the host
    assert {call["bytes"] for call in calls if "bytes" in call} <= ({lengths} if ending else set())
    assert results["out"].shape == (128, 32, 128)
    assert "forward" in case_id or results["grad weight_ih_l0_reverse"].shape == (256, 768)
    assert dry.record.cudnn == "7.6.5"


def test_the_wrapper_cannot_train(dry):
    outcome = check(dry, on_gpu("faults/cudnn_wrapper_training/fluid"))
    assert outcome.verdict in ("crash", "error")


def test_the_newest_graphs_take_the_operator_too():
    """Only forward: a CPU wheel has no kernel to check its gradient's types against."""
    import paddle

    ragged = on_gpu("bilstm/cudnn/forward/ragged")
    try:
        model = ragged.implementation(ragged.rotation(Settings(size="tiny"))[0], False)
    finally:
        paddle.disable_static()
    (lstm,) = (op for op in model.main.global_block().ops if op.name() == "pd_op.cudnn_lstm")
    state = lstm.result(lstm.get_output_names().index("state_out"))
    assert state.persistable
    assert [op.name() for op in state.all_used_ops()] == ["builtin.shadow_output"]


def test_the_path_names_cinn_where_to_static_chooses_it(monkeypatch):
    import paddle

    monkeypatch.setattr(paddle_api, "compilers", set())
    commands = Commands({"framework": "numpy", "threads": 1, "plugins": []})
    commands.model.results = dict
    paddle_api.to_static(paddle.nn.Linear(2, 2))
    assert commands.results()["path"] == "ops"
    monkeypatch.setattr("paddle.jit.dy2static.utils.cinn_is_available", lambda: True)
    paddle_api.to_static(paddle.nn.Linear(2, 2))
    assert commands.results()["path"] == "ops, compiled by CINN"


def test_results_that_stay_in_the_scope_are_those_that_are_fetched():
    import numpy as np
    import paddle

    static = case("bilstm/static/train")
    inputs = static.rotation(Settings(size="tiny"))[0]
    try:
        fetching, keeping = (static.implementation(inputs, True) for _ in range(2))
        keeping.keep_results_on_the_device()
        want, got = fetching.run(), keeping.run()
    finally:
        paddle.disable_static()
    assert not keeping.fetched
    for name in want:
        np.testing.assert_array_equal(got[name], want[name])
