from __future__ import annotations

import numpy as np

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.reference.arrays import widen


def reference(inputs: Arrays, train: bool) -> Arrays:
    values = widen(inputs)
    x, w, u, memory = values["x"], values["w"], values["u"], values["memory"]
    live = np.arange(len(x))[:, None, None] < values["lengths"][:, None]
    out, before = np.zeros_like(x), np.zeros_like(x)
    for t in range(len(x)):
        before[t] = memory
        out[t] = np.where(live[t], x[t] @ w + memory @ u + values["b"], 0)
        memory = np.where(live[t], memory * out[t], memory)
    found = {"out": out, "final": memory}
    if not train:
        return found

    d_out, d_memory = np.zeros_like(x), values["d_final"]
    for t in reversed(range(len(x))):
        d_out[t] = np.where(live[t], values["d_out"][t] + d_memory * before[t], 0)
        d_memory = np.where(live[t], d_memory * out[t] + d_out[t] @ u.T, d_memory)
    over_tokens = ((0, 1), (0, 1))
    return {
        **found,
        "grad x": d_out @ w.T,
        "grad memory": d_memory,
        "grad w": np.tensordot(x, d_out, over_tokens),
        "grad u": np.tensordot(before, d_out, over_tokens),
        "grad b": d_out.sum((0, 1)),
    }
