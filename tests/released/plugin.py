"""A plug-in as release 6a7df48 documented one. Only an upgrade step may change it."""

import numpy as np

from rnnbench_workloads import (
    Expect,
    Fault,
    Implementation,
    Model,
    Unsupported,
    Work,
    Workload,
    modules,
)


class Eager(Model):
    path = "multiply"

    def __init__(self, inputs, train):
        import paddle

        self.x, self.train = paddle.to_tensor(inputs["x"], stop_gradient=not train), train
        self.cotangent = paddle.to_tensor(inputs["d_y"])

    def step(self):
        self.y = self.x * self.x
        if self.train:
            self.x.clear_gradient()
            self.y.backward(self.cotangent)

    def results(self):
        return {"y": self.y.numpy(), "grad x": self.x.grad.numpy() if self.train else None}


class Plain(Model):
    def __init__(self, inputs, train):
        self.x = inputs["x"]

    def step(self):
        self.y = self.x * self.x

    def results(self):
        return {"y": self.y}


def in_torch(inputs, train):
    import sys

    assert "torch" in sys.modules and "paddle" not in sys.modules
    return Plain(inputs, train)


def absent(inputs, train):
    raise Unsupported("no build has this")


def reference(inputs, train):
    x = inputs["x"].astype(np.float64)
    return {"y": x * x, "grad x": 2 * x * inputs["d_y"]} if train else {"y": Expect(x * x, 1e-9)}


WORKLOAD = Workload(
    "square",
    "squares a vector",
    {"tiny": {"n": 4}, "standard": {"n": 1000}},
    lambda dims, variant, rng: {k: rng.randn(dims["n"]).astype(np.float32) for k in ("x", "d_y")},
    reference,
    {"eager": Eager, "absent": absent, "torch": Implementation(in_torch, "torch", ["forward"])},
    ("",),
    lambda dims: 100 * dims["n"],
    lambda inputs, train: Work(len(inputs["x"]), "elements", len(inputs["x"])),
    Plain,
)
FAULT = Fault(
    "off_by_one",
    "One and one make two.",
    "They make three.",
    "Count again.",
    "nothing planted",
    lambda control: {"sum": np.array([2.0])},
    {"eager": lambda control: {"sum": np.float32([2 if control else 3])}},
)
assert list(modules("anywhere", "eager")) == ["eager"]
