from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.layer import is_looped

EXAMPLE = Example(
    "layers",
    {"mode": "static", "form": "wrapper", "sequence": "repeated"},
    control={"form": "layer"},
)


FAULT = Fault(
    name="graph_cell_loop",
    hits="Training nn.RNN, nn.BiRNN or an LSTM with proj_size in a static graph",
    guards="nn.RNN(cell) can be trained in a static graph.",
    symptom="Running the graph again raises an internal error about its while loop.",
    remedy="",
    control="nn.LSTM",
    triggers=[Trigger("layers", lambda o: o["mode"] == "static" and is_looped(o))],
    explains=["dynamic_rnn/static/train"],
    **EXAMPLE.case(),
)
