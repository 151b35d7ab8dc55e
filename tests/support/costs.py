"""A plug-in whose step costs more, as COST says, in a way that its usual mean step hides."""

import os
import time

import numpy as np

from rnnbench_workloads import Model, Workload


class Costly(Model):
    def __init__(self, inputs, train):
        self.batch, self.ids = inputs["x"].shape
        self.cost, self.steps, self.kept = os.environ.get("COST"), 0, []

    def step(self):
        self.steps += 1
        extra = {
            "rare stalls": 0.25 * (self.steps % 100 == 0),
            "first step": 2 * (self.steps == 1),
            "batch 1": 0.002 * (self.batch == 1),
            "growth": 0.0001 * (self.ids / 8) ** 3,
            "threads": 0.002 * (os.environ["OMP_NUM_THREADS"] == "2"),
        }
        time.sleep(0.002 + extra.get(self.cost, 0))
        if self.cost == "page faults":
            # glibc's own heap gives these back, and maps them afresh for the next step.
            blocks = [np.empty(3 * 2**20, np.uint8) for _ in range(24)]
            for block in blocks:
                block[:: 2**16] = 1
        if self.cost == "small leak":
            self.kept.append(b"x" * 2**13)

    def results(self):
        return {"one": np.ones(1, np.float32)}


WORKLOAD = Workload(
    name="costly",
    summary="sleeps",
    sizes={"standard": {"batch": 4, "ids": 8}},
    grows="ids",
    inputs=lambda dims, variant, rng: {"x": np.zeros((dims["batch"], dims["ids"]))},
    reference=lambda inputs, train: {"one": np.ones(1)},
    implementations={"eager": Costly},
)
