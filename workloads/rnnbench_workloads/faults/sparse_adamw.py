from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="sparse_adamw",
    guards="AdamW updates a table made with sparse=True.",
    symptom="The step crashes, or Paddle raises an internal error.",
    remedy="Use sparse=False, or rnnbench_kernels.nn.SparseAdam with decoupled=True.",
    control="a dense table",
    undefined=True,
    **by_options("tables", {"optimizer": "AdamW", "sparse": True}, control={"sparse": False}),
)
