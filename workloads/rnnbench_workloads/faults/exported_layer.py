from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example("layers", {"mode": "export"}, control={"mode": "eager"})


FAULT = Fault(
    name="exported_layer",
    hits="Serving an exported recurrent layer",
    guards="An exported LSTM runs in Paddle Inference.",
    symptom="The predictor cannot read the saved parameters.",
    remedy="",
    control="no export",
    triggers=[Trigger("layers", lambda o: o["mode"] == "export" and is_fused(o))],
    explains=[
        f"bilstm/{mode}/export{variant}"
        for mode in ("eager", "fixed")
        for variant in ("", "/ragged")
    ],
    **EXAMPLE.case(),
)
