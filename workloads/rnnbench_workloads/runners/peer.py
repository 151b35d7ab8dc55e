"""Runs a function of PyTorch tensors, with the gradient of each leaf."""

from __future__ import annotations

from typing import Any, Callable

import torch

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.paddle_api import on_gpu

DEVICE = "cuda" if on_gpu() else "cpu"


def tensor(array: Any, leaf: bool = False) -> Any:
    return torch.tensor(array, device=DEVICE, requires_grad=leaf)


def array(value: Any) -> Any:
    return None if value is None else value.detach().cpu().numpy()


class Torch(Model):
    def __init__(
        self, forward: Callable[[], Arrays], wrt: dict[str, Any], inputs: Arrays, train: bool
    ) -> None:
        self.forward, self.train = forward, train
        self.wrt = wrt if train else {}
        self.cotangents = {k[2:]: tensor(v) for k, v in inputs.items() if k.startswith("d_")}
        self.outputs: Arrays = {}

    def step(self) -> None:
        self.outputs = {}
        for leaf in self.wrt.values():
            leaf.grad = None
        with torch.set_grad_enabled(self.train):
            self.outputs = self.forward()
        if self.train:
            used = [self.outputs[name] for name in self.cotangents]
            torch.autograd.backward(used, list(self.cotangents.values()))

    def results(self) -> Arrays:
        found = {name: array(value) for name, value in self.outputs.items()}
        found.update({"grad " + name: array(leaf.grad) for name, leaf in self.wrt.items()})
        return found
