from __future__ import annotations

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "layers", {"cell": "gru", "no_bias": "bias_ih", "lengths": "ragged"}, control={"no_bias": ""}
)


def meets(o: Options) -> bool:
    return bool(o["form"] == "layer" and o["no_bias"] and (o["cell"] != "lstm" or o["lengths"]))


FAULT = Fault(
    name="gru_without_bias",
    harm="padded steps are not zero",
    hits="A GRU or SimpleRNN made without a bias",
    guards="A GRU made with bias_ih_attr=False runs and trains.",
    symptom="It raises an internal error, or crashes. Before 2.6, such a layer steps its cells, "
    "which also leave values in the padded steps.",
    remedy="",
    control="both biases",
    triggers=[Trigger("layers", meets)],
    undefined=True,
    **EXAMPLE.case(),
)
