from __future__ import annotations

import inspect
from functools import partial
from typing import Any, Callable

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import REFUSED, Arrays, Cause, Expect, Fault, Remedy, Sign, upstream
from rnnbench_workloads.modes.graph import FluidGraph, Graph
from rnnbench_workloads.modes.helpers import differentiate, tensors
from rnnbench_workloads.paddle_api import paddle
from rnnbench_workloads.reference.arrays import random_inputs, widen
from rnnbench_workloads.reference.recurrent import sigmoid

WEIGHTS = {
    "hide": (784, 512),
    "mean": (512, 2),
    "spread": (512, 2),
    "lift": (2, 512),
    "show": (512, 784),
}
INPUTS = random_inputs(0.1, image=(4, 784), d_loss=(4, 1), **WEIGHTS)
INPUTS["image"] = sigmoid(10 * INPUTS["image"] - 3)
NOISE = 0.5  # drawn by the real operator with no spread, so that the reference can know it
MISTAKES = ("open noise shape", "swapped arguments")


def vae_gradients(swapped: bool) -> Arrays:
    v = widen(INPUTS)
    hidden = np.tanh(v["image"] @ v["hide"])
    mean, spread = hidden @ v["mean"], np.exp(hidden @ v["spread"])
    code = mean + spread * NOISE
    lifted = np.tanh(code @ v["lift"])
    shown = sigmoid(lifted @ v["show"])
    d_logits = (1 - shown) * (-shown * np.log(v["image"]) if swapped else -v["image"])
    d_logits = d_logits * v["d_loss"]
    d_lifted = d_logits @ v["show"].T * (1 - lifted**2)
    d_code = d_lifted @ v["lift"].T
    d_spread = d_code * spread * NOISE
    d_hidden = (d_code @ v["mean"].T + d_spread @ v["spread"].T) * (1 - hidden**2)
    pairs = [
        (v["image"], d_hidden),
        (hidden, d_code),
        (hidden, d_spread),
        (code, d_lifted),
        (lifted, d_logits),
    ]
    return {"grad " + name: below.T @ above for name, (below, above) in zip(WEIGHTS, pairs)}


def expected(control: bool) -> Arrays:
    if control:
        return vae_gradients(swapped=False)
    return {
        f"{name} with {mistake}": Expect(value, may_refuse=True)
        for mistake in MISTAKES
        for name, value in vae_gradients(mistake == MISTAKES[1]).items()
    }


def attempts(run: Callable[[str], Arrays], control: bool) -> Arrays:
    if control:
        return run("")
    found = {}
    for mistake in MISTAKES:
        try:
            results = run(mistake)
        except Exception:
            results = {"grad " + name: REFUSED for name in WEIGHTS}
        found.update({f"{name} with {mistake}": value for name, value in results.items()})
    return found


def decode(ops: Any, v: Arrays, draw: Callable[[Any], Any]) -> Any:
    hidden = ops.tanh(ops.matmul(v["image"], v["hide"]))
    mean = ops.matmul(hidden, v["mean"])
    code = mean + ops.exp(ops.matmul(hidden, v["spread"])) * draw(mean)
    return ops.matmul(ops.tanh(ops.matmul(code, v["lift"])), v["show"])


def written_properly(cross_entropy: Any, decoded: Any, image: Any) -> Any:
    return cross_entropy(decoded, image)  # the second is the label, which gets no gradient


