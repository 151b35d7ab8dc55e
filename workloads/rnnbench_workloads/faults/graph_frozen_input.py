from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "layers", {"mode": "static", "form": "wrapper", "frozen": "x"}, control={"frozen": ""}
)


FAULT = Fault(
    name="graph_frozen_input",
    hits="nn.RNN in a static graph, with an input or a weight that needs no gradient",
    guards="nn.RNN can be trained in a static graph while its input needs no gradient.",
    symptom="Building the backward pass raises an internal error.",
    remedy="",
    control="an input that gets a gradient",
    triggers=[Trigger("layers", lambda o: o["mode"] == "static" and o["frozen"])],
    **EXAMPLE.case(),
)
