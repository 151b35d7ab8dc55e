from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("control_flow", {"snippet": "while_loop"}, control={"snippet": "while"})


def while_loop(goes_on: Any, body: Any, variables: Any) -> Any:
    while goes_on(*variables):
        variables = body(*variables)
    return variables


FAULT = Fault(
    name="eager_while_loop",
    hits="Training through static.nn.while_loop in eager mode",
    guards="while_loop trains in eager mode as it does in a graph.",
    symptom="Each pass overwrites the loop's variables in place, so the backward pass raises.",
    remedy="Use Python's own while.",
    control="Python's own while",
    remedies=EXAMPLE.remedy(while_loop, r"paddle\.static\.nn\.", ""),
    triggers=[
        Trigger(
            "control_flow",
            lambda o: (o["snippet"], o["mode"]) == ("while_loop", "eager"),
            apart=True,
        )
    ],
    **EXAMPLE.case(),
)
