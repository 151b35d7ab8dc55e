"""Whole small models: each is trained a few steps, saved, resumed and served.

The right answers come from the same model in NumPy, with gradients from finite differences.
"""

from __future__ import annotations

import functools
from typing import Any, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.programs import BATCH, PROGRAMS, Whole
from rnnbench_workloads.modes.helpers import HELPERS
from rnnbench_workloads.modes.program import RESTORE, SAME_NAMES, SAVE, Program, block, input_spec
from rnnbench_workloads.reference.arrays import finite_differences, random_inputs, widen
from rnnbench_workloads.reference.optimisers import Rule, clipped

STEPS, RATE, LIMIT = 3, 0.1, 1.0
OPTIONS: dict[str, Sequence[Any]] = {
    "mode": ("eager", "to_static", "static"),
    "program": tuple(PROGRAMS),
    "resumed_after": (1, 0, 2),  # steps
    "seed": range(1),
}


def _start(own: Whole) -> Arrays:
    return random_inputs(0, **own.weights)


@functools.lru_cache(None)
def _trained(name: str) -> Arrays:
    own = PROGRAMS[name]
    weights, losses = widen(_start(own)), []
    rules = {k: Rule("Momentum", {}) for k in weights}
    for _ in range(STEPS):
        given = {**weights, "d_loss": np.ones(())}
        found = finite_differences(lambda v: {"loss": own.loss(v)}, given, weights)
        losses.append(found["loss"])
        gradients = {k: found["grad " + k] for k in weights}
        for k, gradient in clipped(gradients, "ClipGradByGlobalNorm", {"clip_norm": LIMIT}).items():
            weights[k] = weights[k] + rules[k].update(weights[k], gradient, RATE)
    updates = {"update of " + k: Expect(weights[k] - v, 2e-6) for k, v in _start(own).items()}
    found = {"losses": np.array(losses), **updates, "served": own.served(weights)}
    return {**found, "decoded": own.decoded(weights)} if own.decoded else found


def expected(o: Options) -> Arrays:
    return _trained(o["program"])


def _eager(o: Options, made: list[str]) -> list[str]:
    converted = "model.loss = paddle.jit.to_static(model.loss, full_graph=True)"
    made = [block(SAME_NAMES, *made, converted * (o["mode"] == "to_static"))]
    resume = block(
        f"if step == {o['resumed_after']}:",
        SAVE,
        *made,
        RESTORE,
    )
    step = (
        "loss = model.loss(**tensors(BATCH))",
        "loss.backward()",
        block(SAME_NAMES, "optimizer.step()"),
    )
    return [
        *made,
        block("for name, weight in model.named_parameters():", "weight.set_value(START[name])"),
        block(
            f"for step in range({STEPS}):",
            resume,
            *step,
            "optimizer.clear_grad()",
            "losses.append(loss.numpy())",
        ),
        "weights = {name: weight.numpy() for name, weight in model.named_parameters()}",
    ]


def _static(o: Options, made: list[str]) -> list[str]:
    building = block(
        "with paddle.utils.unique_name.guard(), graph.building():",
        *made,
        "graph.parameters.update((k, v) for k, v in model.named_parameters() if k in START)",
        "graph.fetches['loss'] = model.loss(**{name: graph.data(name) for name in BATCH})",
        "optimizer.minimize(graph.fetches['loss'])",
    )
    built, own = (
        ["graph = Graph({**BATCH, **START})", building],
        "with paddle.static.scope_guard(graph.scope):",
    )
    resume = block(
        f"if step == {o['resumed_after']}:",
        block(
            "with tempfile.TemporaryDirectory() as folder:",
            block(own, "paddle.static.save(graph.main, folder + '/model')"),
            *built,
            block(own, "paddle.static.load(graph.main, folder + '/model', graph.executor)"),
        ),
    )
    return [
        *built,
        block(f"for step in range({STEPS}):", resume, "losses.append(graph.run()['loss'])"),
        "weights = {name: np.array(graph.stored(own)) for name, own in graph.parameters.items()}",
        "paddle.disable_static()",
    ]


def program(o: Options, ours: bool = False) -> Program:
    own, clip = PROGRAMS[o["program"]], f"paddle.nn.ClipGradByGlobalNorm({LIMIT})"
    made = [
        "model = Model()",
        f"optimizer = paddle.optimizer.Momentum({RATE}, 0.9, model.parameters(), grad_clip={clip})",
    ]
    specs = [input_spec(name, BATCH[name], [0]) for name in own.fed]
    run = block(
        "def run():",
        "losses = []",
        *(_static if o["mode"] == "static" else _eager)(o, made),
        "found = {'update of ' + name: weights[name] - START[name] for name in START}",
        "model = Model()",
        block("for name, weight in model.named_parameters():", "weight.set_value(weights[name])"),
        "found['decoded'] = model.decode(**tensors(BATCH)).numpy()" * bool(own.decoded),
        f"(found['served'],) = serve(export(model, {specs}), BATCH)",
        "return {**found, 'losses': np.ravel(losses)}",
    )
    names = {**HELPERS, "START": _start(own), "BATCH": BATCH}
    return Program(own.text.strip() + "\n" + run, names, ["Tensor.is_contiguous"])
