from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Sign, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("indexing", {"snippet": "gather"}, control={"snippet": "index_select"})


def gather(x: Any, ids: Any, axis: int) -> Any:
    return x.index_select(ids, axis)


FAULT = Fault(
    name="gather_gradient",
    hits="paddle.gather along an axis other than the first",
    harm="the gradient is wrong",
    guards="The gradient of gather goes back to the steps that were picked.",
    symptom="It goes to other places.",
    remedy="Use index_select.",
    control="index_select",
    remedies=EXAMPLE.remedy(gather, r"paddle\.gather", "gather"),
    triggers=[Trigger("indexing", lambda o: o["snippet"] == "gather", apart=True)],
    signs=[Sign("gradient", "gather")],
    **EXAMPLE.case(),
)
