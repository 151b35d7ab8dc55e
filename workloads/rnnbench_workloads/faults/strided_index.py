from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing",
    {"snippet": "list of steps", "layout": "transposed"},
    control={"layout": "contiguous"},
)


def pick_steps(x: Any, steps: Any) -> Any:
    return x.contiguous()[:, steps]


FAULT = Fault(
    name="strided_index",
    hits="Picking steps by a list or a tensor, from the output of a batch-first LSTM or GRU, "
    "or any other view",
    harm="it picks along the wrong axis",
    guards="x[:, steps] picks those steps, however x lies in memory.",
    symptom="It picks along the batch instead. The shape is wrong, unless the batch is as large "
    "as the number of steps.",
    cause=Cause(
        "Tensor.__getitem__ (gather_nd)",
        "paddle/fluid/pybind/slice_utils.h",
        "dealWithAdvancedIndex",
        "The transpose that brings the indexed axis to the front seems to be skipped for the "
        "strided kernel's sake. A non-contiguous tensor then falls back to gather_nd, which "
        "indexes axis 0.",
    ),
    remedy="Call contiguous() on the tensor first.",
    control="a contiguous tensor",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/79716",),
    remedies=EXAMPLE.remedy(pick_steps, r"x\[:, (.*)\]", r"pick_steps(x, \1)"),
    triggers=[
        Trigger(
            "indexing",
            lambda o: (
                o["layout"] != "contiguous"
                and o["snippet"] in ("list of steps", "tensor of steps", "steps from the end")
            ),
            apart=True,
        )
    ],
    signs=[Sign("operator", "indexing, strided")],
    **EXAMPLE.case(),
)
