from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "layers", {"mode": "export", "form": "cell", "initial_states": True}, control={"mode": "eager"}
)


FAULT = Fault(
    name="exported_unrolled_cell",
    hits="Serving an exported loop of your own over a cell",
    guards="An exported loop over a cell runs in Paddle Inference.",
    symptom="Making the predictor raises an internal error.",
    remedy="",
    control="no export",
    triggers=[Trigger("layers", lambda o: o["mode"] == "export" and o["form"] == "cell")],
    explains=[f"dynamic_rnn/{mode}/export" for mode in ("eager", "to_static", "fixed")],
    **EXAMPLE.case(),
)
