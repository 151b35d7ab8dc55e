from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="bidirectional_ragged_state",
    guards="A bidirectional layer with ragged lengths and a non-zero initial h has right "
    "gradients.",
    symptom="The outputs are right, and the gradient of the reverse weight_hh is wrong. LSTM, GRU "
    "and SimpleRNN all do it.",
    remedy="Start from a zero h, or use the layers of rnnbench_kernels.nn.",
    control="a zero initial state",
    **by_options(
        "layers",
        {"bidirectional": True, "lengths": "ragged", "initial_states": True},
        control={"initial_states": False},
    ),
)
