from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="nan_in_padding",
    guards="Whatever lies in padded steps has no effect.",
    symptom="Padding is multiplied by zero rather than skipped, so a NaN there spreads to the "
    "states and every gradient.",
    remedy="Fill the padding with zeros, or use the layers of rnnbench_kernels.nn.",
    control="finite padding",
    **by_options(
        "layers", {"lengths": "ragged", "nan_padding": True}, control={"nan_padding": False}
    ),
)
