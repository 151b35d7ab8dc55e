from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Fault, Remedy, on_kernels
from rnnbench_workloads.modes.graph import FluidGraph
from rnnbench_workloads.modes.helpers import differentiate, tensors
from rnnbench_workloads.paddle_api import fixed, paddle
from rnnbench_workloads.reference.arrays import finite_differences
from rnnbench_workloads.reference.ranking import bpr_loss


def scored(control: bool) -> Arrays:
    gap = 2 if control else 100
    return {
        "scores": np.array([[0, gap, 1], [1, gap, 0]], np.float32),
        "label": np.array([[0], [1]], np.int64),
        "d_loss": np.array([[0.7], [1.3]], np.float32),
    }


def expected(control: bool) -> Arrays:
    return finite_differences(
        lambda v: {"loss": bpr_loss(v["scores"], v["label"])}, scored(control), ["scores"]
    )


def run_loss(loss: Any, control: bool = False) -> Arrays:
    graph = FluidGraph(scored(control))
    with graph.building():
        graph.differentiate(loss=loss(graph.parameter("scores"), graph.data("label")))
    return graph.run()


def in_fluid(control: bool) -> Arrays:
    return run_loss(paddle.fluid.layers.bpr_loss, control)


def in_fixed(control: bool) -> Arrays:
    inputs = scored(control)
    v = tensors(inputs, "scores")
    return differentiate({"loss": fixed.bpr_loss(v["scores"], v["label"])}, v, inputs)


def bpr_by_softplus(scores: Any, label: Any) -> Any:
    from paddle.fluid import layers

    positive = layers.one_hot(label, scores.shape[1])
    gaps = layers.elementwise_sub(scores, layers.reduce_sum(scores * positive, 1), axis=0)
    losses = layers.softplus(gaps) * (1 - positive)
    return layers.reduce_sum(losses, 1, keep_dim=True) / (scores.shape[1] - 1)


FAULT = Fault(
    name="bpr_large_gap",
    hits="bpr_loss on scores that are far apart",
    harm="the loss stops growing",
    guards="bpr_loss keeps growing with the gap between scores.",
    symptom="At a gap of 100 the exponential overflows, and the loss saturates.",
    remedy="Write the loss with softplus.",
    control="a gap of 2",
    expected=expected,
    implementations={"fluid": in_fluid, "fixed": on_kernels(in_fixed)},
    remedies={"fluid": Remedy(bpr_by_softplus, run_loss)},
)
