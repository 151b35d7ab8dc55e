from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example

EXAMPLE = Example(
    "layers",
    {"mode": "static", "form": "cell", "loss": "out", "onednn": True},
    control={"onednn": False},
)


FAULT = Fault(
    name="onednn_cell_graph",
    hits="Training a recurrent cell in a static graph, under FLAGS_use_mkldnn",
    harm="the gradients are wrong",
    guards="Under FLAGS_use_mkldnn, a loop over a cell can be trained in a static graph.",
    symptom="The process crashes, Paddle raises an internal error, or the gradients are wrong.",
    remedy="",
    control="oneDNN left as it was",
    undefined=True,
    # Where it stands, the fused operator's graph dies too, on 3.x in some processes only.
    triggers=[Trigger("layers", lambda o: o["mode"] == "static" and o["onednn"], apart=True)],
    **EXAMPLE.case(),
)
