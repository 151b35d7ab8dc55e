from rnnbench_workloads.declare import Fault, upstream
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="lstm_without_bias",
    guards="An LSTM made with bias_ih_attr=False runs and trains.",
    symptom="The process crashes, or Paddle raises an internal error.",
    remedy="Keep the biases, or use rnnbench_kernels.nn.LSTM.",
    control="both biases",
    reports=upstream(70231),
    undefined=True,
    **by_options("layers", {"no_bias": "bias_ih"}, control={"no_bias": ""}),
)
