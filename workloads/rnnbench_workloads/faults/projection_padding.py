from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="projection_padding",
    guards="With proj_size and ragged lengths, the outputs at padded steps are zero.",
    symptom="Padded steps hold values, and a loss over them feeds the gradients.",
    remedy="Multiply the output by a length mask, or use rnnbench_kernels.nn.LSTM.",
    control="full lengths",
    **by_options("layers", {"proj_size": 2, "lengths": "ragged"}, control={"lengths": "full"}),
)
