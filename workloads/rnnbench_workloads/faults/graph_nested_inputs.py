from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "cells", {"snippet": "own cell, two inputs", "mode": "static"}, control={"snippet": "own cell"}
)


FAULT = Fault(
    name="graph_nested_inputs",
    hits="nn.RNN with several input sequences, in a graph",
    guards="nn.RNN takes a nested structure of sequences, as its documentation says.",
    symptom="It indexes the structure by the step, and raises. Run eagerly, it is right.",
    remedy="",
    control="one input",
    triggers=[
        Trigger("cells", lambda o: all(o[k] == v for k, v in EXAMPLE.spec.items()), apart=True)
    ],
    **EXAMPLE.case(),
)
