from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.models.family import Options

EXAMPLE = Example(
    "layers", {"form": "cell", "proj_size": 2, "steps": 1}, control={"initial_states": True}
)


def zero_states(cell: Any, batch: int) -> Any:
    import paddle

    return paddle.zeros([batch, cell.proj_size]), paddle.zeros([batch, cell.hidden_size])


def meets(o: Options) -> bool:
    return bool(o["form"] != "layer" and o["proj_size"] and not o["initial_states"])


FAULT = Fault(
    name="projected_cell_state",
    hits="An LSTMCell with proj_size and no first state",
    guards="An LSTMCell with proj_size starts from zeros when it is given no state.",
    symptom="It makes an h of the hidden size, and its own product then raises.",
    remedy="Pass the first state yourself.",
    control="a state that is given",
    remedies=EXAMPLE.remedy(zero_states, "state = None", "state = zero_states(self.rnn, 3)"),
    triggers=[Trigger("layers", meets, apart=True)],
    **EXAMPLE.case(),
)
