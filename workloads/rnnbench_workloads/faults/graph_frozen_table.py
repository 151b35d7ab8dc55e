from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example("tables", {"mode": "static", "form": "frozen"}, control={"form": "layer"})


FAULT = Fault(
    name="graph_frozen_table",
    hits="An Embedding with trainable=False, given to an optimiser in a static graph",
    harm="it is trained",
    guards="An Embedding made with trainable=False stays as it is in a static graph.",
    symptom="It is trained all the same, and nothing is said.",
    remedy="",
    control="an Embedding that is trained",
    triggers=[Trigger("tables", lambda o: o["mode"] == "static" and o["form"] == "frozen")],
    **EXAMPLE.case(),
)
