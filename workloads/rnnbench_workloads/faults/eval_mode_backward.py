from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="eval_mode_backward",
    guards="A recurrent layer in eval mode gives gradients, as saliency maps and frozen encoders "
    "need.",
    symptom="The backward pass raises an internal error about a tensor without memory, or crashes.",
    remedy="Call train() with dropout 0, or use the layers of rnnbench_kernels.nn.",
    control="train mode",
    **by_options("layers", {"eval_mode": True}, control={"eval_mode": False}),
)
