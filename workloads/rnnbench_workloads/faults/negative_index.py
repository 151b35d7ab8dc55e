from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing", {"snippet": "steps from the end"}, control={"snippet": "tensor of steps"}
)


def pick_steps(x: Any, steps: Any) -> Any:
    return x[:, steps % x.shape[1]]


FAULT = Fault(
    name="negative_index",
    hits="An index tensor with negative values",
    guards="A negative value in an index tensor counts from the end.",
    symptom="It raises.",
    remedy="Take the indices modulo the size.",
    control="indices from 0",
    remedies=EXAMPLE.remedy(pick_steps, r"x\[:, (.*)\]", r"pick_steps(x, \1)"),
    triggers=[Trigger("indexing", lambda o: o["snippet"] == "steps from the end", apart=True)],
    **EXAMPLE.case(),
)
