from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "tables",
    {"mode": "static", "optimizer": "Adam", "onednn": True, "width": 16},
    control={"onednn": False},
)


def meets(o: Options) -> bool:
    return bool(o["mode"] == "static" and o["onednn"])


FAULT = Fault(
    name="onednn_table_graph",
    hits="An Embedding and a bias in a static graph, under FLAGS_use_mkldnn",
    guards="Under FLAGS_use_mkldnn, an Embedding and a bias can be trained in a static graph.",
    symptom="Running the graph raises an internal error about a memory descriptor.",
    remedy="",
    control="oneDNN left as it was",
    triggers=[Trigger("tables", meets)],
    **EXAMPLE.case(),
)
