"""The ways in which a ranking loss is written, on scores that are close and far apart."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.modes.helpers import HELPERS
from rnnbench_workloads.modes.program import Program, block, layer_class, settings
from rnnbench_workloads.reference.recurrent import sigmoid

_MARGIN = 0.5
_F, _BOTH = "paddle.nn.functional.", "paddle.concat([liked, other], 1)"
_ONES, _FIRST = "paddle.ones_like(liked - other)", "paddle.zeros([18, 1], 'int64')"
_LOSSES = {
    "softplus": f"{_F}softplus(-(liked - other))",
    "log_sigmoid": f"-{_F}log_sigmoid(liked - other)",
    "logits": f"{_F}binary_cross_entropy_with_logits(liked - other, {_ONES}, None, 'none')",
    "log_softmax": f"-{_F}log_softmax({_BOTH})[:, :1]",
    "cross_entropy": f"{_F}cross_entropy({_BOTH}, {_FIRST}, reduction='none').reshape([-1, 1])",
    "logsumexp": f"paddle.logsumexp({_BOTH}, 1, keepdim=True) - liked",
    "margin": f"{_F}margin_ranking_loss(liked, other, {_ONES}, {_MARGIN}, 'none')",
}
OPTIONS: dict[str, Sequence[Any]] = {
    "mode": ("eager", "to_static", "static"),
    "loss": tuple(_LOSSES),
    "gap": (1, 15, 120),  # between scores. The exponential of the last overflows float32
    "dtype": ("float32", "float64"),
    "seed": range(1000),
}


def _scores(o: Options) -> Arrays:
    rng = np.random.RandomState(o["seed"])
    gaps = o["gap"] * rng.uniform(0.9, 1.1, (18, 1)) * np.tile([[1], [-1]], (9, 1))
    other = rng.standard_normal(gaps.shape)
    made = {"liked": other + gaps, "other": other, "d_loss": rng.uniform(0.5, 1.5, gaps.shape)}
    return {name: value.astype(o["dtype"]) for name, value in made.items()}


def expected(o: Options) -> Arrays:
    v = {name: value.astype(np.float64) for name, value in _scores(o).items()}
    gap = v["other"] - v["liked"]
    loss, slope = np.logaddexp(0, gap), sigmoid(gap)
    if o["loss"] == "margin":
        loss, slope = np.maximum(gap + _MARGIN, 0), gap + _MARGIN > 0
    found = {
        "loss": loss,
        "grad other": slope * v["d_loss"],
        "grad liked": -1 * slope * v["d_loss"],
    }
    # softplus is taken to be a straight line from 20 on, which is 2e-9 short.
    return {name: Expect(value, 1e-8, dtype=o["dtype"]) for name, value in found.items()}


def program(o: Options, ours: bool = False) -> Program:
    model = (
        "paddle.jit.to_static(Model(), full_graph=True)" if o["mode"] == "to_static" else "Model()"
    )
    lines = [
        "v = tensors({k: SCORES[k] for k in ('liked', 'other')}, 'liked', 'other')",
        f"return differentiate({{'loss': {model}(*v.values())}}, v, SCORES)",
    ]
    if o["mode"] == "static":
        loss = "graph.differentiate(loss=Model()(graph.leaf('liked'), graph.leaf('other')))"
        lines = [
            "graph = Graph(SCORES)",
            block("with graph.building():", loss),
            "return graph.run()",
        ]
    made = layer_class([], "liked, other", ["return " + _LOSSES[o["loss"]]])
    text = made + "\n" + block("def run():", *settings(o), *lines)
    return Program(text, {**HELPERS, "SCORES": _scores(o)})
