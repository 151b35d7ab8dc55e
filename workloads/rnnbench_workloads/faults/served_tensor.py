from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "saving", {"snippet": "serve a tensor"}, control={"snippet": "serve a smaller batch"}
)


FAULT = Fault(
    name="served_tensor",
    hits="Giving tensors to predictor.run",
    guards="A predictor takes a list of tensors, and gives one back.",
    symptom="The process dies.",
    remedy="",
    control="arrays, through the predictor's handles",
    triggers=[Trigger("saving", lambda o: o["snippet"] == "serve a tensor", apart=True)],
    **EXAMPLE.case(),
)
