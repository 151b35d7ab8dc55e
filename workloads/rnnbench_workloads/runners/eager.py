"""Runs a function of Paddle tensors eagerly, with the gradient of each leaf."""

from __future__ import annotations

from typing import Any, Callable

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Model


def leaves(inputs: Arrays, *names: str) -> dict[str, Any]:
    paddle = paddle_api.modern()
    return {name: paddle.to_tensor(inputs[name], stop_gradient=False) for name in names}


def load_parameters(layer: Any, inputs: Arrays, names: list[str]) -> dict[str, Any]:
    parameters = {name: getattr(layer, name) for name in names}
    for name, parameter in parameters.items():
        parameter.set_value(inputs[name])
    return parameters


class Eager(Model):
    """`inputs["d_NAME"]` is the cotangent of the output NAME."""

    def __init__(
        self, forward: Callable[[], Arrays], wrt: dict[str, Any], inputs: Arrays, train: bool
    ) -> None:
        self.paddle = paddle_api.modern()
        self.forward = forward
        self.wrt = wrt if train else {}
        self.outputs: Arrays = {}
        self.cotangents = {
            name[2:]: self.paddle.to_tensor(value)
            for name, value in inputs.items()
            if train and name.startswith("d_")
        }

    def step(self) -> None:
        self.outputs = {}
        if not self.cotangents:
            with self.paddle.no_grad():
                self.outputs = self.forward()
            return
        for leaf in self.wrt.values():
            paddle_api.drop_gradient(leaf)
        self.outputs = self.forward()
        used = [self.outputs[name] for name in self.cotangents]
        paddle_api.backward(used, list(self.cotangents.values()))

    def results(self) -> Arrays:
        found = {name: tensor.numpy() for name, tensor in self.outputs.items()}
        for name, leaf in self.wrt.items():
            found["grad " + name] = paddle_api.gradient(leaf)
        return found
