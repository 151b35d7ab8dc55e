from __future__ import annotations

from rnnbench_workloads.declare import Cause, Fault, Sign, Trigger
from rnnbench_workloads.families import Example
from rnnbench_workloads.faults.remedies import CALL, call_cell_by_cell
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.layer import is_fused

EXAMPLE = Example(
    "layers",
    {"bidirectional": True, "lengths": "ragged", "initial_states": True},
    control={"initial_states": False},
)


def meets(o: Options) -> bool:
    return bool(is_fused(o) and o["bidirectional"] and o["lengths"] and o["initial_states"])


FAULT = Fault(
    name="bidirectional_ragged_state",
    hits="A bidirectional LSTM, GRU or SimpleRNN with sequence_length and an initial state",
    harm="the reverse weight_hh gets a wrong gradient",
    explains=[
        "bilstm/eager/train/ragged",
        "bilstm/static/train/ragged",
        "bilstm/to_static/train/ragged",
    ],
    guards="A bidirectional layer with ragged lengths and a non-zero initial h has right "
    "gradients.",
    symptom="The outputs are right, and the gradient of the reverse weight_hh is wrong. LSTM, GRU "
    "and SimpleRNN all do it.",
    cause=Cause(
        "rnn_grad",
        "paddle/phi/kernels/cpu/rnn_grad_kernel.cc",
        "GradLayer::run_rnn_grad_function",
        "The backward pass takes the previous hidden state from the saved output, which is zero "
        "at padding. The reverse direction meets the padding first, and there its real state is "
        "still the initial one.",
        proven=True,
    ),
    remedy="Run the layer's cells, and not its fused operator.",
    control="a zero initial state",
    remedies=EXAMPLE.remedy(call_cell_by_cell, CALL, "call_cell_by_cell(self.rnn, "),
    triggers=[Trigger("layers", meets, apart=True)],
    signs=[
        Sign("layer", "bidirectional, ragged, initial state", r"grad weight_hh_l\d+_reverse"),
        Sign("layer", "gru, bidirectional, ragged, initial state", "grad .*"),
    ],
    **EXAMPLE.case(fixed=True),
)
