from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "indexing", {"snippet": "sequences, backwards"}, control={"snippet": "list of sequences"}
)


def pick_and_flip(x: Any, ids: Any) -> Any:
    return x[ids].flip([1])


FAULT = Fault(
    name="index_and_reverse",
    hits="An index tensor beside a negative stride, as in x[ids, ::-1]",
    guards="x[ids, ::-1] picks sequences and reverses them.",
    symptom="It kills the process.",
    remedy="Index first, and then flip.",
    control="no reversal",
    reports=("https://github.com/PaddlePaddle/Paddle/pull/79716",),
    remedies=EXAMPLE.remedy(pick_and_flip, r"x\[(.*), ::-1\]", r"pick_and_flip(x, \1)"),
    triggers=[
        Trigger(
            "indexing",
            lambda o: (
                o["snippet"] == "sequences, backwards"
                and (o["mode"] == "eager" or not o["full_graph"])
            ),
            apart=True,
        )
    ],
    signs=[Sign("operator", "indexing", "SIGSEGV", loud=True)],
    **EXAMPLE.case(),
)
