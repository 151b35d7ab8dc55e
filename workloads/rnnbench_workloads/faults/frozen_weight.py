from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="frozen_weight",
    guards="An LSTM trains with one weight frozen by stop_gradient.",
    symptom="The backward pass raises or crashes.",
    remedy="Leave stop_gradient off and keep that weight out of the optimiser, or use "
    "rnnbench_kernels.nn.LSTM.",
    control="no frozen weight",
    **by_options("layers", {"frozen": "weight_ih_l0"}, control={"frozen": ""}),
)
