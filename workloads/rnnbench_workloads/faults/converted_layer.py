from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example("layers", {"mode": "to_static"}, control={"mode": "eager"})


FAULT = Fault(
    name="converted_layer",
    hits="Training a recurrent layer under to_static",
    guards="An LSTM can be trained under to_static.",
    symptom="The conversion raises an internal error.",
    remedy="",
    control="no conversion",
    triggers=[
        Trigger("layers", lambda o: o["mode"] == "to_static" and is_fused(o)),
        Trigger("dropout", lambda o: o["mode"] == "to_static"),
    ],
    explains=["bilstm/to_static/train", "bilstm/to_static/train/ragged"],
    **EXAMPLE.case(),
)
