from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example(
    "layers", {"form": "cell", "dtype": "float64", "loss": "c"}, control={"dtype": "float32"}
)


def meets(o: Options) -> bool:
    return bool(not is_fused(o) and o["dtype"] == "float64" and "out" not in o["loss"])


FAULT = Fault(
    name="float64_unused_output",
    hits="A float64 cell whose last output the loss does not use",
    guards="A float64 LSTMCell can be trained on its cell state alone.",
    symptom="The backward pass raises an internal error about a float32 tensor.",
    remedy="",
    control="float32",
    triggers=[Trigger("layers", meets)],
    **EXAMPLE.case(),
)