def in_fluid(control: bool, proper: Any = written_properly) -> Arrays:
    fluid = paddle.fluid
    layers = fluid.layers

    def run(mistake: str) -> Arrays:
        def draw(like: Any) -> Any:
            if mistake == "open noise shape":
                return layers.gaussian_random([-1, 2], NOISE, 0.0)
            return layers.gaussian_random_batch_size_like(like, [-1, 2], mean=NOISE, std=0.0)

        graph = FluidGraph(INPUTS)
        with graph.building():
            v = {"image": graph.data("image", 0), **{k: graph.parameter(k) for k in WEIGHTS}}
            pair = [layers.sigmoid(decode(layers, v, draw)), v["image"]]
            pair = pair[::-1] if mistake == "swapped arguments" else pair
            loss = proper(partial(layers.cross_entropy, soft_label=True), *pair)
            _, gradients = fluid.optimizer.Adam().minimize(graph.loss({"loss": loss}))
            names = {v[name].name: "grad " + name for name in WEIGHTS}
            graph.fetches = {"loss": loss, **{names[p.name]: grad for p, grad in gradients}}
        return graph.run()

    return attempts(run, control)


def soft_cross_entropy(probabilities: Any, label: Any) -> Any:
    """Per row, without a softmax. 2.0 has that only in fluid."""
    function = paddle.nn.functional.cross_entropy
    if "use_softmax" not in inspect.signature(function).parameters:
        return paddle.fluid.layers.cross_entropy(probabilities, label, soft_label=True)
    loss = function(probabilities, label, soft_label=True, reduction="none", use_softmax=False)
    return paddle.reshape(loss, [-1, 1])


def modern_loss(v: Arrays, mistake: str, proper: Any) -> Any:
    def draw(like: Any) -> Any:
        return paddle.normal(
            NOISE, 0.0, [-1, 2] if mistake == "open noise shape" else paddle.shape(like)
        )

    pair = [paddle.nn.functional.sigmoid(decode(paddle, v, draw)), v["image"]]
    return proper(soft_cross_entropy, *pair[:: -1 if mistake == "swapped arguments" else 1])


def in_static(control: bool, proper: Any = written_properly) -> Arrays:
    paddle_api.modern()

    def run(mistake: str) -> Arrays:
        graph = Graph(INPUTS)
        with graph.building():
            v = {"image": graph.data("image", 0), **{k: graph.parameter(k) for k in WEIGHTS}}
            graph.differentiate(loss=modern_loss(v, mistake, proper))
        return graph.run()

    return attempts(run, control)


def in_eager(control: bool, proper: Any = written_properly) -> Arrays:
    image = paddle.to_tensor(INPUTS["image"])

    def run(mistake: str) -> Arrays:
        weights = tensors({k: INPUTS[k] for k in WEIGHTS}, *WEIGHTS)
        loss = modern_loss({"image": image, **weights}, mistake, proper)
        return differentiate({"loss": loss}, weights, INPUTS)

    return attempts(run, control)


FAULT = Fault(
    name="vae_gradients",
    hits="cross_entropy with its prediction and soft label swapped",
    harm="no parameter gets a gradient",
    guards="Two common mistakes in a VAE, noise of shape [-1, 2] and the decoder's output given "
    "as cross_entropy's soft label, each give right gradients or an exception.",
    symptom="With the swapped arguments no parameter gets a gradient, and nothing is said. "
    "The noise can crash the process.",
    cause=Cause(
        "cross_entropy_with_softmax",
        "paddle/phi/ops/yaml/backward.yaml",
        "cross_entropy_with_softmax_grad",
        "The operator defines a gradient only for its first argument, never for the label. With "
        "the arguments swapped the model's output is the label, so nothing flows back, and no "
        "check objects.",
    ),
    remedy="Take the noise's shape from a tensor, and pass the prediction first and the target "
    "second.",
    control="the model written properly",
    reports=upstream(21220),
    expected=expected,
    implementations={"fluid": in_fluid, "static": in_static, "eager": in_eager},
    remedies={
        "fluid": Remedy(written_properly, lambda code: in_fluid(True, code), as_control=True),
        "static": Remedy(written_properly, lambda code: in_static(True, code), as_control=True),
        "eager": Remedy(written_properly, lambda code: in_eager(True, code), as_control=True),
    },
    signs=[Sign("gradient", "soft label", decisive=True)],
)
