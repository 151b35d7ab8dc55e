from __future__ import annotations

import torch

from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.runners.peer import Torch, tensor


def build(inputs: Arrays, train: bool) -> Model:
    wrt = {name: tensor(inputs[name], leaf=True) for name in ("x", "memory", "w", "u", "b")}
    x, first_memory, w, u, b = wrt.values()
    lengths = tensor(inputs["lengths"])[:, None]

    def forward() -> Arrays:
        memory, outs = first_memory, []
        for t, from_x in enumerate(x @ w + b):
            live = lengths > t
            out = torch.addmm(from_x, memory, u) * live
            memory = torch.where(live, memory * out, memory)
            outs.append(out)
        return {"out": torch.stack(outs), "final": memory}

    return Torch(forward, wrt, inputs, train)
