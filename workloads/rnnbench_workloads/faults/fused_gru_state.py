from __future__ import annotations

import contextlib
import os
import tempfile
from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Cause, Fault, Remedy, Sign, upstream
from rnnbench_workloads.modes.graph import Graph
from rnnbench_workloads.modes.helpers import inference_config
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs, widen
from rnnbench_workloads.reference.recurrent import sigmoid

STEPS, HIDDEN = 2, 2
INPUTS = random_inputs(
    0.7,
    x=(STEPS, 3),
    h0=(1, HIDDEN),
    w=(3, 3 * HIDDEN),
    u=(HIDDEN, 3 * HIDDEN),
    b=(1, 3 * HIDDEN),
    fc_b=(3 * HIDDEN,),
)


def expected(control: bool) -> Arrays:
    v, states = widen(INPUTS), []
    # The operator reads `u` as two matrices, end to end.
    gates_u, candidate_u = (
        m.reshape(HIDDEN, -1) for m in np.split(v["u"].ravel(), [2 * HIDDEN**2])
    )
    h = v["h0"][0] * (0 if control else 1)
    for from_x in v["x"] @ v["w"] + v["fc_b"] + v["b"]:
        update, reset = np.split(sigmoid(from_x[: 2 * HIDDEN] + h @ gates_u), 2)
        h = (1 - update) * h + update * np.tanh(from_x[2 * HIDDEN :] + (reset * h) @ candidate_u)
        states.append(h)
    return {"out": np.stack(states)}


def save_as_1x_did(prefix: str) -> None:
    """`fc` and then `dynamic_gru`, operator by operator, as later releases lack those functions."""
    graph = Graph(INPUTS)
    with graph.building():
        block, h0 = graph.main.global_block(), graph.data("h0", 0)
        x = paddle.static.data("x", [-1, 3], lod_level=1)
        w, u, b = (graph.parameter(name) for name in "wub")
        made = ("Hidden", "BatchGate", "BatchResetHiddenPrev", "BatchHidden")
        product, gates, *outputs = (block.create_var(dtype="float32") for _ in range(2 + len(made)))
        block.append_op(type="mul", inputs={"X": x, "Y": w}, outputs={"Out": product})
        terms = {"X": product, "Y": graph.parameter("fc_b")}
        block.append_op(
            type="elementwise_add", inputs=terms, outputs={"Out": gates}, attrs={"axis": 1}
        )
        operands = {"Input": gates, "H0": h0, "Weight": u, "Bias": b}
        block.append_op(type="gru", inputs=operands, outputs=dict(zip(made, outputs)))
    with paddle.static.scope_guard(graph.scope):
        save = paddle.static.save_inference_model
        save(prefix, [x, h0], outputs[:1], graph.executor, program=graph.main, clip_extra=False)


def without_gru_fusion(config: Any) -> None:
    for name in ("fc_gru_fuse_pass", "mul_gru_fuse_pass"):
        config.delete_pass(name)  # before create_predictor(config)


def serve_gru(configure: Any = None, from_zeros: bool = False) -> Arrays:
    paddle_api.taking("static.save_inference_model", ["path_prefix", "clip_extra"])
    before_3 = getattr(getattr(paddle, "pir_utils", None), "OldIrGuard", contextlib.nullcontext)
    with tempfile.TemporaryDirectory() as folder, before_3():
        save_as_1x_did(os.path.join(folder, "model"))
        config = inference_config(os.path.join(folder, "model"))
        if configure:
            configure(config)
        predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(INPUTS["x"])
    predictor.get_input_handle("x").set_lod([[0, STEPS]])
    predictor.get_input_handle("h0").copy_from_cpu(INPUTS["h0"] * (0 if from_zeros else 1))
    predictor.run()
    return {"out": predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()}


FAULT = Fault(
    name="fused_gru_state",
    hits="Serving a 1.x model in which dynamic_gru has an initial state",
    harm="the state is ignored",
    guards="A model of 1.x, with fc and then dynamic_gru, uses its initial state when served.",
    symptom="The pass that fuses the two drops the state, and nothing is said.",
    cause=Cause(
        "fc_gru_fuse_pass",
        "paddle/fluid/framework/ir/fc_gru_fuse_pass.cc",
        "FCGRUFusePass::BuildFusion",
        "The pass gives the fused operator an empty initial state, whether or not the GRU it "
        "replaces had one, so the sequence starts from zeros.",
    ),
    remedy="Delete the passes that fuse a GRU from the predictor's configuration.",
    control="a zero initial state",
    reports=upstream(14837),
    expected=expected,
    implementations={"export": lambda control: serve_gru(from_zeros=control)},
    remedies={"export": Remedy(without_gru_fusion, serve_gru, since="2.1.0")},
    signs=[Sign("exported", "sequences as 1.x fed them")],
)
