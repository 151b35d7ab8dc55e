from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing",
    {"snippet": "last real step", "layout": "transposed"},
    control={"layout": "contiguous"},
)
BY_INDEX = (
    "list of sequences",
    "list of steps",
    "tensor of steps",
    "steps from the end",
    "last real step",
    "mask",
)

FAULT = Fault(
    name="strided_index_memory",
    hits="Any list, index tensor or mask, on the output of a batch-first LSTM or GRU, or any "
    "other view",
    harm="the wrong places are used",
    guards="An index picks the same values, however the tensor lies in memory.",
    symptom="The values or their gradients are wrong, or the process dies.",
    remedy="",
    control="a contiguous tensor",
    triggers=[
        Trigger(
            "indexing",
            lambda o: o["layout"] != "contiguous" and o["snippet"] in BY_INDEX,
            unsteady=True,
        )
    ],
    **EXAMPLE.case(),
)
