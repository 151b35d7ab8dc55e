from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example("layers", {"layers": 2}, control={"layers": 1})


FAULT = Fault(
    name="stacked_gradient",
    hits="A recurrent layer with num_layers above 1",
    harm="weight_ih gets a wrong gradient",
    guards="Each layer of a stacked LSTM gets the right gradients.",
    symptom="The gradient of weight_ih above the first layer is added to stray memory, and "
    "nothing is said.",
    remedy="",
    control="one layer",
    triggers=[Trigger("layers", lambda o: is_fused(o) and o["layers"] > 1, unsteady=True)],
    **EXAMPLE.case(),
)
