"""Training in a static graph."""

import re

import pytest

on_both = pytest.mark.parametrize("where", [(), ("--target", "2.6.2")], ids=["3.3.1", "2.6.2"])

TRAINING = """
    import numpy as np
    from paddle.nn import functional as F
    {before}
    paddle.enable_static()
    x = paddle.static.data("x", [-1, 4, 6])
    ids = paddle.static.data("ids", [-1, 4], "int64")
    y, trained = (first := nn.Linear(6, 6))(x), None
    {model}
    paddle.optimizer.SGD(0.01, trained).minimize(y.square().mean())
    executor, rng = paddle.static.Executor(), np.random.default_rng(0)
    executor.run(paddle.static.default_startup_program())
    for step in range(9):
        feed = dict(x=1 + rng.random((4, 4, 6), "float32"), ids=rng.integers(0, 6, (4, 4)))
        feed["x"][0] *= {scale}
        executor.run(feed=feed)
"""
MANY_CALLS = """
    y = F.layer_norm(y + nn.Embedding(6, 6)(ids), 6) * (ids > 0).astype("float32").unsqueeze(-1)
    y = paddle.concat(paddle.split(F.gelu(y), 2, -1)[::-1], -1)[:, ::-1] + y[:, -1:] / 2
    y = F.softmax(y @ y.transpose([0, 2, 1])) @ nn.GRU(6, 6)(y)[0]
    y = nn.BatchNorm1D(4)(y).reshape([paddle.shape(x)[0], -1]).reshape([-1, 4, 6])
    y = y + F.one_hot(x.argmax(-1), 6) + paddle.topk(y, 2)[0].sum(-1, keepdim=True)
    count = paddle.zeros([1])
    before = count + 1
    paddle.assign(before * 5, count)
    y = paddle.where(x > 1.5, y, -y).cumsum(1) * before + F.cross_entropy(y, ids)
"""


def training(model="", before="", scale="1"):
    return TRAINING.format(model=model.strip(), before=before, scale=scale)


@pytest.mark.slow
@on_both
def test_right_calls_pass(audit, where):
    done = audit(*where, "train.py", source=training(MANY_CALLS))
    checked = " ".join(result["subject"] for result in done.results)
    assert {"layer_norm", "indexing", "topk", "matmul", "cross_entropy"} <= set(
        re.findall(r"\w+", checked)
    )


@pytest.mark.slow
@on_both
@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (
            "F.elu = lambda x, own=F.elu: own(x, 1 if paddle.in_dynamic_mode() else 2)",
            "against the same call made eagerly",
        ),
        (
            "paddle._C_ops.relu = paddle.sin; "
            "F.elu = lambda x: (F.relu if paddle.in_dynamic_mode() else paddle.sin)(x)",
            "its result: got",
        ),
        (
            "F.elu = lambda x: x.tanh() if paddle.in_dynamic_mode() else "
            "paddle.tanh(x) + (x - paddle.round(x * 2**20) / 2**20) / 50",
            "the gradient of operand 1",
        ),
    ],
    ids=["in graphs alone", "in both modes", "in its gradient"],
)
def test_a_wrong_value_is_found_at_its_line(audit, where, broken, words):
    before = broken + "; F.elu.__module__ = 'paddle.nn.functional.activation'"
    done = audit(*where, "train.py", source=training("y = F.elu(y)", before), status=1)
    (found,) = (result for result in done.wrong if result["kind"] == "operator")
    assert (found["subject"], found["line"]) == ("elu", 9)
    assert words in found["detail"]


@pytest.mark.slow
@on_both
@pytest.mark.parametrize("left_out", [False, True])
def test_a_layer_that_no_optimiser_steps_is_listed(audit, where, left_out):
    trained = "[*first.parameters()]" if left_out else "[*first.parameters(), *gru.parameters()]"
    source = training(f"gru = nn.GRU(6, 6); y, trained = gru(y)[0], {trained}")
    done = audit(*where, "train.py", source=source, status=3 * left_out)
    assert ("no optimiser steps gru_cell" in done.stdout) == left_out


@pytest.mark.slow
def test_a_call_whose_check_fails_is_no_pass(audit):
    before = "from rnnbench_worker.audit import graph_values; graph_values._in_a_graph = None"
    done = audit("train.py", source=training(before=before), status=3)
    assert "the check raised TypeError" in done.stdout


def test_a_late_nan_is_found(audit):
    source = training("y = y / x", scale="step != 6")  # an infinity, and then a NaN
    (found,) = audit("train.py", source=source, status=1).wrong
    assert "NaN after step 8" in found["detail"]


DEEP_GRAPH = """
    import numpy as np
    paddle.enable_static()
    shapes = {"x": (4, 6, 8), "h": (2, 4, 8)}
    x, h = (paddle.static.data(name, shape) for name, shape in shapes.items())
    y = nn.LSTM(8, 8, direction="bidirect")(x, (h, h), paddle.static.data("n", [4], "int64"))[0]
    for _ in range(100):
        y = y + nn.Linear(16, 16)(y) / 20
    paddle.optimizer.SGD(0.01).minimize(y.square().mean())
    executor, rng = paddle.static.Executor(), np.random.default_rng(0)
    executor.run(paddle.static.default_startup_program())
    feed = {name: rng.standard_normal(shape, "float32") for name, shape in shapes.items()}
    executor.run(feed={**feed, "n": np.array([6, 4, 3, 2])})
"""


@pytest.mark.slow
def test_one_wrong_gradient_is_found_among_two_hundred(audit):
    done = audit("--target", "2.6.2", "train.py", source=DEEP_GRAPH, status=1)
    assert re.findall(r"grad (\S+):", done.stdout) == ["lstm_cell_1.w_1"]
