"""Saves a layer with `jit.save`, and runs it in Paddle Inference with its passes on."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.modes.helpers import export, feed, outputs_of


class Exported(Model):
    """A workload's `export` phase.

    `arguments` names the layer's inputs in order, with the axes that change between batches, and
    `outputs` names what it returns.
    """

    path = "Paddle Inference"

    def __init__(
        self,
        layer: Any,
        inputs: Arrays,
        arguments: Mapping[str, Sequence[int]],
        outputs: Sequence[str],
    ) -> None:
        given = [name for name in arguments if name in inputs]
        specs = [paddle_api.input_spec(inputs[name], arguments[name], name) for name in given]
        self.predictor, self.names = export(layer, specs), outputs
        self.feed(inputs)

    def feed(self, inputs: Arrays) -> None:
        feed(self.predictor, inputs)

    def step(self) -> None:
        self.predictor.run()

    def results(self) -> Arrays:
        return dict(zip(self.names, outputs_of(self.predictor)))
